// A snapshot is taken of a claim, and a job's claim is gone before its disk is at rest. So the volume reconciler parks
// the disk on the work class, and these steps give it a helper claim and snapshot that. The disk stays parked for as
// long as its snapshot lives, because some drivers keep a snapshot inside its source.
import { wait, type Wait } from '../../kube/requeue';
import type { Claim } from '../model/claim';
import { isDraining, type Pool } from '../model/pool';
import type { Snapshot } from '../model/snapshot';
import type { Volume } from '../model/volume';
import type { PoolState } from '../state/pool-state';
import { usableSnapshots } from '../state/snapshots';

/** A first snapshot on EBS can take hours. */
const SNAPSHOT_TIMEOUT = 6 * 3_600_000;

/** The snapshotter retries for ever, so an error is final only by lasting. Parking a disk gets as long. */
const FAILURE_TIMEOUT = 10 * 60_000;

/** A snapshot outlives being the newest by this long, because a helper claim that names it may be on its way. */
const PRUNE_DELAY = 10_000;

/** Only one snapshot is under way at a time, so a snapshotter that is down does not collect parked disks. */
export function isSnapshotDue(pool: Pool, state: PoolState, snapshots: readonly Snapshot[], now: number): boolean {
  if (!pool.snapshots || state.disks.all('parked').some(({ retained }) => retained)) return false;
  if (snapshots.some(({ ready }) => !ready)) return false;
  const last = Math.max(state.lastSnapshotStarted(pool), ...snapshots.map(({ created }) => created));
  return now >= last + pool.snapshots.every || last < (pool.epochChanged ?? 0);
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
  readonly snapshots: readonly Snapshot[] | undefined;
  /** The names of the snapshots that a helper claim is being restored from. */
  readonly restoring: readonly string[];
  /** When we saw each snapshot become ready, by its name. */
  readonly readySince: ReadonlyMap<string, number>;
  /** The pool is set up to take snapshots, and is not being deleted. */
  readonly able: boolean;
}

/** `failure` says why a snapshot is given up. */
export type SnapshotDecision =
  | Wait
  | { readonly action: 'create-claim' | 'delete-with-claim' | 'take'; readonly volume: Volume }
  | { readonly action: 'unpark'; readonly volume: Volume; readonly failure?: string }
  | { readonly action: 'own-claim'; readonly claim: Claim; readonly snapshot: Snapshot }
  | { readonly action: 'delete-claim'; readonly claim: Claim; readonly failure?: string }
  | { readonly action: 'set-owner'; readonly snapshot: Snapshot }
  | { readonly action: 'delete'; readonly snapshot: Snapshot; readonly failure?: string };

/** The next step for a pool's parked disks and snapshots. Each step can be found again after a restart. */
export function decideSnapshots(pool: Pool, input: SnapshotInput, now: number): SnapshotDecision {
  const { parked, strays, snapshots = [], restoring, readySince } = input;
  const usable = usableSnapshots(pool, snapshots);
  const keptUntil = (snapshot: Snapshot) => {
    const place = usable.indexOf(snapshot);
    if (place < (pool.snapshots?.keep ?? 0)) return Infinity;
    return (readySince.get(usable[place - 1]?.name ?? '') ?? 0) + PRUNE_DELAY;
  };
  const decisions = [
    ...parked.map((disk) => decideParked(disk, input, now)),
    ...strays.map((claim): SnapshotDecision => (claim.heldBy ? wait() : { action: 'delete-claim', claim })),
    // The provisioner refuses a snapshot that is being deleted, and the snapshotter waits for the claim: a deadlock.
    ...snapshots.map((each) =>
      restoring.includes(each.name) ? wait() : decideSnapshot(each, pool, keptUntil(each), now),
    ),
  ];
  const times = decisions.flatMap((decision) => (decision.action === 'wait' ? decision.until : []));
  return decisions.find(({ action }) => action !== 'wait') ?? wait(...times);
}

function decideParked(
  { volume, since, claim }: ParkedDisk,
  { snapshots, able }: SnapshotInput,
  now: number,
): SnapshotDecision {
  const deadline = since + FAILURE_TIMEOUT;
  if (volume.retained) {
    const abandoned = volume.claim?.uid && volume.phase === 'Released' && claim?.uid !== volume.claim.uid;
    if (!able || abandoned) return { action: 'unpark', volume };
    if (now >= deadline) return { action: 'unpark', volume, failure: 'its helper claim was not bound in time' };
    if (!claim) return volume.claim?.uid ? wait(deadline) : { action: 'create-claim', volume };
    const bound = claim.bound && !claim.heldBy && volume.phase === 'Bound';
    return bound && snapshots ? { action: 'delete-with-claim', volume } : wait(deadline);
  }
  if (!claim || claim.heldBy || claim.helper?.ownedBySnapshot || !snapshots) return wait();
  const snapshot = snapshots.find(({ name }) => name === claim.name);
  if (snapshot) return { action: 'own-claim', claim, snapshot };
  if (!able) return { action: 'delete-claim', claim };
  if (now < deadline) return { action: 'take', volume };
  return {
    action: 'delete-claim',
    claim,
    failure: "its VolumeSnapshot could not be created. See the controller's log",
  };
}

function decideSnapshot(snapshot: Snapshot, pool: Pool, keptUntil: number, now: number): SnapshotDecision {
  const { terminating, owner, ready, epoch, created, error } = snapshot;
  if (terminating) return wait();
  if (isDraining(pool) || !pool.snapshots || epoch !== pool.epoch) return { action: 'delete', snapshot };
  if (owner !== (pool.deletesDisks ? pool.uid : undefined)) return { action: 'set-owner', snapshot };
  if (ready) return now < keptUntil ? wait(keptUntil) : { action: 'delete', snapshot };
  const deadline = created + (error ? FAILURE_TIMEOUT : SNAPSHOT_TIMEOUT);
  return now < deadline ? wait(deadline) : { action: 'delete', snapshot, failure: error ?? 'it was not ready in time' };
}
