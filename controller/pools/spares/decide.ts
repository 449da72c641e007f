import { wait, type Wait } from '../../kube/requeue';
import { RECENT_STARTS } from '../clone/outcomes';
import { isBackedUp, lateAt } from '../clone/restores';
import type { Claim } from '../model/claim';
import { matchesNodeSelectorTerms, type Node, type NodeSelectorTerms } from '../model/node';
import type { Pool } from '../model/pool';
import type { Snapshot } from '../model/snapshot';
import { isWarm, topologyKey, type Volume } from '../model/volume';
import type { PoolState } from '../state/pool-state';

/** Unlike a node that is not ready yet, one with either of these is on its way out. */
const CLOSED = ['node.kubernetes.io/unschedulable', 'node.kubernetes.io/unreachable'];

export interface SparesInput {
  readonly state: Pick<PoolState, 'disks' | 'recentStarts'>;
  /** The pool's helper claims whose disk has not joined it yet. */
  readonly helpers: readonly Claim[];
  /** Newest first. */
  readonly snapshots: readonly Snapshot[];
  readonly nodes: readonly Node[];
  /** Where the StorageClass allows a disk. */
  readonly allowed: NodeSelectorTerms | undefined;
  /** Where the disk is that the newest snapshot was taken of. */
  readonly sourceTopology: NodeSelectorTerms | undefined;
}

export type SparesDecision =
  | Wait
  | { readonly action: 'clone'; readonly snapshot: Snapshot; readonly node: Node }
  /** It makes way for one that jobs can reach. */
  | { readonly action: 'retire'; readonly volume: Volume };

/**
 * A disk that a job left idle is as good as a spare, so it counts as one. So does a disk on which a pod could not start,
 * or a fleet that fails on every disk would get a new one for each pod.
 */
export function decideSpares(pool: Pool, input: SparesInput, now: number): SparesDecision {
  const { state, helpers, snapshots } = input;
  const { disks } = state;
  const snapshot = snapshots.find((each) => !isBackedUp(each, helpers, pool, now));
  if (!snapshot || pool.deleted || pool.bytes === 0) return wait();

  const hasFailed = ({ failedStarts }: Volume) => failedStarts.length > 0;
  const isArriving = ({ spare, clone, claim }: Volume) => spare || (clone && !claim);
  const underWay = helpers.filter((claim) => claim.helper?.role === 'spare' && now < lateAt(claim, pool));
  const coming =
    underWay.length +
    disks.all('returning').filter((disk) => isArriving(disk) || hasFailed(disk)).length +
    disks.all('in_use').filter(hasFailed).length;
  const idle = disks.idle.filter((disk) => isWarm(disk) || hasFailed(disk));
  const stranded = strandedAmong(idle, input);
  const later = wait(...underWay.map((claim) => lateAt(claim, pool)));
  if (coming + idle.length - stranded.length >= pool.spares) return later;

  const candidates = nodesForSpare(input);
  // The node only names the zone. Taking them in turn gets past one on which the driver does not run.
  const node = candidates[(Math.floor(now / 1000) + underWay.length) % candidates.length];
  if (!node) return later;
  const volume = stranded.find(({ clone }) => clone);
  if (volume) return { action: 'retire', volume };
  return coming + idle.length < pool.maxIdle ? { action: 'clone', snapshot, node } : later;
}

const isOpen = ({ taints }: Node) => !taints.some(({ key }) => CLOSED.includes(key));

/** The disks whose nodes are all closed, or that the recent jobs have all passed by. A zone with no node may get one. */
function strandedAmong(idle: readonly Volume[], { nodes, state: { recentStarts } }: SparesInput): Volume[] {
  const used = new Set(recentStarts.map(topologyKey));
  const since = recentStarts[RECENT_STARTS - 1]?.time ?? -Infinity;
  const places = new Map(idle.map((disk) => [topologyKey(disk), disk.topology]));
  const closed = [...places].flatMap(([key, topology]) => {
    const beside = nodes.filter((node) => matchesNodeSelectorTerms(topology, node));
    return beside.length > 0 && !beside.some(isOpen) ? key : [];
  });
  return idle.filter(
    (disk) => closed.includes(topologyKey(disk)) || (disk.lastUsed < since && !used.has(topologyKey(disk))),
  );
}

/** The open nodes where the last jobs ran, or else where the snapshot was taken, or else anywhere. */
function nodesForSpare({ nodes, state, allowed, sourceTopology }: SparesInput): readonly Node[] {
  const open = nodes.filter((node) => isOpen(node) && matchesNodeSelectorTerms(allowed, node));
  const places = [...state.recentStarts.map(({ topology }) => topology), sourceTopology];
  const best = places.find((terms) => open.some((node) => matchesNodeSelectorTerms(terms, node)));
  return open.filter((node) => matchesNodeSelectorTerms(best, node));
}
