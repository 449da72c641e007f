// A snapshot is taken of a claim, and a job's claim is gone before its disk is at rest. So the volume reconciler parks
// the disk on the work class, and these steps give it a helper claim and snapshot that. The disk stays parked for as
// long as its snapshot lives, because some drivers keep a snapshot inside its source.
import { wait, type Wait } from '../../kube/requeue';
import { TIMESTAMP_STEP } from '../../kube/resource';
import type { Claim } from '../model/claim';
import { isDraining, type Pool } from '../model/pool';
import type { Snapshot } from '../model/snapshot';
import type { Volume } from '../model/volume';
import type { PoolState } from '../state/pool-state';
import { newestFirst } from '../state/snapshots';
import { isUnpurged } from '../volume/retirement';

/** A first snapshot on EBS can take hours. */
const SNAPSHOT_TIMEOUT = 6 * 3_600_000;

/** The snapshotter retries for ever, so an error is final only by lasting. Parking a disk gets as long. */
const FAILURE_TIMEOUT = 10 * 60_000;

/** A snapshot outlives its use by this long, because a helper claim that names it may be on its way. */
const PRUNE_DELAY = 10_000;

/** How many snapshots a pool may have beyond `keep`, since each costs money and a parked disk. */
const MOST_SURPLUS = 2;

/** A pool's own snapshots. */
export interface OwnSnapshots {
  readonly all: readonly Snapshot[];
  /** Those that new disks can start from, newest first. */
  readonly usable: readonly Snapshot[];
}

/** Whether old snapshots have piled up, because restores hold them or the driver does not delete them. */
export function hasTooMany(pool: Pool, all: readonly Snapshot[]): boolean {
  return all.length >= (pool.snapshots?.keep ?? Infinity) + MOST_SURPLUS;
}

/** Only one snapshot is under way at a time, so a snapshotter that is down does not collect parked disks. */
export function isSnapshotDue(pool: Pool, state: PoolState, { all, usable }: OwnSnapshots, now: number): boolean {
  if (!pool.snapshots || state.disks.all('parked').some(({ retained }) => retained)) return false;
  if (all.some(({ ready }) => !ready) || hasTooMany(pool, all)) return false;
  const [newest] = all.toSorted(newestFirst);
  const last = Math.max(state.lastSnapshotStarted(pool), newest?.created ?? 0);
  const lastIsUseless = newest && !usable.includes(newest) && last < newest.created + TIMESTAMP_STEP;
  return lastIsUseless || now >= last + pool.snapshots.every || last < (pool.epochChanged ?? 0);
}

/** The snapshots that the pool has no more use for. One that is set aside goes once a newer one can be cloned. */
export function unwantedAmong(pool: Pool, { all, usable }: OwnSnapshots): Snapshot[] {
  const { snapshots } = pool;
  if (isDraining(pool) || !snapshots) return [...all];
  const isSuperseded = (snapshot: Snapshot) => {
    const newer = usable.filter((other) => other !== snapshot && newestFirst(other, snapshot) < 0).length;
    return newer >= (usable.includes(snapshot) ? snapshots.keep : 1);
  };
  return all.filter((each) => each.discarded || each.epoch !== pool.epoch || (each.ready && isSuperseded(each)));
}

/** A snapshot, with when we first saw each thing that starts a time limit. */
export interface SeenSnapshot {
  readonly snapshot: Snapshot;
  readonly unwantedSince: number | undefined;
  readonly failingSince: number | undefined;
  readonly answeredSince: number | undefined;
  /** A helper claim is a clone of it, or is about to be. */
  readonly restoring: boolean;
}

export interface ParkedDisk {
  readonly volume: Volume;
  /** When we first saw it parked. */
  readonly since: number;
  readonly claim: Claim | undefined;
}

export interface SnapshotInput {
  readonly parked: readonly ParkedDisk[];
  /** Helper claims whose disk has gone back to the pool, or is gone. */
  readonly strays: readonly Claim[];
  /** The pool's own. Undefined while they cannot be listed. */
  readonly snapshots: readonly SeenSnapshot[] | undefined;
  /** The pool has `snapshots`, and is not being deleted. */
  readonly willing: boolean;
  /** It also has all that they need. That can be missing for a moment, as while a StorageClass is replaced. */
  readonly able: boolean;
}

