import { isDraining, type Pool } from '../model/pool';
import type { Volume } from '../model/volume';

/** Each reason is that of an event and a label of a metric. */
export const RETIREMENTS = {
  PoolDeleted: 'the pool is being deleted',
  Discarded: 'someone discarded it',
  OldEpoch: "the pool's epoch has changed",
  TooSmall: "it is smaller than the pool's size",
  TooOld: 'it is older than maxAge',
  NodeGone: 'its node no longer exists',
  Unneeded: 'it was not needed for as long as idleTimeout',
  TooManyIdle: 'more than maxIdle disks are idle, and it is the least recently used',
} as const;

export type Retirement = keyof typeof RETIREMENTS;

/** Why a disk that no job uses should go, as far as that does not depend on the other disks. */
export function whyRetire(volume: Volume, pool: Pool, nodeGone: boolean, now: number): Retirement | undefined {
  if (isDraining(pool)) return 'PoolDeleted';
  if (volume.discarded) return 'Discarded';
  if (isOfOldEpoch(volume, pool)) return 'OldEpoch';
  if (volume.bytes < pool.bytes) return 'TooSmall';
  if (now >= volume.created + pool.maxAge) return 'TooOld';
  if (now >= volume.lastUsed + pool.idleTimeout) return 'Unneeded';
  return nodeGone ? 'NodeGone' : undefined;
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
  // An earlier pool of this name stamped it.
  return epoch !== undefined && created < pool.created;
}
