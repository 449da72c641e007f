import type { Construct } from 'constructs';
import { helperClassesOf } from '../../../lib/api/pool-defaults';
import type { ManifestOptions } from '../../core/manifest';
import { addStoragePolicy, BETA_CLASS, type StoragePolicy } from '../../core/storage-policy';
import { cel } from '../../core/values';

/** StorageClasses, and the only namespaces that may use them. */
interface Grant {
  readonly classes: readonly string[];
  readonly namespaces: readonly string[];
}

/**
 * Keeps a pool's disks from every namespace but its own, and those on its helper classes from all but the controller's.
 * Match conditions leave all other storage unexamined.
 */
export function isolate(
  scope: Construct,
  pool: string,
  namespaces: readonly string[],
  controllerNamespace: string,
  options: ManifestOptions,
): void {
  const grants = [
    { classes: [pool], namespaces },
    { classes: helperClassesOf(pool), namespaces: [controllerNamespace] },
  ];
  const policies = { claims: claimPolicy(pool, grants), volumes: volumePolicy(pool, grants) };
  for (const [subject, policy] of Object.entries(policies))
    addStoragePolicy(scope, subject, `warmfleet-pool-${pool}-${subject}`, policy, options);
}

const hasClass = (object: string, classes: readonly string[]) =>
  `${object}.spec.?storageClassName.orValue("") in ${cel(classes)}`;

/** Refuses a claim that newly names a class. One from before the policy can still be edited and deleted. */
function claimPolicy(pool: string, grants: readonly Grant[]): StoragePolicy {
  const names = (claim: string, { classes }: Grant) =>
    `(${hasClass(claim, classes)} || ${claim}.metadata.?annotations[?${cel(BETA_CLASS)}].orValue("") in ${cel(classes)})`;
  const trespasses = (grant: Grant) =>
    `(!(request.namespace in ${cel(grant.namespaces)}) && ${names('object', grant)})`;
  return {
    resource: 'persistentvolumeclaims',
    operations: ['CREATE', 'UPDATE'],
    matchConditions: [{ name: 'other-namespace-names-a-class', expression: grants.map(trespasses).join(' || ') }],
    validations: grants.map((grant) => ({
      expression: `!${trespasses(grant)} || (oldObject != null && ${names('oldObject', grant)})`,
      message: grant.classes.includes(pool)
        ? `StorageClass ${pool} is a cache pool that this namespace may not use. Choose another class, or add the namespace to the pool.`
        : `This StorageClass is for the snapshots and clones of the cache pool ${pool}, and only warmfleet's controller may use it. Choose another class.`,
    })),
  };
}

/**
 * Refuses to point a pool's volume at a claim in another namespace. Only this stops a claim that names a volume and
 * says that it is already bound, which the binder believes without comparing classes.
 */
function volumePolicy(pool: string, grants: readonly Grant[]): StoragePolicy {
  // Without dyn(), Kubernetes 1.30 warns of the reserved word `namespace`. Its escaped form is for CRD rules only.
  const claim = (volume: string, field: string) => `dyn(${volume}.spec).?claimRef.?${field}.orValue("")`;
  const unchanged = ['namespace', 'name'].map((field) => `${claim('object', field)} == ${claim('oldObject', field)}`);
  const granted = grants.map(
    ({ classes, namespaces }) =>
      `(${hasClass('object', classes)} && ${claim('object', 'namespace')} in ${cel(namespaces)})`,
  );
  const all = grants.flatMap(({ classes }) => classes);
  return {
    resource: 'persistentvolumes',
    operations: ['UPDATE'],
    matchConditions: [
      { name: 'pool-volume', expression: hasClass('object', all) },
      { name: 'claimed', expression: 'has(object.spec.claimRef)' },
    ],
    validations: [
      {
        expression: [...granted, `(${unchanged.join(' && ')})`].join(' || '),
        message: `This volume belongs to the cache pool ${pool}, which the claim's namespace may not use.`,
      },
    ],
  };
}
