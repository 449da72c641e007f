import { REQUEUE_AFTER, wait, type Wait } from '../kube/requeue';
import { type Context, type Reconciler } from './context';
import { ownerOf } from './ownership';
import { type Pool, POOLS } from './pool';
import { homeOf } from './reach';
import { type Retirement, RETIREMENTS } from './retirement';
import { type Volume, VOLUMES } from './volume';
import { nextStep, type Surroundings } from './volume-step';
import { offering, retiring, stamping } from './volume-writes';

/** Takes each volume from the end of one job to the next, or to its deletion. */
export function recycleVolumes(context: Context): Reconciler {
  const { runtime, caches, ledger, metrics, leads } = context;
  const { volumes } = caches;
  /** When we saw each Released volume become so, by the monotonic clock. */
  const released = new Map<string, number>();

  const queue = runtime.queue('volumes', reconcile, () => volumes.all().map(({ name }) => name));
  ledger.onChange(({ name }, pool) => leads(pool) && queue.add(name));
  volumes.onChange((volume, { before, after }) => {
    if (after?.phase !== 'Released') released.delete(volume.name);
    else if (before?.phase === 'Bound') released.set(volume.name, volume.seen);

    const pool = ownerOf(caches, volume.className)?.pool;
    const taken = after?.phase === 'Bound' && (before?.phase !== 'Bound' || before.claim?.uid !== after.claim?.uid);
    if (taken && pool && before?.stamp === pool.name) countStart(pool, 'warm');
  });

  async function reconcile(name: string): Promise<Wait> {
    const volume = volumes.get(name);
    const owner = volume && ownerOf(caches, volume.className);
    if (!owner || !leads(owner.pool)) return wait();
    const { pool } = owner;
    const homeless = await isHomeless(context, volume);
    const step = nextStep(volume, owner, surroundingsOf(context, volume, homeless), Date.now());
    if (step.do === 'wait') return wait(step.until ?? Infinity);
    if (step.do === 'report') {
      const message = `Pool ${pool.name} ${step.reason === 'Stuck' ? 'waits for' : 'leaves alone'} ${name}: ${step.why}.`;
      runtime.events.record(VOLUMES, volume, { type: 'Warning', reason: step.reason, message });
      return wait();
    }

    if (step.do !== 'stamp' && !(await isConfirmed(context, volume))) return wait(Date.now() + REQUEUE_AFTER);
    if (!leads(pool)) return wait();
    const since = released.get(name);
    if (step.do === 'retire') await retire(context, volume, pool, step.reason);
    else await volumes.patch(volume, step.do === 'stamp' ? stamping(volume, pool) : offering(volume, pool, Date.now()));

    // Counted with the stamp, so the disks that were made while we were down count too.
    if (volume.stamp !== pool.name && volume.claim?.uid) countStart(pool, 'cold');
    if (step.do === 'offer' && volume.phase === 'Released') {
      const took = since === undefined ? Date.now() - volume.since : performance.now() - since;
      metrics.recycleSeconds.labels(pool.name).observe(took / 1000);
    }
    return wait();
  }

  function countStart(pool: Pool, start: 'warm' | 'cold'): void {
    const { starts } = ledger.accountOf(pool);
    if (!starts || !leads(pool)) return;
    starts[start]++;
    metrics.starts.labels(pool.name, start).inc();
  }

  return { revisit: (className) => ledger.reviewClass(className) };
}

export async function retire(context: Context, volume: Volume, pool: Pool, reason: Retirement): Promise<void> {
  await context.caches.volumes.patch(volume, retiring(volume, pool, reason));
  if (!volume.retained) return;
  context.metrics.retirements.labels(pool.name, reason).inc();
  const when = volume.phase === 'Bound' ? ` once claim ${volume.claim?.key} is gone` : '';
  const message = `Pool ${pool.name} retired ${volume.name}: ${RETIREMENTS[reason]}. Its driver deletes the disk${when}.`;
  // On the pool, as the volume is about to go.
  context.runtime.events.record(POOLS, pool, { type: 'Normal', reason, message });
}

function surroundingsOf({ caches, witness }: Context, volume: Volume, homeless: boolean): Surroundings {
  const key = volume.claim?.key ?? '';
  return {
    claim: caches.claims.get(key),
    pod: caches.pods.find('claim', key).find((pod) => witness.mayUse(pod, volume))?.name,
    node: caches.attachments.find('volume', volume.name)[0]?.node,
    homeless,
  };
}

async function isHomeless({ caches, census }: Context, { topology, retained }: Volume): Promise<boolean> {
  const home = homeOf(topology);
  if (!retained || home === undefined || caches.nodes.find('name', home).length > 0) return false;
  return !(await census.nodeExists(home, performance.now()));
}

/** Offering and retiring rest on things being absent from the caches. Whatever we did not see go is asked of the API server. */
async function isConfirmed({ census, witness }: Context, volume: Volume): Promise<boolean> {
  const { name, claim, seen } = volume;
  // No claim holds it, and the guard on the write fails if one has come to.
  if (!claim?.uid) return true;
  const { claimGone, podsGone, detached } = witness.proofFor(volume);
  const bound = volume.phase === 'Bound';
  const after = bound ? performance.now() : seen;
  const [claimed, attached, pods] = await Promise.all([
    !bound && !claimGone && census.claimExists(claim.namespace, claim.uid, after),
    !detached && census.isAttached(name, after),
    podsGone ? [] : census.livePods(claim.namespace, claim.key, after),
  ]);
  return !claimed && !attached && !pods.some((pod) => witness.mayUse(pod, volume));
}
