import type { Claim } from './claim';
import type { Inventory } from './inventory';
import type { Gate } from './pod';
import type { Pool } from './pool';
import { admits, type Node, within } from './reach';
import { whyRetire } from './retirement';
import { fits, type Volume } from './volume';

/** After this long any replica lifts a gate, whatever else is wrong. */
const LONGEST_GATE = 15_000;

/** A disk that has been on its way back for longer than this is stuck, and not worth waiting for. */
const JUST_RELEASED = 60_000;

/** A pod's creation time is rounded down by up to this much. */
const ROUNDING = 1000;

/** One ephemeral volume of a gated pod, on a pool that places its disks. */
export interface Need {
  readonly pool: Pool;
  readonly inventory: Inventory;
  /** Kubernetes makes it just after the pod. */
  readonly claim: Claim | undefined;
  /** The volume that is reserved for the claim, or bound to it. */
  readonly volume: Volume | undefined;
}

export interface Scene {
  readonly needs: readonly Need[];
  /** The volumes that the pod's claims already have, in a pool or not. They must all be within reach of one node. */
  readonly held: readonly Volume[];
  readonly nodes: readonly Node[];
  /** Volumes that are being reserved for other pods right now. */
  readonly taken: ReadonlySet<string>;
}

export type Outcome = 'reserved' | 'no_disk' | 'overdue' | 'not_placed';

export type GateStep =
  | { readonly do: 'wait'; readonly until: number }
  | { readonly do: 'lift'; readonly outcome: Outcome }
  | { readonly do: 'reserve'; readonly volume: Volume; readonly claim: Claim; readonly pool: Pool };

/** What a gated pod needs next. A replica that does not lead only ever lifts a gate that nobody else will. */
export function nextGateStep(gate: Gate, scene: Scene, leading: boolean, now: number): GateStep {
  const { needs, held, taken } = scene;
  const overdue = gate.since + LONGEST_GATE;
  if (needs.length === 0) return { do: 'lift', outcome: 'not_placed' };
  if (now >= overdue) return { do: 'lift', outcome: 'overdue' };
  if (!leading) return { do: 'wait', until: overdue };

  const reachable = reachOf(gate, held, scene.nodes);
  let until: number | undefined;
  for (const { pool, inventory, claim, volume } of needs) {
    if (claim?.bound) continue;
    if (!claim || volume || claim.volumeName) return { do: 'wait', until: overdue };
    const suits = (disk: Volume) =>
      claim.wants !== undefined && fits(disk, claim.wants) && reachable(disk) && !whyRetire(disk, pool, false, now);

    const warmest = inventory.idle.findLast((disk) => !taken.has(disk.name) && suits(disk));
    if (warmest) return { do: 'reserve', volume: warmest, claim, pool };

    const patience = pool.detachWait > 0 ? gate.since + ROUNDING + pool.detachWait : 0;
    const comingBack = (disk: Volume) =>
      now < inventory.since(disk) + JUST_RELEASED && suits({ ...disk, lastUsed: now });
    if (now < patience && inventory.all('returning').some(comingBack)) until = Math.min(until ?? patience, patience);
  }
  if (until !== undefined) return { do: 'wait', until };
  return { do: 'lift', outcome: needs.every(({ claim }) => claim?.bound) ? 'reserved' : 'no_disk' };
}

/** Whether some node can take the pod together with a disk. Disks share a few topologies, so each is tried once. */
function reachOf(gate: Gate, held: readonly Volume[], nodes: readonly Node[]): (disk: Volume) => boolean {
  const answers = new Map<string | undefined, boolean>();
  const takesPod = (node: Node) => admits(node, gate) && held.every(({ topology }) => within(topology, node));
  return ({ topology }) => {
    const key = JSON.stringify(topology);
    const answer = answers.get(key) ?? nodes.some((node) => within(topology, node) && takesPod(node));
    answers.set(key, answer);
    return answer;
  };
}