/** `failure` says why a snapshot is given up. */
export type SnapshotDecision =
  | Wait
  | { readonly action: 'create-claim' | 'delete-with-claim' | 'take'; readonly volume: Volume }
  | { readonly action: 'unpark'; readonly volume: Volume; readonly failure?: string }
  | { readonly action: 'own-claim'; readonly claim: Claim; readonly snapshot: Snapshot }
  | { readonly action: 'delete-claim'; readonly claim: Claim; readonly failure?: string }
  | { readonly action: 'set-owner' | 'discard'; readonly snapshot: Snapshot }
  | { readonly action: 'delete'; readonly snapshot: Snapshot; readonly failure?: string };

/** The next step for a pool's parked disks and snapshots. Each step can be found again after a restart. */
export function decideSnapshots(pool: Pool, input: SnapshotInput, now: number): SnapshotDecision {
  const { parked, strays, snapshots = [] } = input;
  const decisions = [
    ...parked.map((disk) => decideParked(disk, pool, input, now)),
    ...strays.map((claim): SnapshotDecision => (claim.heldBy ? wait() : { action: 'delete-claim', claim })),
    ...snapshots.map((each) => decideSnapshot(each, pool, now)),
  ];
  const times = decisions.flatMap((decision) => (decision.action === 'wait' ? decision.until : []));
  return decisions.find(({ action }) => action !== 'wait') ?? wait(...times);
}

function decideParked(
  { volume, since, claim }: ParkedDisk,
  pool: Pool,
  { snapshots, willing, able }: SnapshotInput,
  now: number,
): SnapshotDecision {
  const deadline = since + FAILURE_TIMEOUT;
  const isCondemned = volume.discarded || isUnpurged(volume, pool);
  if (volume.retained) {
    const abandoned = volume.claim?.uid && volume.phase === 'Released' && claim?.uid !== volume.claim.uid;
    if (!willing || abandoned || isCondemned) return { action: 'unpark', volume };
    if (now >= deadline) return { action: 'unpark', volume, failure: 'its helper claim was not bound in time' };
    if (!able) return wait(deadline);
    if (!claim) return volume.claim?.uid ? wait(deadline) : { action: 'create-claim', volume };
    const bound = claim.bound && !claim.heldBy && volume.phase === 'Bound';
    return bound && snapshots ? { action: 'delete-with-claim', volume } : wait(deadline);
  }
  const snapshot = snapshots?.find((each) => each.snapshot.name === volume.claim?.name)?.snapshot;
  if (snapshot && isCondemned && !snapshot.discarded) return { action: 'discard', snapshot };
  if (!claim || claim.heldBy || claim.helper?.ownedBySnapshot || !snapshots) return wait();
  if (snapshot) return { action: 'own-claim', claim, snapshot };
  if (!willing || isCondemned) return { action: 'delete-claim', claim };
  if (now < deadline) return able ? { action: 'take', volume } : wait(deadline);
  return {
    action: 'delete-claim',
    claim,
    failure: "its VolumeSnapshot could not be created. See the controller's log",
  };
}

function decideSnapshot(seen: SeenSnapshot, pool: Pool, now: number): SnapshotDecision {
  const { snapshot, unwantedSince = Infinity, failingSince = Infinity, answeredSince, restoring } = seen;
  const { deleted, owner, ready, error } = snapshot;
  if (deleted) return wait();
  if (owner !== (pool.deletesDisks ? pool.uid : undefined) && !isDraining(pool))
    return { action: 'set-owner', snapshot };
  // A change of epoch can be undone before the snapshot is deleted.
  if (snapshot.epoch !== pool.epoch && !snapshot.discarded) return { action: 'discard', snapshot };
  // The provisioner refuses a snapshot that is being deleted, and the snapshotter waits for the claim: a deadlock.
  if (restoring) return wait();
  const pruned = unwantedSince + PRUNE_DELAY;
  if (now >= pruned) return { action: 'delete', snapshot };
  // With no snapshot controller, each further try would only cost another disk.
  if (ready || answeredSince === undefined) return wait(pruned);
  const deadline = Math.min(answeredSince + SNAPSHOT_TIMEOUT, failingSince + FAILURE_TIMEOUT);
  if (now < deadline) return wait(deadline, pruned);
  return { action: 'delete', snapshot, failure: error ?? 'it was not ready in time' };
}
