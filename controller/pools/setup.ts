import { CACHE_POOL } from '../../lib/api/kinds';
import type { SharedInformers } from '../informers';
import type { Runtime } from '../kube/runtime';
import { createPoolInformers } from './informers';
import { LiveReader } from './state/live-reader';
import type { PoolDeps } from './deps';
import { placementReconciler } from './placement/reconcile';
import { PoolIndex } from './state/pool-index';
import { claimGcReconciler } from './claim-gc/reconcile';
import { measurePools } from './metrics';
import { leaseOf, type Pool } from './model/pool';
import { volumeReconciler } from './volume/reconcile';
import { AccessChecker } from './state/access-checker';
import { startsIn } from './pool/decide';
import { scaleDownReconciler } from './scale-down/reconcile';
import { poolReconciler } from './pool/reconcile';
import { ReleaseTracker } from './state/release-tracker';

/** Runs every CachePool. Each has its own Lease, so one replica acts for it and no pool holds up another. */
export function setUpPools(runtime: Runtime, shared: SharedInformers): void {
  const { client, clock, leases } = runtime;
  const informers = createPoolInformers(runtime, shared);
  // Listeners run in this order: the index relies on the release tracker, and the reconcilers on both.
  const releases = new ReleaseTracker(informers);
  const index = new PoolIndex(informers, releases, clock);
  const deps: PoolDeps = {
    runtime,
    informers,
    releases,
    index,
    live: new LiveReader(client, clock),
    metrics: measurePools(runtime, informers, index),
    access: new AccessChecker(client, clock),
    leads: ({ name }) => leases.holds(leaseOf(name)),
  };
  const reconcilers = [
    volumeReconciler,
    claimGcReconciler,
    placementReconciler,
    scaleDownReconciler,
    poolReconciler,
  ].map((start) => start(deps));

  function revisit(className: string): void {
    for (const reconciler of reconcilers) reconciler.revisit(className);
  }

  function recheck(pool: Pool): void {
    for (const namespace of pool.namespaces) deps.access.invalidate(namespace);
    revisit(pool.className);
  }

  function lead(name: string): void {
    const pool = informers.pools.get(name);
    if (!pool) return;
    index.of(pool).starts = startsIn(pool);
    // So that the first start shows as an increase.
    for (const start of ['warm', 'cold']) deps.metrics.starts.labels(name, start).inc(0);
    recheck(pool);
  }

  informers.classes.onChange(({ name }) => informers.pools.find('class', name).length > 0 && revisit(name));
  informers.pools.onChange((pool, { before, after }) => {
    const { name, uid } = pool;
    const owner = { apiVersion: CACHE_POOL.apiVersion, kind: CACHE_POOL.kind, name, uid };
    if (!before) leases.campaign(leaseOf(name), { owner, onAcquired: () => lead(name) });
    if (!after) leases.withdraw(leaseOf(name));
    // The start of a deletion raises the generation too.
    if (before?.generation !== after?.generation) recheck(pool);
    else if (before?.epochChanged !== after?.epochChanged) revisit(pool.className);
  });
}
