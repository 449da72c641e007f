import { wait, type Wait } from '../../kube/requeue';
import type { Volume } from '../model/volume';
import { diskStateOf, type VolumeUsers } from '../state/disk-state';
import type { ClassOwner } from '../state/ownership';
import { expiryOf, type Retirement, whyRetire } from './retirement';

/** Kubernetes waits this long for a node to unmount a disk, so a disk that takes longer is stuck. */
export const STUCK_AFTER = 6 * 60_000;

export interface VolumeInput extends VolumeUsers {
  /** The disk is on one node, and that node is gone. */
  readonly nodeGone: boolean;
}

export type VolumeDecision =
  | Wait
  | { readonly action: 'report'; readonly reason: 'LeftAlone' | 'Stuck'; readonly why: string }
  | { readonly action: 'label' | 'make-available' }
  | { readonly action: 'retire'; readonly reason: Retirement };

/** What a volume of a pool's class needs next. */
export function decideVolume(volume: Volume, owner: ClassOwner, input: VolumeInput, now: number): VolumeDecision {
  const { pool } = owner;
  const state = diskStateOf(volume, owner, input);
  const reason = whyRetire(volume, pool, input.nodeGone, now);
  const retire: VolumeDecision | undefined = reason && { action: 'retire', reason };
  switch (state.is) {
    case 'left_alone':
      if (volume.phase === 'Pending' || volume.terminating) return wait();
      return { action: 'report', reason: 'LeftAlone', why: state.why };
    case 'reserved':
    case 'settling':
      return wait();
    case 'in_use':
    case 'ending':
      // Label it while claimRef still shows whose it is, because ARC may clear claimRef before we do.
      if (volume.poolLabel !== pool.name) return { action: 'label' };
      // ARC added pending-cleanup for a previous claim. Remove it, or ARC clears claimRef before the disk detaches.
      if (volume.markedByArc && input.pod && input.claim?.origin?.kind === 'Pod') return { action: 'label' };
      // A claim that outlives its pods could hold the pool for ever. With policy Delete the disk goes when it does.
      return reason === 'PoolDeleted' && !input.pod && !input.node ? { action: 'retire', reason } : wait();
    case 'held':
      return stuckAfterAWhile(volume, state.why, now);
    case 'released':
      return retire ?? { action: 'make-available' };
    case 'idle':
      return retire ?? wait(expiryOf(volume, pool));
    case 'retiring':
      return afterRetirement(volume, now);
  }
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
