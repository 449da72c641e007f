import type { Claim } from './claim';
import { type Owner, whyNotOurs } from './ownership';
import { expiryOf, type Retirement, whyRetire } from './retirement';
import type { Volume } from './volume';

/** Kubernetes waits this long for a node to unmount a disk, so a disk that takes longer is stuck. */
export const STUCK_AFTER = 6 * 60_000;

/** What the caches say about a volume. */
export interface Surroundings {
  /** The claim that now has the name in its `claimRef`. */
  readonly claim: Claim | undefined;
  /** A live pod that may be using it. */
  readonly pod: string | undefined;
  /** A node that it is attached to. */
  readonly node: string | undefined;
  /** It lives on one node, and that node is gone. */
  readonly homeless: boolean;
}

export type Step =
  | { readonly do: 'wait'; readonly until?: number }
  | { readonly do: 'report'; readonly reason: 'LeftAlone' | 'Stuck'; readonly why: string }
  | { readonly do: 'stamp' | 'offer' }
  | { readonly do: 'retire'; readonly reason: Retirement };

const WAIT: Step = { do: 'wait' };

/** What a volume of a pool's class needs next. */
export function nextStep(volume: Volume, owner: Owner, around: Surroundings, now: number): Step {
  const { pool } = owner;
  const why = whyNotOurs(volume, owner);
  if (why) return volume.phase === 'Pending' || volume.terminating ? WAIT : { do: 'report', reason: 'LeftAlone', why };
  if (!volume.retained) return afterRetirement(volume, now);

  const reason = whyRetire(volume, pool, around.homeless, now);
  const retire: Step | undefined = reason && { do: 'retire', reason };
  const { claim, phase } = volume;

  if (claim?.uid && phase === 'Bound') {
    // Now, because ARC may unbind it before we do.
    if (volume.stamp !== pool.name) return { do: 'stamp' };
    // ARC, late with an earlier claim, has marked it, and would unbind it after this job without waiting.
    if (volume.markedByArc && around.pod && around.claim?.origin?.kind === 'Pod') return { do: 'stamp' };
    // A claim that outlives its pods could hold the pool for ever. With policy Delete the disk goes when it does.
    return reason === 'PoolDeleted' && !around.pod && !around.node ? { do: 'retire', reason } : WAIT;
  }
  if (claim?.uid && phase === 'Released') {
    const hold = whatHolds(claim.uid, around);
    return hold ? stuckAfterAWhile(volume, hold, now) : (retire ?? { do: 'offer' });
  }
  if (phase !== 'Available' || claim?.uid) return WAIT;
  if (around.node) return stuckAfterAWhile(volume, `it is still attached to node ${around.node}`, now);
  if (claim) {
    // Set aside by name only, as the binder leaves a new disk whose claim was bound elsewhere meanwhile.
    const lost = around.claim ? (around.claim.volumeName ?? volume.name) !== volume.name : true;
    return lost ? (retire ?? { do: 'offer' }) : WAIT;
  }
  return retire ?? { do: 'wait', until: expiryOf(volume, pool) };
}

function whatHolds(claimUid: string, { claim, pod, node }: Surroundings): string | undefined {
  if (node) return `it is still attached to node ${node}`;
  if (pod) return `pod ${pod} still names its claim`;
  return claim?.uid === claimUid ? `its claim ${claim.name} still exists` : undefined;
}

function afterRetirement(volume: Volume, now: number): Step {
  // ARC unbinds without looking at the policy, and a driver deletes only what is Released.
  if (!volume.claim?.uid) return volume.phase === 'Available' ? { do: 'retire', reason: 'Discarded' } : WAIT;
  return volume.phase === 'Bound' ? WAIT : stuckAfterAWhile(volume, 'its driver has not deleted it', now);
}

function stuckAfterAWhile({ since }: Volume, why: string, now: number): Step {
  return now < since + STUCK_AFTER
    ? { do: 'wait', until: since + STUCK_AFTER }
    : { do: 'report', reason: 'Stuck', why };
}
