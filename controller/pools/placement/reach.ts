import type { Attachment } from '../informers';
import { fitsNewNode, matchesNodeSelectorTerms, type Node, type NodeConstraints, podFitsNode } from '../model/node';
import { topologyKey, type Volume } from '../model/volume';

/** The cluster as one pod sees it. */
export interface Surroundings {
  readonly nodes: readonly Node[];
  readonly hasRoom: (node: Node) => boolean;
  readonly attachmentOf: (disk: Volume) => Pick<Attachment, 'node' | 'detaching'> | undefined;
  /** The volumes that the pod's claims already have, in a pool or not. They must all be within reach of one node. */
  readonly held: readonly Volume[];
}

export function reachesAll(node: Node, disks: readonly Volume[]): boolean {
  return disks.every(({ topology }) => matchesNodeSelectorTerms(topology, node));
}

/** Where a pod can run, and with which disks. */
export class Reach {
  /** The nodes that suit the pod and have room for it. */
  readonly hosts: readonly Node[];
  /** Disks share a few topologies, so each is tried once. */
  private readonly byTopology = new Map<string, readonly Node[]>();

  constructor(
    private readonly constraints: NodeConstraints,
    private readonly around: Surroundings,
  ) {
    const { nodes, hasRoom, held } = around;
    this.hosts = nodes.filter((node) => hasRoom(node) && podFitsNode(node, constraints) && reachesAll(node, held));
  }

  hostsBeside(disk: Volume): readonly Node[] {
    const key = topologyKey(disk);
    const hosts = this.byTopology.get(key) ?? this.hosts.filter((node) => reachesAll(node, [disk]));
    this.byTopology.set(key, hosts);
    return hosts;
  }

  /** The host that the disk is still attached to, where the pod can have it with no detach and no attach. */
  hostHolding(disk: Volume): Node | undefined {
    const attachment = this.around.attachmentOf(disk);
    return attachment?.detaching === false ? this.hosts.find(({ name }) => name === attachment.node) : undefined;
  }

  /**
   * While a node has room, a pod is not made to wait for another. When none has, an autoscaler must add one anyway,
   * and Karpenter and cluster-autoscaler add it in the zone of the pod's bound disk.
   */
  includes(disk: Volume): boolean {
    if (this.hosts.length > 0) return this.hostsBeside(disk).length > 0;
    const topologies = [disk, ...this.around.held].map(({ topology }) => topology);
    return fitsNewNode(this.constraints, topologies);
  }

  /** Whether a node beside the disk would take the pod, if only it had room. */
  isBesideNode(disk: Volume): boolean {
    return this.around.nodes.some((node) => reachesAll(node, [disk]) && podFitsNode(node, this.constraints));
  }
}
