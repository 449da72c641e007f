import { REQUEUE_AFTER, wait, type Wait } from '../../kube/requeue';
import { TIMESTAMP_STEP } from '../../kube/resource';
import type { Pod } from '../model/pod';
import { needsResults, type Pool } from '../model/pool';
import type { JobResult, Volume } from '../model/volume';
import { diskStateOf, type VolumeUsers } from '../state/disk-state';
import type { Job } from '../state/job-tracker';
import type { ClassOwner } from '../state/ownership';
import { expiryOf, isOfOldEpoch, isUnpurged, type Retirement, whyNotReuse, whyReplace, whyRetire } from './retirement';

/** Kubernetes waits this long for a node to unmount a disk, so a disk that takes longer is stuck. */
export const STUCK_AFTER = 6 * 60_000;

/** A Node object is also gone for a while when its kubelet registers again, and its disks are still there. */
const NODE_GRACE = 10 * 60_000;

/** A disk that failed twice is kept back this long, so that the next pod tries another. */
const QUARANTINE = 5 * 60_000;

/** When every disk fails, each one that is kept back costs a new one. */
const MOST_QUARANTINED = 3;

export interface VolumeInput extends VolumeUsers {
  readonly job: Job;
  /** If the disk is on one node: since when that node has been gone. */
  readonly nodeGoneSince?: number;
  /** The names of the snapshots that the pool may clone, unless they cannot be known now. */
  readonly snapshots?: readonly string[];
  /** Only if the pool can take a snapshot now: whether `every` has passed since its last. */
  readonly nextSnapshot?: 'due' | 'early';
  /** Its job has passed, a snapshot is due, and the disk is good enough for it. */
  readonly chosen?: boolean;
  /** Only for a disk on which two pods could not start. */
  readonly peers?: {
    /** When a pod of the same fleet last started on another disk. */
    readonly lastStart: number;
    /** How many of the pool's other disks have failed too, and how many of those are kept back. */
    readonly failed: number;
    readonly quarantined: number;
  };
}

export type VolumeDecision =
  | Wait
  | { readonly action: 'report'; readonly reason: 'LeftAlone' | 'Stuck'; readonly why: string; readonly until?: number }
  | { readonly action: 'label' | 'make-available' | 'park' }
  | { readonly action: 'record-result'; readonly result: JobResult }
  | { readonly action: 'annotate-pod'; readonly pod: Pod }
  | { readonly action: 'retire'; readonly reason: Retirement };

const retire = (reason: Retirement | undefined): VolumeDecision | undefined => reason && { action: 'retire', reason };

/** What a volume of a pool's class needs next. */
export function decideVolume(volume: Volume, owner: ClassOwner, input: VolumeInput, now: number): VolumeDecision {
  const { pool } = owner;
  const state = diskStateOf(volume, owner, input);
  // A snapshot needs the disk to be unmounted, and only its detach shows that.
  const unlessAttached = (decision: VolumeDecision) =>
    decision.action === 'park' && input.node
      ? stuckAfterAWhile(volume, `it is still attached to node ${input.node}`, now)
      : decision;
  switch (state.is) {
    case 'left_alone':
      if (volume.phase === 'Pending' || volume.terminating) return wait();
      return { action: 'report', reason: 'LeftAlone', why: state.why };
    case 'reserved':
      return annotatePod(volume, input.job) ?? wait();
    case 'in_use':
    case 'ending':
      return whileClaimed(volume, pool, input, now);
    case 'held':
      return recordResult(volume, pool, input.job) ?? stuckAfterAWhile(volume, state.why, now);
    case 'released':
    case 'quarantined':
      return recordResult(volume, pool, input.job) ?? unlessAttached(afterJob(volume, pool, input, now));
    case 'idle':
      return unlessAttached(whileIdle(volume, pool, input, now));
    case 'retiring':
      return afterRetirement(volume, now);
    // The PV controller has the next move on the first, and the snapshot and clone reconcilers on the others.
    case 'settling':
    case 'parked':
    case 'cloning':
      return wait();
  }
}

function whileClaimed(volume: Volume, pool: Pool, input: VolumeInput, now: number): VolumeDecision {
  // Label it while claimRef still shows whose it is, because ARC may clear claimRef before we do.
  if (volume.poolLabel !== pool.name) return { action: 'label' };
  // ARC added pending-cleanup for a previous claim. Remove it, or ARC clears claimRef before the disk detaches.
  if (volume.markedByArc && input.pod && input.claim?.origin?.kind === 'Pod') return { action: 'label' };
  // A change of epoch can be undone, as by Argo CD's self-heal, and the disk must go all the same.
  if (isOfOldEpoch(volume, pool) && !volume.discarded) return { action: 'label' };
  // We may not be able to delete a claim that outlives its pods here. With policy Delete the disk goes when it does.
  const reason = whyRetire(volume, pool, now);
  const leaving = (reason === 'PoolDeleted' || reason === 'NamespaceRemoved') && !input.pod && !input.node;
  return (
    retire(leaving ? reason : undefined) ??
    annotatePod(volume, input.job) ??
    recordResult(volume, pool, input.job) ??
    wait()
  );
}

