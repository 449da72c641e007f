// A claim whose dataSourceRef names a pool gets no disk from the driver. We make a helper claim for it on the work
// class, in the controller's namespace where the snapshots are, and then hand the helper's volume over.
import { wait, type Wait } from '../../kube/requeue';
import { TIMESTAMP_STEP } from '../../kube/resource';
import type { Claim } from '../model/claim';
import { matchesNodeSelectorTerms, type Node } from '../model/node';
import type { Pool } from '../model/pool';
import type { Snapshot } from '../model/snapshot';
import { fits, isWarm, type Volume } from '../model/volume';
import { whyRetire } from '../volume/retirement';
import { isBackedUp, isRefused } from './restores';

export interface WaitingClaimInput {
  /** The node that the scheduler chose for its pod. */
  readonly node: Node | undefined;
  /** Its helper claims for that node. */
  readonly clone: Claim | undefined;
  readonly blank: Claim | undefined;
  /** All the pool's helper claims. */
  readonly helpers: readonly Claim[];
  /** The pool's idle disks that no other claim is taking, worst first. */
  readonly idle: readonly Volume[];
  /** Newest first. Undefined until they have been listed. */
  readonly snapshots: readonly Snapshot[] | undefined;
  /** When we first saw it wait. */
  readonly since: number;
}

export type WaitingClaimDecision =
  | Wait
  | { readonly action: 'reserve'; readonly volume: Volume }
  | { readonly action: 'clone'; readonly snapshot: Snapshot }
  | { readonly action: 'make-blank'; readonly late: boolean }
  /** Its node is gone, or the driver can make no disk there. */
  | { readonly action: 'reschedule' };

/** What a claim needs that has a node, and no volume yet. */
export function decideWaitingClaim(
  { wants }: Claim,
  pool: Pool,
  input: WaitingClaimInput,
  now: number,
): WaitingClaimDecision {
  const { node, clone, blank, helpers, idle, snapshots, since } = input;
  if (!wants) return wait();
  if (!node || (blank && isRefused(blank))) return { action: 'reschedule' };
  const volume = idle.findLast(
    (disk) =>
      isWarm(disk) && fits(disk, wants) && matchesNodeSelectorTerms(disk.topology, node) && !whyRetire(disk, pool, now),
  );
  if (volume) return { action: 'reserve', volume };
  if (blank) return wait();

  const deadline = Math.min(since, (clone?.created ?? Infinity) + TIMESTAMP_STEP) + pool.cloneTimeout;
  if (now >= deadline || (clone && isRefused(clone))) return { action: 'make-blank', late: pool.cloneTimeout > 0 };
  if (clone || !snapshots) return wait(deadline);
  const snapshot = snapshots.find((each) => !isBackedUp(each, helpers, pool, now));
  return snapshot ? { action: 'clone', snapshot } : { action: 'make-blank', late: snapshots.length > 0 };
}

export interface HelperInput {
  readonly volume: Volume | undefined;
  /** The claim that it was made for, if that still waits. */
  readonly waiting: Claim | undefined;
  /** It is a clone that no job may have any more. */
  readonly withdrawn: boolean;
  /** Until when the driver may still make its disk. */
  readonly deadline: number;
  /** The uid of the work class, if that exists. */
  readonly workClass: string | undefined;
}

export type HelperDecision =
  | Wait
  /** Without a claim, the disk becomes a spare. */
  | { readonly action: 'hand-over'; readonly volume: Volume; readonly claim: Claim | undefined }
  /** The work class has been replaced, and the new one has to own it. */
  | { readonly action: 'set-owners' }
  /** With `give-up`, the driver may have begun a disk that it has not reported. */
  | { readonly action: 'delete' | 'give-up' };

/** What the helper claim of a new disk needs next. */
export function decideHelper(claim: Claim, pool: Pool, input: HelperInput, now: number): HelperDecision {
  const { volume, waiting, withdrawn, deadline, workClass } = input;
  const { role, clone, owners = [] } = claim.helper ?? {};
  if (claim.heldBy) return wait();
  if (claim.lost || (volume && volume.claim?.uid !== claim.uid)) return { action: 'delete' };
  // The claim that it was made for has to see the refusal first. A spare waits, so that it is not made again at once.
  if (isRefused(claim) && role !== 'spare') return waiting ? wait() : { action: 'delete' };
  if (!claim.volumeName) {
    if (now >= deadline) return { action: isRefused(claim) ? 'delete' : 'give-up' };
    return workClass && !owners.includes(workClass) && !pool.deleted ? { action: 'set-owners' } : wait(deadline);
  }
  if (!claim.bound || volume?.phase !== 'Bound') return wait();

  // The disk has policy Delete, so it goes with its helper.
  if (withdrawn || (!waiting && (pool.deleted || !clone))) return { action: 'delete' };
  return { action: 'hand-over', volume, claim: waiting };
}
