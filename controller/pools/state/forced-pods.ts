import type { Clock } from '../../kube/clock';
import type { PoolInformers } from '../informers';
import type { Pod } from '../model/pod';

/** On top of a pod's grace period: for the kubelet to hear of the deletion, and to kill what has not exited. */
const KILL_MARGIN = 10_000;

const UNREACHABLE = 'node.kubernetes.io/unreachable';

/**
 * Remembers the pods that were deleted by force, for as long as their containers may outlive them. A disk that is
 * attached needs none of this, because its VolumeAttachment stays until the kubelet has unmounted it.
 */
export class ForcedPods {
  /** By the key of each claim that they named. */
  private readonly byClaim = new Map<string, readonly Pod[]>();
  private readonly listeners: ((claim: string) => void)[] = [];

  constructor(
    private readonly informers: PoolInformers,
    private readonly clock: Clock,
  ) {
    informers.pods.onChange((pod, { before, after }) => {
      if (after?.exited) this.forget(pod);
      if (after?.forcedGrace === undefined || before?.forcedGrace !== undefined) return;
      for (const { claim } of pod.mounts) this.byClaim.set(claim, [...(this.byClaim.get(claim) ?? []), pod]);
      this.forgetLater(pod, after.forcedGrace + KILL_MARGIN);
    });
  }

  /** Hears of a claim's key when a pod that named it can no longer be running. */
  onForget(listener: (claim: string) => void): void {
    this.listeners.push(listener);
  }

  naming(claim: string): Pod | undefined {
    return this.byClaim.get(claim)?.[0];
  }

  /** A kubelet that is cut off hears of the deletion only when it is back, so the time starts again. */
  private forgetLater(pod: Pod, delay: number, wasCutOff = false): void {
    this.clock.after(delay, () => {
      const isCutOff = this.informers.nodes.get(pod.node ?? '')?.taints.some(({ key }) => key === UNREACHABLE);
      if (isCutOff || wasCutOff) this.forgetLater(pod, delay, isCutOff);
      else this.forget(pod);
    });
  }

  private forget({ uid, mounts }: Pod): void {
    for (const { claim } of mounts.filter((mount) => this.byClaim.has(mount.claim))) {
      const others = this.byClaim.get(claim)?.filter((pod) => pod.uid !== uid) ?? [];
      if (others.length > 0) this.byClaim.set(claim, others);
      else this.byClaim.delete(claim);
      for (const listener of this.listeners) listener(claim);
    }
  }
}