/** The job's line in its log says how old its clone is, and reads that from the pod. */
function annotatePod({ clone }: Volume, { pod }: Job): VolumeDecision | undefined {
  const due = clone && pod && pod.clonedFrom === undefined && !pod.terminating && !pod.ended;
  return due ? { action: 'annotate-pod', pod } : undefined;
}

/** What decides a disk's fate goes on the volume first, so that it outlasts a restart of the controller. */
function recordResult(volume: Volume, pool: Pool, { result }: Job): VolumeDecision | undefined {
  if (result === 'killed' && volume.result !== result) return { action: 'record-result', result };
  const matters = result === 'cannot-start' || needsResults(pool);
  return result && matters && !volume.result ? { action: 'record-result', result } : undefined;
}

function afterJob(volume: Volume, pool: Pool, input: VolumeInput, now: number): VolumeDecision {
  const { job, snapshots, nextSnapshot, peers, helper } = input;
  const unfit = retire(whyRetire(volume, pool, now) ?? whyNodeGone(input, now));
  if (unfit) return unfit;
  if (job.pod?.progress.report.disk?.stuck) return { action: 'retire', reason: 'CannotBeEmptied' };
  // Tekton may delete a workspace's claim just before it writes the run's result.
  if (job.running && needsResults(pool) && now < volume.since + STUCK_AFTER) return wait(now + REQUEUE_AFTER);
  const isWanted = input.chosen || (volume.snapshotRequested && nextSnapshot);
  if (isWanted && !isUnpurged(volume, pool, job.pod?.progress.report.disk)) return { action: 'park' };
  return (
    retire(whyNotReuse(volume, pool)) ??
    retire(job.ran === false && volume.clone && snapshots ? whyReplace(volume, snapshots) : undefined) ??
    (peers && afterTwoFailures(volume, peers, now)) ??
    // A helper claim would bind its volume again as soon as that is Available.
    (helper ? stuckAfterAWhile(volume, `its helper claim ${helper} still exists`, now) : { action: 'make-available' })
  );
}

/**
 * The disk is to blame only if its fleet has started on another disk since the first failure. When several disks
 * failed and the fleet then recovered, as after a bad image, each is offered again and gets one more try.
 */
function afterTwoFailures(
  volume: Volume,
  peers: NonNullable<VolumeInput['peers']>,
  now: number,
): VolumeDecision | undefined {
  const [first = 0, second = 0] = volume.failedStarts;
  const startedSince = (time: number) => time < peers.lastStart + TIMESTAMP_STEP;
  if (startedSince(second)) return retire(peers.failed === 0 ? 'CannotStart' : undefined);
  if (startedSince(first)) return retire('CannotStart');
  return now < second + QUARANTINE && peers.quarantined < MOST_QUARANTINED ? wait(second + QUARANTINE) : undefined;
}

function whileIdle(volume: Volume, pool: Pool, input: VolumeInput, now: number): VolumeDecision {
  const { snapshots, nextSnapshot, nodeGoneSince = Infinity } = input;
  const reason =
    whyRetire(volume, pool, now) ?? whyNodeGone(input, now) ?? (snapshots && whyReplace(volume, snapshots));
  if (reason) return { action: 'retire', reason };
  if (volume.snapshotRequested && nextSnapshot && !isUnpurged(volume, pool)) return { action: 'park' };
  if (volume.snapshotRequested && !pool.snapshots) {
    return {
      action: 'report',
      reason: 'LeftAlone',
      why: 'a snapshot of it is asked for, and the pool takes none',
      until: expiryOf(volume, pool),
    };
  }
  // No event tells that snapshots have become possible.
  return wait(
    expiryOf(volume, pool),
    nodeGoneSince + NODE_GRACE,
    volume.snapshotRequested ? now + REQUEUE_AFTER : Infinity,
  );
}

function whyNodeGone({ nodeGoneSince = Infinity }: VolumeInput, now: number): Retirement | undefined {
  return now >= nodeGoneSince + NODE_GRACE ? 'NodeGone' : undefined;
}

function afterRetirement(volume: Volume, now: number): VolumeDecision {
  if (volume.terminating) return wait();
  // ARC clears claimRef without looking at the reclaim policy, and a driver deletes only what is Released.
  if (!volume.claim?.uid) return volume.phase === 'Available' ? { action: 'retire', reason: 'Discarded' } : wait();
  return volume.phase === 'Bound' ? wait() : stuckAfterAWhile(volume, 'its driver has not deleted it', now);
}

function stuckAfterAWhile({ since }: Volume, why: string, now: number): VolumeDecision {
  return now < since + STUCK_AFTER ? wait(since + STUCK_AFTER) : { action: 'report', reason: 'Stuck', why };
}
