// The schema, the rules, the construct and the controller all take a CachePool's defaults and limits from here.

/** What an absent field means. */
export const POOL_DEFAULTS = {
  detachWait: '1m',
  scheduleTimeout: '2m',
  cloneTimeout: '2m',
  snapshotEvery: '1h',
  snapshotsKept: 2,
};

export const POOL_LIMITS = {
  detachWait: '5m',
  /** The scheduler waits 10 minutes for a claim to be bound, and the blank disk has to be made within that too. */
  cloneTimeout: '8m',
};

/** The StorageClass on which clones are made, and on which a disk is parked for a snapshot. */
export const WORK_CLASS_SUFFIX = '.work';

/** An optional copy of that class, on which clones are made instead. It has the parameters that no blank disk may have. */
export const RESTORE_CLASS_SUFFIX = '.restore';

/** The StorageClasses of a pool's helper claims. */
export function helperClassesOf(className: string): string[] {
  return [className + WORK_CLASS_SUFFIX, className + RESTORE_CLASS_SUFFIX];
}

/** The `dataSourceRef` of a claim that waits for a clone. The driver's provisioner leaves such a claim to us. */
export const CLONE_SOURCE = { apiGroup: 'warmfleet.dev', kind: 'CachePool' };

/** The RoleBinding that gives the controller its rights in each of a pool's namespaces. */
export const bindingNameOf = (pool: string) => `warmfleet-pool-${pool}`;
