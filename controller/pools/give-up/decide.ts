// When a pod that cannot be scheduled beside its reserved disk gives the disk up.
import { wait, type Wait } from '../../kube/requeue';
import { type Node, type NodeConstraints, podFitsNode } from '../model/node';
import type { Pool } from '../model/pool';
import { reachesAll, type Surroundings } from '../placement/reach';

/** Room must last this long to count. The scheduler tries a pod again within 10 s, and new nodes come some seconds apart. */
const ROOM_SETTLES = 20_000;

/** Every pod in the cluster changes the room on nodes, so it is looked at this often and not at each change. */
const ROOM_INTERVAL = 2500;

/** Where there is room for a pod: beside its disks, only elsewhere, or nowhere. */
export type Room = { readonly is: 'beside' | 'nowhere' } | { readonly is: 'elsewhere'; readonly node: Node };

/** A node that has just joined counts as beside the disk in spite of its taints, which it has until it is ready. */
export function roomFor(constraints: NodeConstraints, around: Surroundings, pool: Pool, now: number): Room {
  const roomy = around.nodes.filter(around.hasRoom);
  const onceReady = (node: Node) => (now < node.created + pool.scheduleTimeout ? { ...node, taints: [] } : node);
  if (roomy.some((node) => reachesAll(node, around.held) && podFitsNode(onceReady(node), constraints)))
    return { is: 'beside' };
  const node = roomy.find((each) => podFitsNode(each, constraints));
  return node ? { is: 'elsewhere', node } : { is: 'nowhere' };
}

export interface GiveUpInput {
  /** Since when the pod has been unschedulable with this disk. */
  readonly since: number;
  readonly room: Room['is'];
  readonly roomSince: number;
}

export type GiveUpDecision = Wait | { readonly action: 'give-up' };

/**
 * Room elsewhere ends the wait soon. Otherwise scheduleTimeout does: the disk's zone may never get a node, or
 * something other than room keeps the pod off the nodes there.
 */
export function decideGiveUp(pool: Pool, { since, room, roomSince }: GiveUpInput, now: number): GiveUpDecision {
  const timeout = since + pool.scheduleTimeout;
  const settled = roomSince + Math.min(ROOM_SETTLES, pool.scheduleTimeout);
  const due = { elsewhere: Math.min(timeout, settled), beside: Math.max(timeout, settled), nowhere: timeout }[room];
  return now >= due ? { action: 'give-up' } : wait(due, now + ROOM_INTERVAL);
}
