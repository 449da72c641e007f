import { REQUEUE, REQUEUE_AFTER, wait, type Wait } from '../../kube/requeue';
import { CACHE_GATE } from '../../../lib/api/labels';
import { failedWith } from '../../kube/errors';
import { keyOf, PODS, TIMESTAMP_STEP } from '../../kube/resource';
import { type Claim, CLAIMS } from '../model/claim';
import type { PoolDeps, PoolReconciler } from '../deps';
import { volumeOf } from '../informers';
import { ownerOf } from '../state/ownership';
import { type ClaimRequest, decideGate } from './decide';
import type { Gate, Pod } from '../model/pod';
import { leaseOf, type Pool } from '../model/pool';
import { topologyKey, type Volume } from '../model/volume';

/** After a pod has given a disk up, no disk is reserved in that place for this long, or until a job there ends. */
const FULL_FOR = 10 * 60_000;

/** Reserves the warmest disk for each gated pod, and sees to it that no pod waits for ever because of that. */
export function placementReconciler(deps: PoolDeps): PoolReconciler {
  const { runtime, informers, live, index, jobs, reservations, starts, metrics, access, leads } = deps;
  const { clock } = runtime;
  const { pods, claims, nodes } = informers;
  /** By uid: when we first saw each gated pod, and whether it has waited for a disk. */
  const gated = new Map<string, { readonly seen: number; waited?: boolean }>();
  const isWaiting = (pod: Pod) => pod.gate !== undefined || pod.unschedulableSince !== undefined;
  const queue = runtime.queue('gates', reconcile, () => pods.all().filter(isWaiting).map(keyOf));
  const add = (found: readonly Pod[]) => {
    for (const pod of found) if (isWaiting(pod)) queue.add(keyOf(pod));
  };
  pods.onChange((pod, { after }) => {
    if (!after?.gate) gated.delete(pod.uid);
    else if (!gated.has(pod.uid)) gated.set(pod.uid, { seen: clock.now() });
    add([pod]);
  });
  claims.onChange((claim) => add(pods.find('claim', keyOf(claim))));
  index.onChange((volume, pool) => {
    if (!leads(pool)) return;
    add(pods.find('claim', volume.claim?.key ?? ''));
    for (const key of reservations.waiters) queue.add(key);
  });

  async function reconcile(key: string): Promise<Wait> {
    const pod = pods.get(key);
    reservations.await(key, []);
    if (!pod || pod.terminating || pod.scheduledAt !== undefined) return wait();
    return pod.gate ? place(pod, pod.gate) : unpin(pod);
  }

  async function place(pod: Pod, gate: Gate): Promise<Wait> {
    const requests = requestsOf(pod);
    const held = pod.mounts.flatMap(({ claim }) => volumeOf(informers, claims.get(claim)) ?? []);
    // One replica places all of a pod's disks, even if they come from several pools.
    const first = requests[0]?.pool;
    const now = clock.now();
    const local = gated.get(pod.uid) ?? { seen: now };
    const input = {
      requests,
      held,
      nodes: nodes.all(),
      isTaken: (disk: Volume) => reservations.isTaken(disk),
      waited: local.waited === true,
      leaderSeen: !first || leads(first) ? undefined : now - runtime.leases.silence(leaseOf(first.name)),
    };
    const decision = decideGate(pod, gate, input, now);
    switch (decision.action) {
      case 'wait':
        return decision;
      case 'await-disks':
        local.waited = true;
        reservations.await(keyOf(pod), decision.disks);
        return wait(decision.until);
      case 'reserve':
        await reservations.reserve(decision.volume, decision.pool, decision.claim).catch((error: unknown) => {
          // The backoff may reach past the time at which the gate must be lifted.
          queue.addAfter(keyOf(pod), REQUEUE_AFTER);
          throw error;
        });
        return REQUEUE;
      case 'lift': {
        // We saw the pod later than the second of its creation only if we were not running then.
        const gateSeconds = Math.max(0, now - Math.min(local.seen, pod.created + TIMESTAMP_STEP)) / 1000;
        starts.note(pod, { reason: decision.cold, gateSeconds });
        await lift(pod, gate);
        metrics.gatesLifted.labels(first?.name ?? '', decision.outcome).inc();
        if (first) countWait(first, gateSeconds);
        return wait();
      }
    }
  }

  function countWait(pool: Pool, seconds: number): void {
    index.of(pool).add('gatedPods');
    index.of(pool).add('gateWaitSeconds', seconds);
    metrics.gateWaitSeconds.labels(pool.name).observe(seconds);
  }

  async function lift(pod: Pod, { others }: Gate): Promise<void> {
    try {
      await access.using(pod.namespace, pods.patch(pod, { spec: { schedulingGates: others } }));
    } catch (error) {
      const message = `The controller may not lift the gate ${CACHE_GATE} in namespace ${pod.namespace}, so this pod cannot start. Name the namespace in a pool and bind the pool ClusterRole there, or remove the gate.`;
      if (failedWith(error, 403))
        runtime.events.record(PODS, pod, { type: 'Warning', reason: 'RightsMissing', message });
      throw error;
    }
  }

  /**
   * A bound claim cannot be unbound. But Kubernetes makes a pod's ephemeral claim again when it is deleted, and the
   * scheduler is then free to choose another disk.
   */
  async function unpin(pod: Pod): Promise<Wait> {
    const claim = pod.mounts
      .map((mount) => ownClaim(pod, mount.claim))
      .find((own) => own && !own.heldBy && volumeOf(informers, own)?.reservedFor === own.uid);
    const pool = claim && ownerOf(informers, claim.className)?.pool;
    if (!pool || !leads(pool) || pod.unschedulableSince === undefined) return wait();
    const due = pod.unschedulableSince + pool.scheduleTimeout;
    if (clock.now() < due) return wait(due);

    // A pod that has a node would never start with its claim being deleted.
    const present = await live.livePods(pod.namespace, keyOf(claim), clock.monotonic());
    if (!present.some(({ resourceVersion }) => resourceVersion === pod.resourceVersion))
      return wait(clock.now() + REQUEUE_AFTER);
    if (!leads(pool)) return wait();
    const volume = volumeOf(informers, claim);
    await access.using(pod.namespace, runtime.client.delete(CLAIMS, claim));
    starts.note(pod, { reason: 'NodeFull' });
    if (volume) {
      jobs.noteGivenUp(volume);
      index.of(pool).fullUntil.set(topologyKey(volume), clock.now() + FULL_FOR);
    }
    const message = `No node could take this pod beside its warm disk ${claim.volumeName}, so it gives that disk up.`;
    runtime.events.record(PODS, pod, { type: 'Warning', reason: 'DiskGivenUp', message });
    return wait();
  }

  function requestsOf(pod: Pod): ClaimRequest[] {
    return pod.mounts.flatMap(({ claim: key, ephemeral = '' }) => {
      const pool = ownerOf(informers, ephemeral)?.pool;
      if (!pool?.warmestFirst || pool.deleted || !pool.namespaces.includes(pod.namespace)) return [];
      const claim = ownClaim(pod, key);
      return { pool, state: index.of(pool), claim, volume: volumeOf(informers, claim) };
    });
  }

  /** A pod that replaces one of its name finds the old claim still there at first. */
  function ownClaim(pod: Pod, key: string): Claim | undefined {
    const claim = claims.get(key);
    return claim?.origin?.kind === 'Pod' && claim.origin.uid === pod.uid ? claim : undefined;
  }

  return { revisit: () => add(pods.all()) };
}
