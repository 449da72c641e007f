// The scheduler tries a waiting pod again as soon as a volume becomes Available, often before its own cache of volumes
// says so. It then leaves the pod until a volume changes again, or for five minutes. That matters where no new disk can
// be made: with volumes that were made by hand, or on nodes whose storage is full.
import { wait, type Wait } from '../../kube/requeue';
import { keyOf } from '../../kube/resource';
import type { PoolDeps } from '../deps';
import type { Claim } from '../model/claim';
import { ownerOf } from '../state/ownership';
import { offerAgainPatch } from './patches';

/** A pod that the scheduler did not miss has taken the disk by then. */
const OFFER_AGAIN_AFTER = 2000;

/** Changes a volume once more if it stays Available beside an unschedulable pod of its pool. */
export function wakeScheduler({ runtime, informers, index, leads }: PoolDeps): void {
  const { volumes, claims, pods } = informers;
  const queue = runtime.queue('offers', reconcile, () => []);
  volumes.onChange(({ name }, { before, after }) => {
    if (before && before.phase !== 'Available' && after?.phase === 'Available') queue.addAfter(name, OFFER_AGAIN_AFTER);
  });
  const isStuck = (claim: Claim) =>
    pods.find('claim', keyOf(claim)).some((pod) => pod.unschedulableSince !== undefined);

  async function reconcile(name: string): Promise<Wait> {
    const volume = volumes.get(name);
    const pool = volume && ownerOf(informers, volume.className)?.pool;
    if (!pool || !leads(pool) || index.of(pool).disks.entry(volume)?.state !== 'idle') return wait();
    if (claims.find('unplaced', pool.className).some(isStuck))
      await volumes.patch(volume, offerAgainPatch(volume, pool, runtime.clock.now()));
    return wait();
  }
}
