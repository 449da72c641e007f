import type { Construct } from 'constructs';
import type { ManifestOptions } from '../../core/manifest';
import { addStoragePolicy, BETA_CLASS, type StoragePolicy } from '../../core/storage-policy';
import { cel } from '../../core/values';

/** Keeps a pool's disks from every namespace but its own. Match conditions leave all other storage unexamined. */
export function isolate(
  scope: Construct,
  pool: string,
  namespaces: readonly string[],
  options: ManifestOptions,
  idPrefix = '',
): void {
  const policies = { claims: claimPolicy(pool, namespaces), volumes: volumePolicy(pool, namespaces) };
  for (const [subject, policy] of Object.entries(policies))
    addStoragePolicy(scope, idPrefix + subject, `warmfleet-pool-${pool}-${subject}`, policy, options);
}

/** Refuses a claim that newly names the class. One from before the policy can still be edited and deleted. */
function claimPolicy(pool: string, namespaces: readonly string[]): StoragePolicy {
  const namesClass = (claim: string) =>
    `${claim}.spec.?storageClassName.orValue("") == ${cel(pool)} || ` +
    `${claim}.metadata.?annotations[?${cel(BETA_CLASS)}].orValue("") == ${cel(pool)}`;
  return {
    resource: 'persistentvolumeclaims',
    operations: ['CREATE', 'UPDATE'],
    matchConditions: [
      { name: 'other-namespace', expression: `!(request.namespace in ${cel(namespaces)})` },
      { name: 'names-the-class', expression: namesClass('object') },
    ],
    validations: [
      {
        expression: `oldObject != null && (${namesClass('oldObject')})`,
        message: `StorageClass ${pool} is a cache pool that this namespace may not use. Choose another class, or add the namespace to the pool.`,
      },
    ],
  };
}

/**
 * Refuses to point a pool's volume at a claim in another namespace. Only this stops a claim that names a volume and
 * says that it is already bound, which the binder believes without comparing classes.
 */
function volumePolicy(pool: string, namespaces: readonly string[]): StoragePolicy {
  // Without dyn(), Kubernetes 1.30 warns of the reserved word `namespace`. Its escaped form is for CRD rules only.
  const claim = (volume: string, field: string) => `dyn(${volume}.spec).?claimRef.?${field}.orValue("")`;
  const unchanged = ['namespace', 'name'].map((field) => `${claim('object', field)} == ${claim('oldObject', field)}`);
  return {
    resource: 'persistentvolumes',
    operations: ['UPDATE'],
    matchConditions: [
      { name: 'pool-volume', expression: `object.spec.?storageClassName.orValue("") == ${cel(pool)}` },
      { name: 'claimed', expression: 'has(object.spec.claimRef)' },
    ],
    validations: [
      {
        expression: `${claim('object', 'namespace')} in ${cel(namespaces)} || (${unchanged.join(' && ')})`,
        message: `This volume belongs to the cache pool ${pool}, which the claim's namespace may not use.`,
      },
    ],
  };
}
