import { keyOf } from '../../kube/resource';
import type { PoolInformers } from '../informers';
import type { Claim } from '../model/claim';
import type { Pod } from '../model/pod';
import type { Volume } from '../model/volume';

/** What we saw happen while one claim held a volume. */
interface Binding {
  readonly boundAt?: number;
  /** The claim, once we have seen it go. */
  readonly claim?: Claim;
  /** The uid of the last pod with an ephemeral volume of the claim's name that we saw end. */
  readonly endedPod?: string;
  /** When the last attachment that we saw go was made. */
  readonly attachedAt?: number;
}

/** What is known to be over. That something is missing from a cache proves nothing: its watch may be behind. */
export interface ReleaseEvidence {
  readonly claimGone: boolean;
  readonly podsGone: boolean;
  readonly detached: boolean;
}

/**
 * Records the pod, claim and VolumeAttachment deletions that the informers saw, which spares the usual reuse any read.
 * All of it may be forgotten at any time: what it has not seen is asked of the API server.
 */
export class ReleaseTracker {
  private readonly bindings = new Map<string, Binding>();

  constructor(private readonly informers: PoolInformers) {
    const { volumes, claims, pods, attachments } = informers;
    volumes.onChange(({ name }, { before, after }) => {
      if (before?.claim?.uid !== after?.claim?.uid) this.bindings.delete(name);
      else if (before?.phase === 'Bound' && after?.phase === 'Released') this.note(after, { boundAt: before.since });
    });
    claims.onChange((claim, { after }) => {
      if (after) return;
      const held = volumes.find('claim', keyOf(claim));
      for (const volume of held) if (volume.claim?.uid === claim.uid) this.note(volume, { claim });
    });
    pods.onChange(({ uid, mounts }, { after }) => {
      if (after && !after.ended) return;
      for (const { claim } of mounts.filter(({ ephemeral }) => ephemeral !== undefined)) {
        for (const volume of volumes.find('claim', claim)) this.note(volume, { endedPod: uid });
      }
    });
    attachments.onChange(({ volume, created }, { after }) => {
      if (!after) this.note(volumes.get(volume), { attachedAt: created });
    });
  }

  evidenceFor(volume: Volume): ReleaseEvidence {
    const { claim, endedPod, attachedAt = -Infinity, boundAt = Infinity } = this.bindings.get(volume.name) ?? {};
    // An ephemeral claim serves one pod on one node. Any other may have had more pods and attachments than we saw.
    const podsGone = claim?.origin?.kind === 'Pod' && claim.origin.uid === endedPod;
    const neverAttaches = volume.mountedDirectly || Boolean(this.informers.directDrivers.get(volume.driver ?? ''));
    // A late watch can also tell of the attachment of an earlier job.
    return { claimGone: Boolean(claim), podsGone, detached: neverAttaches || (podsGone && attachedAt >= boundAt) };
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

  private note(volume: Volume | undefined, seen: Binding): void {
    if (volume?.claim?.uid) this.bindings.set(volume.name, { ...this.bindings.get(volume.name), ...seen });
  }
}
