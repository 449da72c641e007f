import { REQUEUE, REQUEUE_AFTER, wait, type Wait } from '../kube/requeue';
import { CACHE_GATE } from '../../lib/api/labels';
import { failedWith } from '../kube/errors';
import { keyOf, PODS } from '../kube/resource';
import { type Claim, CLAIMS } from './claim';
import { type Context, type Reconciler } from './context';
import { ownerOf } from './ownership';
import { type Need, nextGateStep } from './placement';
import type { Gate, Pod } from './pod';
import type { Volume } from './volume';
import { reserving } from './volume-writes';

/** Reserves the warmest disk for each gated pod, and sees to it that no pod waits for ever because of that. */
export function placePods({ runtime, caches, census, ledger, metrics, rights, leads }: Context): Reconciler {
  const { pods, claims, volumes, nodes } = caches;
  const taken = new Set<string>();
  const isWaiting = (pod: Pod) => pod.gate !== undefined || pod.unschedulableSince !== undefined;
  const queue = runtime.queue('gates', reconcile, () => pods.all().filter(isWaiting).map(keyOf));
  const add = (found: readonly Pod[]) => {
    for (const pod of found) if (isWaiting(pod)) queue.add(keyOf(pod));
  };
  pods.onChange((pod) => add([pod]));
  claims.onChange((claim) => add(pods.find('claim', keyOf(claim))));
  ledger.onChange(({ className }, pool) => leads(pool) && add(pods.find('gated', className)));

  async function reconcile(key: string): Promise<Wait> {
    const pod = pods.get(key);
    if (!pod || pod.terminating || pod.scheduled) return wait();
    return pod.gate ? place(pod, pod.gate) : unpin(pod);
  }

  async function place(pod: Pod, gate: Gate): Promise<Wait> {
    const needs = needsOf(pod);
    const held = pod.mounts.flatMap(({ claim }) => volumeOf(claims.get(claim)) ?? []);
    // One replica places all of a pod's disks, even if they come from several pools.
    const first = needs[0]?.pool;
    const scene = { needs, held, nodes: nodes.all(), taken };
    const step = nextGateStep(gate, scene, first !== undefined && leads(first), Date.now());
    if (step.do === 'wait') return wait(step.until ?? Infinity);
    if (step.do === 'lift') {
      await lift(pod, gate);
      metrics.gatesLifted.labels(first?.name ?? '', step.outcome).inc();
      return wait();
    }
    const { volume, pool, claim } = step;
    taken.add(volume.name);
    try {
      await volumes.patch(volume, reserving(volume, pool, claim));
    } catch (error) {
      // The backoff may reach past the time at which the gate must be lifted.
      queue.addAfter(keyOf(pod), REQUEUE_AFTER);
      throw error;
    } finally {
      taken.delete(volume.name);
    }
    return REQUEUE;
  }

  async function lift(pod: Pod, { others }: Gate): Promise<void> {
    try {
      await rights.using(pod.namespace, pods.patch(pod, { spec: { schedulingGates: others } }));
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
      .find((own) => own && !own.heldBy && volumeOf(own)?.reservedFor === own.uid);
    const pool = claim && ownerOf(caches, claim.className)?.pool;
    if (!pool || !leads(pool) || pod.unschedulableSince === undefined) return wait();
    const due = pod.unschedulableSince + pool.scheduleTimeout;
    if (Date.now() < due) return wait(due);

    // A pod that has a node would never start with its claim being deleted.
    const present = await census.livePods(pod.namespace, keyOf(claim), performance.now());
    if (!present.some(({ resourceVersion }) => resourceVersion === pod.resourceVersion))
      return wait(Date.now() + REQUEUE_AFTER);
    if (!leads(pool)) return wait();
    await rights.using(pod.namespace, runtime.client.delete(CLAIMS, claim));
    const message = `No node could take this pod beside its warm disk ${claim.volumeName}, so it gives that disk up.`;
    runtime.events.record(PODS, pod, { type: 'Warning', reason: 'DiskGivenUp', message });
    return wait();
  }

  function needsOf(pod: Pod): Need[] {
    return pod.mounts.flatMap(({ claim: key, ephemeral = '' }) => {
      const pool = ownerOf(caches, ephemeral)?.pool;
      if (!pool?.warmestFirst || pool.deleted || !pool.namespaces.includes(pod.namespace)) return [];
      const claim = ownClaim(pod, key);
      return { pool, inventory: ledger.accountOf(pool).inventory, claim, volume: volumeOf(claim) };
    });
  }

  /** A pod that replaces one of its name finds the old claim still there at first. */
  function ownClaim(pod: Pod, key: string): Claim | undefined {
    const claim = claims.get(key);
    return claim?.origin?.kind === 'Pod' && claim.origin.uid === pod.uid ? claim : undefined;
  }

  function volumeOf(claim: Claim | undefined): Volume | undefined {
    return claim && volumes.find('claim', keyOf(claim)).find((volume) => volume.claim?.uid === claim.uid);
  }

  return { revisit: () => add(pods.all()) };
}
