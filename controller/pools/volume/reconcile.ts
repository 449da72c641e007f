import { REQUEUE_AFTER, wait, type Wait } from '../../kube/requeue';
import { type PoolDeps, type PoolReconciler } from '../deps';
import { ownerOf } from '../state/ownership';
import { type Pool, POOLS } from '../model/pool';
import { pinnedNodeOf } from '../model/node';
import { type Retirement, RETIREMENTS } from './retirement';
import { type Volume, VOLUMES } from '../model/volume';
import { decideVolume } from './decide';
import { makeAvailablePatch, retirePatch, poolLabelPatch } from './patches';

/** Takes each volume from the end of one job to the next, or to its deletion. */
export function volumeReconciler(deps: PoolDeps): PoolReconciler {
  const { runtime, informers, index, metrics, leads } = deps;
  const { clock } = runtime;
  const { volumes } = informers;
  /** When we saw each Released volume become so, by the monotonic clock. */
  const released = new Map<string, number>();

  const queue = runtime.queue('volumes', reconcile, () => volumes.all().map(({ name }) => name));
  index.onChange(({ name }, pool) => leads(pool) && queue.add(name));
  volumes.onChange((volume, { before, after }) => {
    if (after?.phase !== 'Released') released.delete(volume.name);
    else if (before?.phase === 'Bound') released.set(volume.name, volume.seen);

    const pool = ownerOf(informers, volume.className)?.pool;
    const taken = after?.phase === 'Bound' && (before?.phase !== 'Bound' || before.claim?.uid !== after.claim?.uid);
    if (taken && pool && before?.poolLabel === pool.name) countStart(pool, 'warm');
  });

  async function reconcile(name: string): Promise<Wait> {
    const volume = volumes.get(name);
    const owner = volume && ownerOf(informers, volume.className);
    if (!owner || !leads(owner.pool)) return wait();
    const { pool } = owner;
    const nodeGone = await isNodeGone(deps, volume);
    const decision = decideVolume(volume, owner, { ...index.usersOf(volume), nodeGone }, clock.now());
    if (decision.action === 'wait') return decision;
    if (decision.action === 'report') {
      const message = `Pool ${pool.name} ${decision.reason === 'Stuck' ? 'waits for' : 'leaves alone'} ${name}: ${decision.why}.`;
      runtime.events.record(VOLUMES, volume, { type: 'Warning', reason: decision.reason, message });
      return wait();
    }

    if (decision.action !== 'label' && !(await isConfirmed(deps, volume))) return wait(clock.now() + REQUEUE_AFTER);
    if (!leads(pool)) return wait();
    const since = released.get(name);
    if (decision.action === 'retire') await retire(deps, volume, pool, decision.reason);
    else
      await volumes.patch(
        volume,
        decision.action === 'label' ? poolLabelPatch(volume, pool) : makeAvailablePatch(volume, pool, clock.now()),
      );

    // Counted with the label, so the disks that were made while we were down count too.
    if (volume.poolLabel !== pool.name && volume.claim?.uid) countStart(pool, 'cold');
    if (decision.action === 'make-available' && volume.phase === 'Released') {
      const took = since === undefined ? clock.now() - volume.since : clock.monotonic() - since;
      metrics.recycleSeconds.labels(pool.name).observe(took / 1000);
    }
    return wait();
  }

  function countStart(pool: Pool, start: 'warm' | 'cold'): void {
    const { starts } = index.of(pool);
    if (!starts || !leads(pool)) return;
    starts[start]++;
    metrics.starts.labels(pool.name, start).inc();
  }

  return { revisit: (className) => index.reindexClass(className) };
}

export async function retire(deps: PoolDeps, volume: Volume, pool: Pool, reason: Retirement): Promise<void> {
  await deps.informers.volumes.patch(volume, retirePatch(volume, pool, reason));
  if (!volume.retained) return;
  deps.metrics.retirements.labels(pool.name, reason).inc();
  const when = volume.phase === 'Bound' ? ` once claim ${volume.claim?.key} is gone` : '';
  const message = `Pool ${pool.name} retired ${volume.name}: ${RETIREMENTS[reason]}. Its driver deletes the disk${when}.`;
  // On the pool, as the volume is about to go.
  deps.runtime.events.record(POOLS, pool, { type: 'Normal', reason, message });
}

async function isNodeGone(
  { runtime: { clock }, informers, live }: PoolDeps,
  { topology, retained }: Volume,
): Promise<boolean> {
  const home = pinnedNodeOf(topology);
  if (!retained || home === undefined || informers.nodes.find('name', home).length > 0) return false;
  return !(await live.nodeExists(home, clock.monotonic()));
}

/** Offering and retiring rest on things being absent from the informers. Whatever we did not see go is asked of the API server. */
async function isConfirmed({ runtime: { clock }, live, releases }: PoolDeps, volume: Volume): Promise<boolean> {
  const { name, claim, seen } = volume;
  // No claim holds it, and the guard on the write fails if one has come to.
  if (!claim?.uid) return true;
  const { claimGone, podsGone, detached } = releases.evidenceFor(volume);
  const bound = volume.phase === 'Bound';
  const after = bound ? clock.monotonic() : seen;
  const [claimed, attached, pods] = await Promise.all([
    !bound && !claimGone && live.claimExists(claim.namespace, claim.uid, after),
    !detached && live.isAttached(name, after),
    podsGone ? [] : live.livePods(claim.namespace, claim.key, after),
  ]);
  return !claimed && !attached && !pods.some((pod) => releases.mayUse(pod, volume));
}
