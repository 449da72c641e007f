import { wait, type Wait } from '../../kube/requeue';
import { matchesNodeSelectorTerms, type Node, type NodeSelectorTerms } from '../model/node';
import type { Pool } from '../model/pool';
import { restoresTo, type Snapshot } from '../model/snapshot';
import { isWarm } from '../model/volume';
import type { DiskIndex } from '../state/disk-index';

export interface SparesInput {
  readonly disks: DiskIndex;
  /** How many helper claims are making a spare. */
  readonly underWay: number;
  /** Newest first. */
  readonly snapshots: readonly Snapshot[];
  readonly nodes: readonly Node[];
  /** Where a spare is most likely to be used, best first. The last is wherever the StorageClass allows a disk. */
  readonly topologies: readonly (NodeSelectorTerms | undefined)[];
}

export type SparesDecision = Wait | { readonly action: 'clone'; readonly snapshot: Snapshot; readonly node: Node };

/** A disk that a job left idle is as good as a spare, so it counts as one. */
export function decideSpares(pool: Pool, input: SparesInput, now: number): SparesDecision {
  const { disks, underWay, snapshots, nodes, topologies } = input;
  const arriving = disks.all('returning').filter(({ spare, clone, claim }) => spare || (clone && !claim));
  const ready = disks.idle.filter(isWarm).length + arriving.length + underWay;
  const snapshot = snapshots.find((each) => restoresTo(each, pool.bytes));
  if (!snapshot || pool.deleted || pool.bytes === 0 || ready >= Math.min(pool.spares, pool.maxIdle)) return wait();

  const candidates = topologies
    .map((terms) => nodes.filter((node) => matchesNodeSelectorTerms(terms, node)))
    .find((found) => found.length > 0);
  // The node only names the zone. Taking them in turn gets past one on which the driver does not run.
  const node = candidates?.[(Math.floor(now / 1000) + underWay) % candidates.length];
  return node ? { action: 'clone', snapshot, node } : wait();
}
