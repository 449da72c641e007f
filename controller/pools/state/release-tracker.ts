import type { Clock } from '../../kube/clock';
import { keyOf } from '../../kube/resource';
import type { PoolInformers } from '../informers';
import type { Claim } from '../model/claim';
import type { Pod } from '../model/pod';
import { isForOneNode, type Volume } from '../model/volume';
import { ForcedPods } from './forced-pods';

/** What we saw happen while one claim held a volume. */
interface Binding {
  /** The claim, once we have seen it go. */
  readonly claim?: Claim;
  /** The uid of the last pod with an ephemeral volume of the claim's name that we saw end. */
  readonly endedPod?: string;
  /** That pod, if all its containers exited and no other pod named the claim. */
  readonly exited?: Pod;
}

/** What is known to be over. That something is missing from a cache proves nothing: its watch may be behind. */
export interface ReleaseEvidence {
  readonly claimGone: boolean;
  readonly podsGone: boolean;
  /** The only pod that had the disk, if the kubelet has reported the exit of all its containers. */
  readonly exited: Pod | undefined;
  readonly neverAttaches: boolean;
}

/**
 * Records the ends of pods and claims that the informers saw, which spares the usual reuse any read.
 * All of it may be forgotten at any time: what it has not seen is asked of the API server.
 */
export class ReleaseTracker {
  readonly forced;
  private readonly bindings = new Map<string, Binding>();
  /** The ephemeral claims that no pod but their own has named, with `pods.listings` from before that pod had a node. */
  private readonly unshared = new Map<string, number>();

  constructor(
    private readonly informers: PoolInformers,
    clock: Clock,
  ) {
    const { volumes, claims, pods } = informers;
    this.forced = new ForcedPods(informers, clock);
    volumes.onChange(({ name }, { before, after }) => {
      if (before?.claim?.uid !== after?.claim?.uid) this.bindings.delete(name);
    });
    claims.onChange((claim, { after }) => {
      if (after) return;
      const held = volumes.find('claim', keyOf(claim));
      for (const volume of held) if (volume.claim?.uid === claim.uid) this.note(volume, { claim });
    });
    pods.onChange((pod, { before, after }) => {
      for (const { claim, ephemeral } of pod.mounts) {
        const held = volumes.find('claim', claim);
        if (ephemeral === undefined) {
          this.unshared.delete(claim);
          for (const volume of held) this.note(volume, { exited: undefined });
          continue;
        }
        if (!before && !pod.node && pods.find('mount', claim).length === 1) this.unshared.set(claim, pods.listings);
        const exited = pod.exited && this.unshared.get(claim) === pods.listings ? pod : undefined;
        if (!after || after.ended) for (const volume of held) this.note(volume, { endedPod: pod.uid, exited });
        if (!after) this.unshared.delete(claim);
      }
    });
  }

  evidenceFor(volume: Volume): ReleaseEvidence {
    const { claim, endedPod, exited } = this.bindings.get(volume.name) ?? {};
    // An ephemeral claim serves one pod on one node. Any other may have had more pods than we saw.
    const podsGone = claim?.origin?.kind === 'Pod' && claim.origin.uid === endedPod;
    return {
      claimGone: Boolean(claim),
      podsGone,
      exited: podsGone && isForOneNode(volume) ? exited : undefined,
      neverAttaches: volume.mountedDirectly || this.informers.drivers.get(volume.driver ?? '')?.attaches === false,
    };
  }

  /** Whether a live pod that names a volume's claim may have the disk, or has only come to use the same name. */
  mayUse(pod: Pod, volume: Volume): boolean {
    const mounts = pod.mounts.filter(({ claim }) => claim === volume.claim?.key);
    const successor = this.informers.claims.get(volume.claim?.key ?? '');
    if (successor && successor.uid !== volume.claim?.uid) {
      // A pod mounts the claim that has the name when it gets its node. A claim that is made again under a pod that
      // has a node is younger than that, and is not bound.
      const { scheduledAt } = pod;
      if (scheduledAt === undefined || (successor.bound && successor.created <= scheduledAt)) return false;
    }
    if (mounts.some(({ ephemeral }) => ephemeral === undefined)) return true;
    const origin = this.bindings.get(volume.name)?.claim?.origin;
    const retried = origin?.kind === 'Pod' && origin.uid !== pod.uid;
    return mounts.length > 0 && !retried;
  }

  sawPodEnd(volume: Volume): boolean {
    return this.bindings.get(volume.name)?.endedPod !== undefined;
  }

  private note(volume: Volume, seen: Binding): void {
    if (volume.claim?.uid) this.bindings.set(volume.name, { ...this.bindings.get(volume.name), ...seen });
  }
}
