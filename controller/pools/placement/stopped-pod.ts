// A pod that is being deleted, and whose containers have exited, is all that keeps its disk from the next job. The
// kubelet needs two more seconds to remove it, and unmounts the disk meanwhile.
import { wait, type Wait } from '../../kube/requeue';
import { PODS } from '../../kube/resource';
import type { PoolDeps } from '../deps';
import { volumeOf } from '../informers';
import type { Pod } from '../model/pod';
import type { Pool } from '../model/pool';
import { isForOneNode } from '../model/volume';

/**
 * Removes those of these pods that have stopped. If that fails, the kubelet does the same a little later.
 *
 * The old node may still have a pod's volumes mounted, so each must have an attachment that keeps it from any other.
 */
export async function finishDeleting({ runtime, informers, access }: PoolDeps, pods: readonly Pod[]): Promise<void> {
  const isFenced = (claim: string) => {
    const volume = volumeOf(informers, informers.claims.get(claim));
    return volume !== undefined && isForOneNode(volume) && informers.attachments.find('volume', volume.name).length > 0;
  };
  const stopped = pods.filter((pod) => pod.stopped && pod.mounts.every(({ claim }) => isFenced(claim)));
  await Promise.allSettled(stopped.map((pod) => access.using(pod.namespace, runtime.client.delete(PODS, pod, 0))));
}

/**
 * Without a gate no pod waits for a disk. One that comes in those two seconds, and finds none idle, gets a blank one.
 * Any number of jobs may end at once, so only a pool with an idle disk for each busy one can leave it to the kubelet.
 */
export function keepDisksIdle(deps: PoolDeps): void {
  const { runtime, informers, index, leads } = deps;
  const mayRunOut = (pool: Pool) => {
    const { disks } = index.of(pool);
    return leads(pool) && !pool.warmestFirst && pool.afterJob !== 'Discard' && disks.idle.length < disks.busy;
  };
  async function reconcile(name: string): Promise<Wait> {
    const pool = informers.pools.get(name);
    if (!pool || !mayRunOut(pool)) return wait();
    const stopped = informers.pods.find('stoppedOn', pool.className);
    await finishDeleting(
      deps,
      stopped.filter(({ namespace }) => pool.namespaces.includes(namespace)),
    );
    return wait();
  }
  const queue = runtime.queue('stopped-pods', reconcile, () => []);
  index.onChange((_, pool) => mayRunOut(pool) && queue.add(pool.name));
}
