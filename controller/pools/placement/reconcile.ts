import { REQUEUE, REQUEUE_AFTER, wait, type Wait } from '../../kube/requeue';
import { CACHE_GATE } from '../../../lib/api/labels';
import { failedWith } from '../../kube/errors';
import { keyOf, PODS, TIMESTAMP_STEP } from '../../kube/resource';
import type { PoolDeps, PoolReconciler } from '../deps';
import { ownClaim, volumeOf } from '../informers';
import { ownerOf } from '../state/ownership';
import { type ClaimRequest, decideGate } from './decide';
import type { Gate, Pod } from '../model/pod';
import { leaseOf, type Pool } from '../model/pool';
import type { Volume } from '../model/volume';
import type { Surroundings } from './reach';
import { finishDeleting } from './stopped-pod';

interface GatedPod {
  /** When we first saw it. */
  readonly seen: number;
  /** Since when it has waited for a disk. */
  waitingSince?: number;
  growsPool?: boolean;
}

/** Reserves the warmest disk for each gated pod, and sees to it that no pod waits for ever because of that. */
export function placementReconciler(deps: PoolDeps): PoolReconciler {
  const { runtime, informers, index, reservations, room, starts, metrics, access, leads } = deps;
  const { clock } = runtime;
  const { pods, claims, volumes } = informers;
  /** By uid. */
  const gated = new Map<string, GatedPod>();
  const allGated = () => pods.all().filter(({ gate }) => gate);
  const queue = runtime.queue('gates', reconcile, () => allGated().map(keyOf));
  const add = (found: readonly Pod[]) => {
    for (const pod of found) if (pod.gate) queue.add(keyOf(pod));
  };
  const podsOn = ({ claim }: Volume) => pods.find('mount', claim?.key ?? '');
  const wakeWaiters = () => reservations.firstWaiters.forEach((key) => queue.add(key));
  const wakeWaiterFor = (volume: Volume) => {
    const waiter = reservations.waiterFor(volume);
    if (waiter) queue.add(waiter);
    return waiter;
  };
  pods.onChange((pod, { before, after }) => {
    if (!after?.gate) gated.delete(pod.uid);
    else if (!gated.has(pod.uid)) gated.set(pod.uid, { seen: clock.now() });
    if (before?.gate ?? after?.gate) queue.add(keyOf(pod));
    for (const { claim } of after?.stopped ? pod.mounts : []) volumes.find('claim', claim).forEach(wakeWaiterFor);
  });
  claims.onChange((claim) => add(pods.find('claim', keyOf(claim))));
  index.onChange((volume, pool) => {
    const waiter = wakeWaiterFor(volume);
    if (!leads(pool)) return;
    add(pods.find('claim', volume.claim?.key ?? ''));
    if (!waiter && index.of(pool).disks.entry(volume)?.state === 'idle') wakeWaiters();
  });

  async function reconcile(key: string): Promise<Wait> {
    const pod = pods.get(key);
    const waited = reservations.stopWaiting(key);
    try {
      return pod?.gate && !pod.terminating ? await place(pod, pod.gate) : wait();
    } finally {
      // There may be more idle disks than the one that this pod took.
      if (waited && !reservations.isWaiting(key)) wakeWaiters();
    }
  }

  async function place(pod: Pod, gate: Gate): Promise<Wait> {
    const requests = requestsOf(pod);
    // One replica places all of a pod's disks, even if they come from several pools.
    const first = requests[0]?.pool;
    const now = clock.now();
    const local = gated.get(pod.uid) ?? { seen: now };
    const input = {
      ...surroundingsOf(deps, pod),
      requests,
      isTaken: (disk: Volume) => reservations.isTaken(disk),
      podsOn,
      waited: local.waitingSince !== undefined,
      growsPool: local.growsPool === true,
      leaderSeen: !first || leads(first) ? undefined : now - runtime.leases.silence(leaseOf(first.name)),
    };
    const decision = decideGate(pod, input, now);
    if (decision.action !== 'wait' && gate.others.length === 0) room.assume(pod, decision.host?.name);
    switch (decision.action) {
      case 'wait':
        return decision;
      case 'await-disks': {
        if (!decision.byChoice && !input.waited) {
          if (first && index.of(first).waits.takeDisk(first, now)) {
            local.growsPool = true;
            return REQUEUE;
          }
          local.waitingSince = now;
        }
        const kind = JSON.stringify([requests.map(({ pool, claim }) => [pool.name, claim?.wants]), pod.constraints]);
        reservations.await(keyOf(pod), { disks: decision.disks, kind });
        // A pod that gets its disk still mounted need not wait up to 10 seconds for the kubelet's next report of its volumes.
        await finishDeleting(deps, decision.disks.flatMap(podsOn));
        return wait(decision.until);
      }
      case 'reserve': {
        const { volume, pool, claim } = decision;
        await reservations.reserve(volume, pool, claim).catch((error: unknown) => {
          // The backoff may reach past the time at which the gate must be lifted.
          queue.addAfter(keyOf(pod), REQUEUE_AFTER);
          throw error;
        });
        const { disks, waits } = index.of(pool);
        // A single runner keeps to a single disk, on which each job finds what the one before it left.
        if (disks.busy > 1)
          waits.charge(now - (local.waitingSince ?? now), input.attachmentOf(volume) !== undefined, now);
        local.waitingSince &&= now;
        return REQUEUE;
      }
      case 'lift': {
        // We saw the pod later than the second of its creation only if we were not running then.
        const gateSeconds = Math.max(0, now - Math.min(local.seen, pod.created + TIMESTAMP_STEP)) / 1000;
        starts.note(pod, { reason: decision.cold, gateSeconds });
        await lift(pod, gate, decision.steer ? decision.host?.name : undefined);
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

  async function lift(pod: Pod, gate: Gate, node: string | undefined): Promise<void> {
    try {
      const spec = { schedulingGates: gate.others, affinity: node && preferring(node, gate) };
      await access.using(pod.namespace, pods.patch(pod, { spec }));
    } catch (error) {
      const message = `The controller may not lift the gate ${CACHE_GATE} in namespace ${pod.namespace}, so this pod cannot start. Name the namespace in a pool and bind the pool ClusterRole there, or remove the gate.`;
      if (failedWith(error, 403))
        runtime.events.record(PODS, pod, { type: 'Warning', reason: 'RightsMissing', message });
      throw error;
    }
  }

  function requestsOf(pod: Pod): ClaimRequest[] {
    return pod.mounts.flatMap(({ claim: key, ephemeral = '' }) => {
      const pool = ownerOf(informers, ephemeral)?.pool;
      if (!pool?.warmestFirst || pool.deleted || !pool.namespaces.includes(pod.namespace)) return [];
      const claim = ownClaim(informers, pod, key);
      return { pool, state: index.of(pool), claim, volume: volumeOf(informers, claim) };
    });
  }

  return { revisit: () => add(allGated()) };
}

export function surroundingsOf({ informers, room }: PoolDeps, pod: Pod): Surroundings {
  return {
    nodes: informers.nodes.all(),
    hasRoom: (node) => room.fits(pod, node),
    attachmentOf: ({ name }) => informers.attachments.find('volume', name)[0],
    held: pod.mounts.flatMap(({ claim }) => volumeOf(informers, informers.claims.get(claim)) ?? []),
  };
}

/** Only a preference, since the node may fill up. Karpenter skips matchFields, and would take a label for a requirement. */
function preferring(node: string, { preferred }: Gate) {
  const term = { weight: 100, preference: { matchFields: [{ key: 'metadata.name', operator: 'In', values: [node] }] } };
  return { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [...preferred, term] } };
}
