import { type PoolInformers, volumeOf } from '../informers';
import type { Pod } from '../model/pod';
import { isForOneNode, type Volume } from '../model/volume';

/**
 * The pod whose object is all that keeps a disk from the next job: it is being deleted, and its containers have exited.
 * The kubelet needs two more seconds to remove it, and unmounts the disk meanwhile. A pod that gets the disk before
 * then finds it mounted, and need not wait up to 10 seconds for the kubelet's next report of its volumes.
 *
 * The old node may still have the pod's volumes mounted, so each must have an attachment that keeps it from any other.
 */
export function stoppedPodOn(informers: PoolInformers, disk: Volume): Pod | undefined {
  const { pods, claims, attachments } = informers;
  const isFenced = (volume: Volume | undefined) =>
    volume !== undefined && isForOneNode(volume) && attachments.find('volume', volume.name).length > 0;
  return pods
    .find('mount', disk.claim?.key ?? '')
    .find((pod) => pod.stopped && pod.mounts.every(({ claim }) => isFenced(volumeOf(informers, claims.get(claim)))));
}
