import type { Construct } from 'constructs';
import type { ValidatingAdmissionPolicySpec } from 'kubernetes-types/admissionregistration/v1';
import { Manifest, type ManifestOptions } from '../core/manifest';
import { cel } from '../core/values';

const API_VERSION = 'admissionregistration.k8s.io/v1';

/** Keeps a pool's disks from every namespace but its own. Match conditions leave all other storage unexamined. */
export function isolate(
  scope: Construct,
  pool: string,
  namespaces: readonly string[],
  options: ManifestOptions,
  idPrefix = '',
): void {
  const policies = { claims: claimPolicy(pool, namespaces), volumes: volumePolicy(pool, namespaces) };
  for (const [subject, policy] of Object.entries(policies)) {
    const metadata = { name: `warmfleet-pool-${pool}-${subject}` };
    const add = (id: string, kind: string, spec: object) =>
      new Manifest(scope, `${idPrefix}${subject}-${id}`, { apiVersion: API_VERSION, kind, metadata, spec }, options);
    add('policy', 'ValidatingAdmissionPolicy', { failurePolicy: 'Fail', ...policy });
    add('binding', 'ValidatingAdmissionPolicyBinding', { policyName: metadata.name, validationActions: ['Deny'] });
  }
}

/** Refuses a claim that newly names the class. One from before the policy can still be edited and deleted. */
function claimPolicy(pool: string, namespaces: readonly string[]): ValidatingAdmissionPolicySpec {
  // The old annotation wins over the field.
  const namesClass = (claim: string) =>
    `${claim}.spec.?storageClassName.orValue("") == ${cel(pool)} || ` +
    `${claim}.metadata.?annotations[?"volume.beta.kubernetes.io/storage-class"].orValue("") == ${cel(pool)}`;
  return {
    matchConstraints: writesTo('persistentvolumeclaims', ['CREATE', 'UPDATE']),
    matchConditions: [
      { name: 'other-namespace', expression: `!(request.namespace in ${cel(namespaces)})` },
      { name: 'names-the-class', expression: namesClass('object') },
    ],
    validations: [
      {
        expression: `oldObject != null && (${namesClass('oldObject')})`,
        reason: 'Forbidden',
        message: `StorageClass ${pool} is a cache pool that this namespace may not use. Choose another class, or add the namespace to the pool.`,
      },
    ],
  };
}

/**
 * Refuses to point a pool's volume at a claim in another namespace. Only this stops a claim that names a volume and
 * says that it is already bound, which the binder believes without comparing classes.
 */
function volumePolicy(pool: string, namespaces: readonly string[]): ValidatingAdmissionPolicySpec {
  // Without dyn(), Kubernetes 1.30 warns of the reserved word `namespace`. Its escaped form is for CRD rules only.
  const claim = (volume: string, field: string) => `dyn(${volume}.spec).?claimRef.?${field}.orValue("")`;
  const unchanged = ['namespace', 'name'].map((field) => `${claim('object', field)} == ${claim('oldObject', field)}`);
  return {
    matchConstraints: writesTo('persistentvolumes', ['UPDATE']),
    matchConditions: [
      { name: 'pool-volume', expression: `object.spec.?storageClassName.orValue("") == ${cel(pool)}` },
      { name: 'claimed', expression: 'has(object.spec.claimRef)' },
    ],
    validations: [
      {
        expression: `${claim('object', 'namespace')} in ${cel(namespaces)} || (${unchanged.join(' && ')})`,
        reason: 'Forbidden',
        message: `This volume belongs to the cache pool ${pool}, which the claim's namespace may not use.`,
      },
    ],
  };
}

/** With the server's defaults written out: the lists are atomic, so a default would show as drift. */
function writesTo(resource: string, operations: string[]) {
  return {
    matchPolicy: 'Equivalent',
    namespaceSelector: {},
    objectSelector: {},
    resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations, resources: [resource], scope: '*' }],
  };
}
