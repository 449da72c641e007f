/**
 * Label whose value is a pool's name. On a StorageClass it hands the class to that pool, and on a Tekton workspace's
 * claim it lets us free the claim. On a volume it is our stamp: an idle one has no claim left to show whose it is.
 */
export const POOL = 'warmfleet.dev/pool';

/** Scheduling gate that holds a pod until the controller has reserved a warm disk for it. */
export const CACHE_GATE = 'warmfleet.dev/cache';

/** Annotation that a person sets to "true" on a volume, to have its disk deleted as soon as no job uses it. */
export const DISCARD = 'warmfleet.dev/discard';

/** Annotation on a volume: the pool's epoch when the disk was made. */
export const EPOCH = 'warmfleet.dev/epoch';

/** Annotation on a volume: when its last job ended. */
export const LAST_USED = 'warmfleet.dev/last-used';

/** Annotation on a volume: the uid of the claim that we, and not the scheduler, chose it for. */
export const RESERVED_FOR = 'warmfleet.dev/reserved-for';

/** Annotation on a volume: why we switched it to Delete. */
export const RETIRED = 'warmfleet.dev/retired';

/** Label on a RunnerSet's claim: the StatefulSet that it was made for. */
export const STATEFUL_SET = 'warmfleet.dev/stateful-set';

/** Finalizer that keeps a pool until its disks are deleted. */
export const DISKS_FINALIZER = 'warmfleet.dev/disks';
