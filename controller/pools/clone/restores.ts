// A helper claim is the record of a restore, and holds its snapshot. The provisioner can finish a restore only while it
// has the claim, the snapshot and the class, and a restore that it cannot finish leaves a disk with no PersistentVolume.
// So a helper stays until its restore is known to be over, and it is their number that is bounded.
import { keyOf } from '../../kube/resource';
import type { PoolInformers } from '../informers';
import type { Claim } from '../model/claim';
import type { Pool } from '../model/pool';
import type { Snapshot } from '../model/snapshot';

/** No driver is known to take this long, and the provisioner would retry a failing restore for ever. */
const RESTORE_TIMEOUT = 6 * 3_600_000;

/** Time for the provisioner's last call to return, once it can make no other. */
const LAST_CALL = 2 * 60_000;

/** A job's restore is late after `cloneTimeout`, but no sooner than this. */
const JOB_LATE = 2 * 60_000;

/** Nobody waits for a spare, so it gets longer. */
export const SPARE_LATE = 30 * 60_000;

/** A snapshot that has this many late restores gets no more. */
export const MOST_LATE = 3;

/** Until when the driver may still make a disk for a helper claim that is not bound. */
export function restoreDeadline(informers: PoolInformers, claim: Claim, pool: Pool): number {
  const stopped = Math.max(claim.created, stoppedSince(informers, claim, pool));
  return Math.min(claim.created + RESTORE_TIMEOUT, stopped + LAST_CALL);
}

/** Since when the provisioner has lacked something that will not come back. A live pool's class does, after a change. */
function stoppedSince({ classes, snapshots }: PoolInformers, claim: Claim, pool: Pool): number {
  const { className, namespace, helper, volumeName, created } = claim;
  if (isRefused(claim)) return created;
  if (pool.deleted && !classes.get(className)) return pool.deleted;
  if (volumeName || !helper?.clone || snapshots.state !== 'watching') return Infinity;
  const snapshot = snapshots.get(keyOf({ namespace, name: helper.clone.snapshot }));
  return snapshot ? (snapshot.refusedSince ?? Infinity) : created;
}

/** The provisioner takes the node off a claim when it cannot make a disk there. */
export function isRefused({ selectedNode, volumeName }: Claim): boolean {
  return !selectedNode && !volumeName;
}

/** When a helper claim's restore counts as late. One that is over never does. */
export function lateAt({ helper, selectedNode, created }: Claim, { cloneTimeout }: Pool): number {
  if (!helper?.clone || !selectedNode) return Infinity;
  return created + (helper.role === 'spare' ? SPARE_LATE : Math.max(cloneTimeout, JOB_LATE));
}

/** Whether no more restores of a snapshot may begin, given the pool's helper claims. */
export function isBackedUp(snapshot: Snapshot, helpers: readonly Claim[], pool: Pool, now: number): boolean {
  const late = helpers.filter((claim) => claim.helper?.clone?.snapshot === snapshot.name && now >= lateAt(claim, pool));
  return late.length >= MOST_LATE;
}
