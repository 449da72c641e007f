import type { SharedInformers } from '../informers';
import type { Runtime } from '../kube/runtime';
import { claimGcReconciler } from './claim-gc/reconcile';
import { followOutcomes } from './clone/outcomes';
import { cloneReconciler } from './clone/reconcile';
import type { PoolDeps } from './deps';
import { giveUpReconciler } from './give-up/reconcile';
import { createPoolInformers } from './informers';
import { measurePools } from './metrics';
import { leaseOf, ownerReferenceTo, type Pool } from './model/pool';
import { placementReconciler } from './placement/reconcile';
import { keepDisksIdle } from './placement/stopped-pod';
import { poolReconciler } from './pool/reconcile';
import { totalsIn } from './pool/status';
import { scaleDownReconciler } from './scale-down/reconcile';
import { snapshotReconciler } from './snapshot/reconcile';
import { sparesReconciler } from './spares/reconcile';
import { Starts } from './starts';
import { AccessChecker } from './state/access-checker';
import { JobTracker } from './state/job-tracker';
import { LiveReader } from './state/live-reader';
import { NodeRoom } from './state/node-room';
import { PoolIndex } from './state/pool-index';
import { ReleaseTracker } from './state/release-tracker';
import { Reservations } from './state/reservations';
import { volumeReconciler } from './volume/reconcile';
import { wakeScheduler } from './volume/wake-scheduler';

const RECONCILERS = [
  volumeReconciler,
  claimGcReconciler,
  placementReconciler,
  giveUpReconciler,
  cloneReconciler,
  snapshotReconciler,
  sparesReconciler,
  scaleDownReconciler,
  poolReconciler,
];

/** Runs every CachePool. Each has its own Lease, so one replica acts for it and no pool holds up another. */
export function setUpPools(runtime: Runtime, shared: SharedInformers): void {
  const { client, clock, leases, namespace } = runtime;
  const informers = createPoolInformers(runtime, shared);
  const { pools, classes, claims, snapshots } = informers;
  // Listeners run in this order: the index relies on the two trackers, and the reconcilers on all three.
  const releases = new ReleaseTracker(informers, clock);
  const jobs = new JobTracker(informers, clock);
  const index = new PoolIndex(informers, releases, jobs, runtime);
  const metrics = measurePools(runtime, informers, index);
  const leads = ({ name }: Pool) => leases.holds(leaseOf(name));
  const deps: PoolDeps = {
    runtime,
    informers,
    releases,
    jobs,
    index,
    metrics,
    leads,
    live: new LiveReader(client, clock),
    access: new AccessChecker(client, clock, namespace),
    reservations: new Reservations(informers.volumes),
    room: new NodeRoom(informers.pods),
    starts: new Starts({ runtime, informers, index, metrics, leads }),
  };
  followOutcomes(deps, revisit);
  wakeScheduler(deps);
  keepDisksIdle(deps);
  const reconcilers = RECONCILERS.map((start) => start(deps));

  function revisit({ className }: Pool): void {
    for (const reconciler of reconcilers) reconciler.revisit(className);
  }

  function recheck(pool: Pool): void {
    for (const each of [...pool.namespaces, namespace]) deps.access.invalidate(each);
    revisit(pool);
  }

  function lead(name: string): void {
    const pool = pools.get(name);
    if (!pool) return;
    index.of(pool).totals = totalsIn(pool);
    index.of(pool).failedStarts = pool.status.failedStarts ?? [];
    metrics.startAtZero(pool);
    recheck(pool);
  }

  /** A pool that has stopped using snapshots still has some to delete. */
  function watchSnapshotsIfUsed(): void {
    const uses = ({ name, cloneFrom }: Pool) => cloneFrom !== undefined || claims.find('helperOf', name).length > 0;
    snapshots.setWanted(pools.all().some(uses));
  }

  classes.onChange(({ name }) => [...pools.find('class', name), ...pools.find('workClass', name)].forEach(revisit));
  claims.onChange(({ helper }) => helper && watchSnapshotsIfUsed());
  // The provisioner changes a snapshot's finalizers for each restore, which is no reason to look at every disk again.
  snapshots.onChange(({ pool }, { before, after }) => {
    if (before?.ready !== after?.ready || before?.deleted !== after?.deleted || before?.discarded !== after?.discarded)
      pools.find('cloneFrom', pool).forEach(revisit);
  });
  pools.onChange((pool, { before, after }) => {
    const { name } = pool;
    if (!before) leases.campaign(leaseOf(name), { owner: ownerReferenceTo(pool), onAcquired: () => lead(name) });
    if (!after) leases.withdraw(leaseOf(name));
    // The start of a deletion raises the generation too.
    if (before?.generation !== after?.generation) {
      watchSnapshotsIfUsed();
      recheck(pool);
      pools.find('cloneFrom', name).forEach(revisit);
    } else if (before?.epochChanged !== after?.epochChanged || before?.purge?.number !== after?.purge?.number)
      revisit(pool);
  });
}
