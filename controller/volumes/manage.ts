import { CACHE_POOL } from '../../lib/api/kinds';
import type { SharedInformers } from '../informers';
import type { Runtime } from '../kube/runtime';
import { watchCluster } from './caches';
import { Census } from './census';
import type { Context } from './context';
import { placePods } from './gates';
import { Ledger } from './ledger';
import { freeLeftoverClaims } from './leftover-claims';
import { measurePools } from './metrics';
import { leaseOf, type Pool } from './pool';
import { recycleVolumes } from './recycle';
import { Rights } from './rights';
import { startsIn } from './status';
import { trimPools } from './surplus';
import { tendPools } from './tend-pools';
import { Witness } from './witness';

/** Runs every CachePool. Each has its own Lease, so one replica acts for it and no pool holds up another. */
export function managePools(runtime: Runtime, shared: SharedInformers): void {
  const { client, leases } = runtime;
  const caches = watchCluster(runtime, shared);
  // Listeners run in this order: the ledger relies on the witness, and the reconcilers on both.
  const witness = new Witness(caches);
  const ledger = new Ledger(caches, witness);
  const context: Context = {
    runtime,
    caches,
    witness,
    ledger,
    census: new Census(client),
    metrics: measurePools(runtime, caches, ledger),
    rights: new Rights(client),
    leads: ({ name }) => leases.holds(leaseOf(name)),
  };
  const reconcilers = [recycleVolumes, freeLeftoverClaims, placePods, trimPools, tendPools].map((start) =>
    start(context),
  );

  function revisit(className: string): void {
    for (const reconciler of reconcilers) reconciler.revisit(className);
  }

  function recheck(pool: Pool): void {
    for (const namespace of pool.namespaces) context.rights.doubt(namespace);
    revisit(pool.className);
  }

  function lead(name: string): void {
    const pool = caches.pools.get(name);
    if (!pool) return;
    ledger.accountOf(pool).starts = startsIn(pool);
    // So that the first start shows as an increase.
    for (const start of ['warm', 'cold']) context.metrics.starts.labels(name, start).inc(0);
    recheck(pool);
  }

  caches.classes.onChange(({ name }) => caches.pools.find('class', name).length > 0 && revisit(name));
  caches.pools.onChange((pool, { before, after }) => {
    const { name, uid } = pool;
    const owner = { apiVersion: CACHE_POOL.apiVersion, kind: CACHE_POOL.kind, name, uid };
    if (!before) leases.campaign(leaseOf(name), { owner, onAcquired: () => lead(name) });
    if (!after) leases.withdraw(leaseOf(name));
    // The start of a deletion raises the generation too.
    if (before?.generation !== after?.generation) recheck(pool);
    else if (before?.epochChanged !== after?.epochChanged) revisit(pool.className);
  });
}
