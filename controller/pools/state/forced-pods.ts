import { DEFAULT_GRACE_SECONDS } from '../../../lib/duration';
import type { Clock } from '../../kube/clock';
import type { PoolInformers } from '../informers';
import type { Pod } from '../model/pod';
import type { Volume } from '../model/volume';

/** On top of a pod's grace period: for the kubelet to hear of the deletion, and to kill what has not exited. */
const KILL_MARGIN = 10_000;

const UNREACHABLE = 'node.kubernetes.io/unreachable';

type Forced = Pick<Pod, 'uid' | 'name' | 'node' | 'mounts'>;

/**
 * Remembers the pods that were deleted by force, for as long as their containers may outlive them. So it does with a
 * pod that went while we were not watching. A disk that is attached needs none of this, because its VolumeAttachment
 * stays until the kubelet has unmounted it.
 */
export class ForcedPods {
  /** By the key of each claim that they named. */
  private readonly byClaim = new Map<string, readonly Forced[]>();
  /** The volumes of whose present claim we have seen a pod go. */
  private readonly accountedFor = new Set<string>();
  private readonly listeners: ((claim: string) => void)[] = [];

  constructor(
    private readonly informers: PoolInformers,
    private readonly clock: Clock,
  ) {
    const { pods, volumes } = informers;
    pods.onChange((pod, { before, after, listed }) => {
      if (after?.exited) this.forget(pod);
      for (const { claim } of after ? [] : pod.mounts)
        for (const { name } of volumes.find('claim', claim)) this.accountedFor.add(name);
      const mayOutlive = (after ? after.forced : listed) && !before?.forced;
      if (mayOutlive && pod.grace !== undefined) this.remember(pod, pod.grace + KILL_MARGIN);
    });
    volumes.onChange((volume, { before, after }) => {
      if (!after || before?.claim?.uid !== after.claim?.uid) this.accountedFor.delete(volume.name);
      if (after?.phase === 'Released' && before?.phase !== 'Released') this.assumeForcedIfUnseen(after);
    });
  }

  /** Hears of a claim's key when a pod that named it can no longer be running. */
  onForget(listener: (claim: string) => void): void {
    this.listeners.push(listener);
  }

  naming(claim: string): Forced | undefined {
    return this.byClaim.get(claim)?.[0];
  }

  /** All that we know of such a pod is that it was gone when its volume was released. */
  private assumeForcedIfUnseen({ name, claim, spare, since }: Volume): void {
    const isSeen = this.accountedFor.has(name) || this.informers.pods.find('mount', claim?.key ?? '').length > 0;
    const left = 1000 * DEFAULT_GRACE_SECONDS + KILL_MARGIN - Math.max(0, this.clock.now() - since);
    if (!claim?.uid || spare || isSeen || left <= 0) return;
    const mounts = [{ claim: claim.key, ephemeral: undefined }];
    this.remember({ uid: claim.uid, name: `of ${claim.key}`, node: undefined, mounts }, left);
  }

  private remember(pod: Forced, delay: number): void {
    for (const { claim } of pod.mounts) this.byClaim.set(claim, [...(this.byClaim.get(claim) ?? []), pod]);
    this.forgetLater(pod, delay);
  }

  /** A kubelet that is cut off hears of the deletion only when it is back, so the time starts again. */
  private forgetLater(pod: Forced, delay: number, wasCutOff = false): void {
    this.clock.after(delay, () => {
      const isCutOff = this.informers.nodes.get(pod.node ?? '')?.taints.some(({ key }) => key === UNREACHABLE);
      if (isCutOff || wasCutOff) this.forgetLater(pod, delay, isCutOff);
      else this.forget(pod);
    });
  }

  private forget({ uid, mounts }: Forced): void {
    for (const { claim } of mounts.filter((mount) => this.byClaim.has(mount.claim))) {
      const others = this.byClaim.get(claim)?.filter((pod) => pod.uid !== uid) ?? [];
      if (others.length > 0) this.byClaim.set(claim, others);
      else this.byClaim.delete(claim);
      for (const listener of this.listeners) listener(claim);
    }
  }
}
