import type { PoolInformers } from '../informers';
import type { Node } from '../model/node';
import type { Pod } from '../model/pod';
import { minus, plus, type Resources } from '../model/resources';

/**
 * Which nodes have room for a pod, by the requests of the pods on them. It is a forecast: a pod that is ending has
 * already left, and one that we expect on a node is already there. The scheduler has the last word.
 */
export class NodeRoom {
  private readonly requested = new Map<string, Resources>();
  /** By the uid of the pod. */
  private readonly counted = new Map<string, { readonly node: string; readonly requests: Resources }>();

  constructor(pods: PoolInformers['pods']) {
    pods.onChange((pod, { before, after }) => {
      const refused = before?.unschedulableSince === undefined && pod.unschedulableSince !== undefined;
      if (!after || refused || pod.terminating || pod.ended || pod.progress.runnerExited) this.assume(pod, undefined);
      else if (pod.node) this.assume(pod, pod.node);
    });
  }

  /** Counts a pod on this node, and on no other. */
  assume({ uid, requests }: Pod, node: string | undefined): void {
    const last = this.counted.get(uid);
    if (last) this.change(last.node, minus, last.requests);
    this.counted.delete(uid);
    if (!node || !requests) return;
    this.counted.set(uid, { node, requests });
    this.change(node, plus, requests);
  }

  fits({ uid, requests = {} }: Pod, { name, allocatable }: Node): boolean {
    const requested = this.requested.get(name) ?? {};
    const isCounted = this.counted.get(uid)?.node === name;
    return Object.entries(requests).every(
      ([resource, amount]) => (requested[resource] ?? 0) + (isCounted ? 0 : amount) <= (allocatable[resource] ?? 0),
    );
  }

  private change(node: string, by: typeof plus, requests: Resources): void {
    const total = by(this.requested.get(node) ?? {}, requests);
    if (Object.values(total).some(Boolean)) this.requested.set(node, total);
    else this.requested.delete(node);
  }
}
