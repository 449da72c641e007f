import { REQUEUE_AFTER, wait, type Wait } from '../../kube/requeue';
import { keyOf, PODS } from '../../kube/resource';
import type { PoolDeps, PoolReconciler } from '../deps';
import { ownClaim, volumeOf } from '../informers';
import { type Claim, CLAIMS } from '../model/claim';
import type { Pod } from '../model/pod';
import type { Pool } from '../model/pool';
import { topologyKey, type Volume } from '../model/volume';
import { FULL_FOR } from '../placement/decide';
import { surroundingsOf } from '../placement/reconcile';
import { ownerOf } from '../state/ownership';
import { decideGiveUp, type Room, roomFor } from './decide';

/** Sees to it that no pod waits long for a node because of the disk that we reserved for it. */
export function giveUpReconciler(deps: PoolDeps): PoolReconciler {
  const { runtime, informers, live, index, jobs, room, starts, access, leads } = deps;
  const { clock } = runtime;
  const { pods, claims } = informers;
  /** By the uid of the pod: where we last saw room for it, and since when. */
  const seen = new Map<string, { readonly room: Room['is']; readonly roomSince: number }>();
  const isUnschedulable = (pod: Pod) => pod.unschedulableSince !== undefined && pod.mounts.length > 0;
  const queue = runtime.queue('unschedulable', reconcile, () => pods.all().filter(isUnschedulable).map(keyOf));
  const add = (found: readonly Pod[]) => {
    for (const pod of found) if (isUnschedulable(pod)) queue.add(keyOf(pod));
  };
  pods.onChange((pod, { after }) => (after && isUnschedulable(pod) ? add([pod]) : seen.delete(pod.uid)));
  claims.onChange((claim) => add(pods.find('claim', keyOf(claim))));
  index.onChange((volume) => add(pods.find('claim', volume.claim?.key ?? '')));

  async function reconcile(key: string): Promise<Wait> {
    const pod = pods.get(key);
    if (pod?.unschedulableSince === undefined || pod.terminating || pod.node) return wait();
    room.assume(pod, undefined);
    const claim = pod.mounts.map((mount) => ownClaim(informers, pod, mount.claim)).find(isOurChoice);
    const volume = volumeOf(informers, claim);
    const pool = claim && ownerOf(informers, claim.className)?.pool;
    if (!volume || !pool || !leads(pool)) return wait();

    const now = clock.now();
    const found = roomFor(pod.constraints ?? {}, surroundingsOf(deps, pod), pool, now);
    const last = seen.get(pod.uid);
    const present = last?.room === found.is ? last : { room: found.is, roomSince: now };
    seen.set(pod.uid, present);
    // Room for one pod must not make them all give up their disks.
    if (found.is === 'elsewhere') room.assume(pod, found.node.name);
    const decision = decideGiveUp(pool, { ...present, since: Math.max(pod.unschedulableSince, volume.since) }, now);
    return decision.action === 'wait' ? decision : giveUp(pod, claim, volume, pool);
  }

  /**
   * A disk that was reserved for the node that the scheduler chose is not what holds the pod back. The scheduler
   * leaves Unschedulable on the pod until that claim is bound.
   */
  function isOurChoice(claim: Claim | undefined): boolean {
    return (
      claim !== undefined && !claim.heldBy && !claim.hadNode && volumeOf(informers, claim)?.reservedFor === claim.uid
    );
  }

  /**
   * A bound claim cannot be unbound. But Kubernetes makes a pod's ephemeral claim again when it is deleted, and the
   * scheduler is then free to choose another disk.
   */
  async function giveUp(pod: Pod, claim: Claim, volume: Volume, pool: Pool): Promise<Wait> {
    // A pod that has a node would never start with its claim being deleted.
    const present = await live.livePods(pod.namespace, keyOf(claim), clock.monotonic());
    if (!present.some(({ resourceVersion }) => resourceVersion === pod.resourceVersion))
      return wait(clock.now() + REQUEUE_AFTER);
    if (!leads(pool)) return wait();
    await access.using(pod.namespace, runtime.client.delete(CLAIMS, claim));
    starts.note(pod, { reason: 'NodeFull' });
    jobs.noteGivenUp(volume);
    index.of(pool).fullUntil.set(topologyKey(volume), clock.now() + FULL_FOR);
    const message = `No node could take this pod beside its warm disk ${volume.name}, so it gives that disk up.`;
    runtime.events.record(PODS, pod, { type: 'Warning', reason: 'DiskGivenUp', message });
    return wait();
  }

  return { revisit: () => add(pods.all()) };
}
