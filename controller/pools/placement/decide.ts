import type { ColdReason } from '../../../lib/api/cold-reasons';
import { wait, type Wait } from '../../kube/requeue';
import { TIMESTAMP_STEP } from '../../kube/resource';
import type { Claim } from '../model/claim';
import { fitsNewNode, matchesNodeSelectorTerms, type Node, podFitsNode } from '../model/node';
import type { Gate, Pod } from '../model/pod';
import type { Pool } from '../model/pool';
import { fits, isWarm, topologyKey, type Volume } from '../model/volume';
import type { PoolState } from '../state/pool-state';
import { whyRetire } from '../volume/retirement';

/**
 * On top of detachWait, how long a gate waits for Kubernetes to make the pod's claim and bind it. That takes minutes
 * in a burst of hundreds, and a gate that is lifted before then has the scheduler make a new disk.
 */
const BINDING_TIMEOUT = 5 * 60_000;

/** Any replica lifts a gate when the pool's Lease has not been renewed for this long. */
const LEADERLESS_TIMEOUT = 20_000;

/** A disk that has been on its way back for this much longer than detachWait is stuck, and not worth waiting for. */
const STUCK_RETURNING = 60_000;

/** One ephemeral volume of a gated pod, on a pool that places its disks. */
export interface ClaimRequest {
  readonly pool: Pool;
  readonly state: Pick<PoolState, 'disks' | 'fullUntil'>;
  /** Kubernetes makes it just after the pod. */
  readonly claim: Claim | undefined;
  /** The volume that is reserved for the claim, or bound to it. */
  readonly volume: Volume | undefined;
}

export interface PlacementInput {
  readonly requests: readonly ClaimRequest[];
  /** The volumes that the pod's claims already have, in a pool or not. They must all be within reach of one node. */
  readonly held: readonly Volume[];
  readonly nodes: readonly Node[];
  /** Whether another pod is reserving the disk, or waits for it. */
  readonly isTaken: (disk: Volume) => boolean;
  /** This pod has waited for a disk. */
  readonly waited: boolean;
  /** Unless this replica leads the pool: when it last saw the leader renew its Lease. */
  readonly leaderSeen?: number;
}

export type GateOutcome = 'reserved' | 'no_disk' | 'overdue' | 'not_placed';

export type GateDecision =
  | Wait
  | { readonly action: 'await-disks'; readonly disks: readonly Volume[]; readonly until: number }
  | { readonly action: 'lift'; readonly outcome: GateOutcome; readonly cold?: ColdReason }
  | { readonly action: 'reserve'; readonly volume: Volume; readonly claim: Claim; readonly pool: Pool };

/** What a gated pod needs next. A replica that does not lead only ever lifts a gate that nobody else will. */
export function decideGate(pod: Pod, gate: Gate, input: PlacementInput, now: number): GateDecision {
  const { requests, leaderSeen, isTaken } = input;
  if (requests.length === 0) return { action: 'lift', outcome: 'not_placed' };
  const overdue = Math.min(
    pod.created + Math.max(...requests.map(({ pool }) => pool.detachWait)) + BINDING_TIMEOUT,
    leaderSeen === undefined ? Infinity : Math.max(pod.created, leaderSeen) + LEADERLESS_TIMEOUT,
  );
  if (now >= overdue) return { action: 'lift', outcome: 'overdue', cold: 'GaveUpWaiting' };
  if (leaderSeen !== undefined) return wait(overdue);

  const reachable = reachOf(gate, input);
  const awaited: Volume[] = [];
  let until = overdue;
  let cold: ColdReason | undefined;
  for (const { pool, state, claim, volume } of requests) {
    if (claim?.bound) continue;
    if (!claim || volume || claim.volumeName) return wait(overdue);
    const { disks, fullUntil } = state;
    const { wants } = claim;
    const isFull = (disk: Volume) => fullUntil.size > 0 && now < (fullUntil.get(topologyKey(disk)) ?? 0);
    const isFree = (disk: Volume) => !isTaken(disk) && !awaited.includes(disk) && !whyRetire(disk, pool, now);
    const serves = (disk: Volume) => wants !== undefined && isFree(disk) && fits(disk, wants) && reachable(disk);
    const suits = (disk: Volume) => !isFull(disk) && serves(disk);

    const best =
      (pod.fleet && disks.idle.findLast((disk) => disk.lastFleet === pod.fleet && isWarm(disk) && suits(disk))) ||
      disks.idle.findLast(suits);
    if (best && isWarm(best)) return { action: 'reserve', volume: best, claim, pool };

    const deadline =
      pool.detachWait > 0 && pool.afterJob !== 'Discard' ? pod.created + TIMESTAMP_STEP + pool.detachWait : 0;
    const since = (disk: Volume) => disks.entry(disk)?.since ?? 0;
    const isComing = (disk: Volume) =>
      disks.entry(disk)?.state !== 'quarantined' && now < since(disk) + pool.detachWait + STUCK_RETURNING;
    // Longest on its way first, so that a pod never trades the disk that it waits for against a later one.
    const coming = disks
      .all('returning')
      .filter(isComing)
      .sort((a, b) => since(a) - since(b))
      .find(suits);
    if (coming && now < deadline) {
      awaited.push(coming);
      until = Math.min(until, deadline);
    } else if (best) return { action: 'reserve', volume: best, claim, pool };
    else if (coming) cold = input.waited ? 'GaveUpWaiting' : 'DiskReturning';
    else cold = disks.idle.some(serves) ? 'NodeFull' : disks.idle.some(isFree) ? 'WrongZone' : 'NoIdleDisk';
  }
  if (awaited.length > 0) return { action: 'await-disks', disks: awaited, until };
  return { action: 'lift', outcome: cold ? 'no_disk' : 'reserved', cold };
}

/**
 * Whether some node can take the pod together with a disk. When no node can take the pod at all, an autoscaler has to
 * add one, and Karpenter and cluster-autoscaler add it in the zone of the pod's bound disk.
 */
function reachOf(gate: Gate, { held, nodes }: PlacementInput): (disk: Volume) => boolean {
  // Disks share a few topologies, so each is tried once.
  const answers = new Map<string, boolean>();
  let candidates: Node[] | undefined;
  return (disk) => {
    const key = topologyKey(disk);
    const known = answers.get(key);
    if (known !== undefined) return known;
    const topologies = [disk, ...held].map(({ topology }) => topology);
    candidates ??= nodes.filter((node) => podFitsNode(node, gate));
    const answer =
      candidates.length === 0
        ? fitsNewNode(gate, topologies)
        : candidates.some((node) => topologies.every((terms) => matchesNodeSelectorTerms(terms, node)));
    answers.set(key, answer);
    return answer;
  };
}
