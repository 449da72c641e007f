import { wait, type Wait } from '../../kube/requeue';
import type { Claim } from '../model/claim';
import type { DiskIndex } from '../state/disk-index';
import type { Gate } from '../model/pod';
import type { Pool } from '../model/pool';
import { podFitsNode, type Node, matchesNodeSelectorTerms } from '../model/node';
import { whyRetire } from '../volume/retirement';
import { fits, type Volume } from '../model/volume';

/** After this long any replica lifts a gate, whatever else is wrong. */
const LONGEST_GATE = 15_000;

/** A disk that has been on its way back for longer than this is stuck, and not worth waiting for. */
const JUST_RELEASED = 60_000;

/** A pod's creation time is rounded down by up to this much. */
const ROUNDING = 1000;

/** One ephemeral volume of a gated pod, on a pool that places its disks. */
export interface ClaimRequest {
  readonly pool: Pool;
  readonly disks: DiskIndex;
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
  /** Volumes that are being reserved for other pods right now. */
  readonly taken: ReadonlySet<string>;
}

export type GateOutcome = 'reserved' | 'no_disk' | 'overdue' | 'not_placed';

export type GateDecision =
  | Wait
  | { readonly action: 'lift'; readonly outcome: GateOutcome }
  | { readonly action: 'reserve'; readonly volume: Volume; readonly claim: Claim; readonly pool: Pool };

/** What a gated pod needs next. A replica that does not lead only ever lifts a gate that nobody else will. */
export function decideGate(gate: Gate, input: PlacementInput, leading: boolean, now: number): GateDecision {
  const { requests, held, taken } = input;
  const overdue = gate.since + LONGEST_GATE;
  if (requests.length === 0) return { action: 'lift', outcome: 'not_placed' };
  if (now >= overdue) return { action: 'lift', outcome: 'overdue' };
  if (!leading) return wait(overdue);

  const reachable = reachOf(gate, held, input.nodes);
  let until: number | undefined;
  for (const { pool, disks, claim, volume } of requests) {
    if (claim?.bound) continue;
    if (!claim || volume || claim.volumeName) return wait(overdue);
    const suits = (disk: Volume) =>
      claim.wants !== undefined && fits(disk, claim.wants) && reachable(disk) && !whyRetire(disk, pool, false, now);

    const warmest = disks.idle.findLast((disk) => !taken.has(disk.name) && suits(disk));
    if (warmest) return { action: 'reserve', volume: warmest, claim, pool };

    const detachDeadline = pool.detachWait > 0 ? gate.since + ROUNDING + pool.detachWait : 0;
    const comingBack = (disk: Volume) => now < disks.since(disk) + JUST_RELEASED && suits({ ...disk, lastUsed: now });
    if (now < detachDeadline && disks.all('returning').some(comingBack))
      until = Math.min(until ?? detachDeadline, detachDeadline);
  }
  if (until !== undefined) return wait(until);
  return { action: 'lift', outcome: requests.every(({ claim }) => claim?.bound) ? 'reserved' : 'no_disk' };
}

/** Whether some node can take the pod together with a disk. Disks share a few topologies, so each is tried once. */
function reachOf(gate: Gate, held: readonly Volume[], nodes: readonly Node[]): (disk: Volume) => boolean {
  const answers = new Map<string | undefined, boolean>();
  const takesPod = (node: Node) =>
    podFitsNode(node, gate) && held.every(({ topology }) => matchesNodeSelectorTerms(topology, node));
  return ({ topology }) => {
    const key = JSON.stringify(topology);
    const answer = answers.get(key) ?? nodes.some((node) => matchesNodeSelectorTerms(topology, node) && takesPod(node));
    answers.set(key, answer);
    return answer;
  };
}
