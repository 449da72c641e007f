import type { DiskReport } from '../../../lib/api/job-report';
import { lagsBehind } from '../../../lib/api/purges';
import { isDraining, type Pool } from '../model/pool';
import type { Volume } from '../model/volume';

/** Each reason is that of an event and a label of a metric. */
export const RETIREMENTS = {
  PoolDeleted: 'the pool is being deleted',
  NamespaceRemoved: 'its last claim was in a namespace that the pool does not name',
  Discarded: 'someone discarded it',
  OldEpoch: "the pool's epoch has changed",
  Unpurged: 'it may hold purged files, and the pool has since gained a namespace whose pods do not know that',
  TooSmall: "it is smaller than the pool's size",
  TooOld: 'it is older than maxAge',
  NodeGone: 'its node has been gone for 10 minutes',
  SingleUse: 'afterJob is Discard',
  JobNotPassed: 'afterJob is ReuseIfPassed, and its job is not known to have passed',
  PodKilled: 'a pod of its Tekton run was killed or may have been lost, so its files may be half written',
  CannotStart: 'two pods could not start on it, while the same fleet starts on other disks',
  CannotBeEmptied: 'it has files that cannot be deleted',
  SnapshotGone: 'it is an unused clone of a snapshot that is no longer in use',
  OutOfReach: 'it is a spare that jobs cannot reach, and another is made where they run',
  Blank: 'no job has used it, and a job can have a clone instead',
  Unneeded: 'it was not needed for as long as idleTimeout',
  TooManyIdle: 'more than maxIdle disks are idle, and it is the coldest',
} as const;

export type Retirement = keyof typeof RETIREMENTS;

/** Why a disk should go once no job uses it, as far as the volume and its pool alone can tell. */
export function whyRetire(volume: Volume, pool: Pool, now: number): Retirement | undefined {
  if (isDraining(pool)) return 'PoolDeleted';
  if (volume.claim && !pool.namespaces.includes(volume.claim.namespace)) return 'NamespaceRemoved';
  if (isOfOldEpoch(volume, pool)) return 'OldEpoch';
  if (volume.discarded) return pool.afterJob === 'Discard' ? 'SingleUse' : 'Discarded';
  if (isUnpurged(volume, pool) && pool.namespaces.some((each) => !pool.purge?.namespaces.includes(each)))
    return 'Unpurged';
  if (volume.bytes < pool.bytes) return 'TooSmall';
  if (now >= volume.created + pool.maxAge) return 'TooOld';
  return now >= volume.lastUsed + pool.idleTimeout ? 'Unneeded' : undefined;
}

/** Why `afterJob` keeps a released disk from the next job. A pod's word that it had no job never saves a Discard disk. */
export function whyNotReuse({ claim, spare, result }: Volume, { afterJob }: Pool): Retirement | undefined {
  if (!claim?.uid || spare) return undefined;
  if (afterJob === 'Discard') return 'SingleUse';
  if (result === 'killed') return 'PodKilled';
  if (afterJob === 'Reuse') return undefined;
  return result === undefined || result === 'failed' ? 'JobNotPassed' : undefined;
}

/** Why a disk that no job has used is worse than the clone that a job would get in its place. */
export function whyReplace({ clone, unused }: Volume, snapshots: readonly string[]): Retirement | undefined {
  if (clone) return snapshots.includes(clone.snapshot) ? undefined : 'SnapshotGone';
  return unused && snapshots.length > 0 ? 'Blank' : undefined;
}

/** When time alone will retire an idle disk. */
export function expiryOf(volume: Volume, pool: Pool): number {
  return Math.min(volume.created + pool.maxAge, volume.lastUsed + pool.idleTimeout);
}

/**
 * It takes the disk's age as well as its annotation. One made while we were down has no annotation, and a mangled
 * annotation must not cost a disk of the present epoch.
 */
export function isOfOldEpoch({ epoch, created }: Volume, pool: Pool): boolean {
  if (epoch === pool.epoch) return false;
  if (pool.epochChanged !== undefined) return created <= pool.epochChanged;
  // An earlier pool of this name wrote the annotation.
  return epoch !== undefined && created < pool.created;
}

/** Whether a disk may still hold files of the pool's last purge. `report` is that of the pod which has just had it. */
export function isUnpurged(volume: Volume, pool: Pool, report?: DiskReport): boolean {
  const applied = report ? purgeAfter(report, volume, pool) : volume.notes.purge;
  return lagsBehind(pool.purge, { applied, created: volume.created });
}

/**
 * The last purge of which a disk holds no files, once a pod has reported on it. A pod in a namespace that has no list
 * of purges reports none, but a disk whose files are all younger than the purge needs none.
 */
export function purgeAfter(report: DiskReport, { notes, clone, created }: Volume, { purge }: Pool): number {
  const begun = clone ? Date.parse(clone.taken) : created;
  return Math.max(report.purge ?? 0, notes.purge ?? (purge && begun > purge.at ? purge.number : 0));
}
