import { Counter, Histogram } from 'prom-client';
import { COLD_REASONS, DROP_REASONS } from '../../lib/api/cold-reasons';
import { billedPerformanceOf, type Performance } from '../../lib/drivers';
import type { Runtime } from '../kube/runtime';
import { readyIn } from '../status';
import type { PoolInformers } from './informers';
import { leaseOf, type Pool } from './model/pool';
import type { Snapshot } from './model/snapshot';
import type { Volume } from './model/volume';
import type { DiskIndex } from './state/disk-index';
import { DISK_GROUPS } from './state/disk-state';
import type { PoolIndex } from './state/pool-index';
import { cloneSourceOf } from './state/snapshots';
import { STUCK_AFTER } from './volume/decide';
import { isUnpurged } from './volume/retirement';

export type PoolMetrics = ReturnType<typeof measurePools>;

type Sample = [labels: string[], value: number];

const MOST_REPOSITORIES = 100;

const WAIT_BUCKETS = [0.1, 1, 5, 15, 30, 60, 120, 360];

/** Only a pool's leader reports on it, so sums over the replicas are right. */
export function measurePools(runtime: Runtime, informers: PoolInformers, index: PoolIndex) {
  const { clock } = runtime;
  const registers = [runtime.metrics];

  function gauge(name: string, help: string, labels: string[], of: (disks: DiskIndex, pool: Pool) => Sample[]) {
    runtime.gauge(name, help, ['pool', ...labels], () =>
      informers.pools
        .all()
        .filter((pool) => runtime.leases.holds(leaseOf(pool.name)))
        .flatMap((pool) =>
          of(index.of(pool).disks, pool).map(([values, value]): Sample => [[pool.name, ...values], value]),
        ),
    );
  }
  const counter = (name: string, help: string, ...labels: string[]) =>
    new Counter({ name, help, labelNames: ['pool', ...labels], registers });
  const histogram = (name: string, help: string, buckets: number[]) =>
    new Histogram({ name, help, labelNames: ['pool'], buckets, registers });
  const ofSnapshots = (pool: Pool, measure: (own: readonly Snapshot[]) => Sample[]) =>
    pool.snapshots ? measure(informers.snapshots.find('pool', pool.name)) : [];

  const labelled = new Map<string, Set<string>>();
  /** A job names its own repository, so only so many names of a pool become labels. */
  function labelOf({ name }: Pool, repository: string): string {
    const names = labelled.get(name) ?? new Set();
    if (names.size < MOST_REPOSITORIES) labelled.set(name, names.add(repository));
    return names.has(repository) ? repository : 'other';
  }
  const repositoryJobs = counter(
    'warmfleet_repository_jobs_total',
    'Warm and cold jobs by repository.',
    'repository',
    'start',
  );
  const countJob = (pool: Pool, repository: string, start: 'warm' | 'cold') =>
    repositoryJobs.labels(pool.name, labelOf(pool, repository), start).inc();

  gauge('warmfleet_pool_ready', 'Whether the pool is Ready.', [], (_, { status }) => [
    [[], Number(readyIn(status)?.status === 'True')],
  ]);
  gauge('warmfleet_disks', 'Disks by state.', ['state'], (disks) =>
    DISK_GROUPS.map((state) => [[state], disks.count(state)]),
  );
  gauge('warmfleet_disk_bytes', 'The capacity of disks by state.', ['state'], (disks) =>
    DISK_GROUPS.map((state) => [[state], bytesOf(disks.all(state))]),
  );
  gauge(
    'warmfleet_disk_used_bytes',
    'The bytes in use on disks by state, as their last pods reported.',
    ['state'],
    (disks) =>
      DISK_GROUPS.map((state) => [[state], disks.all(state).reduce((sum, { notes }) => sum + notes.usedBytes, 0)]),
  );
  gauge(
    'warmfleet_repository_bytes',
    "About how much of the pool's disks each repository fills.",
    ['repository'],
    (disks, pool) => {
      const sums = new Map<string, number>();
      for (const { repositories, sizes } of disks.all(...DISK_GROUPS).map(({ notes }) => notes)) {
        for (const [index, name] of repositories.entries()) {
          const label = labelOf(pool, name || 'shared');
          sums.set(label, (sums.get(label) ?? 0) + (sizes[index] ?? 0));
        }
      }
      return [...sums].map(([label, bytes]) => [[label], bytes]);
    },
  );
  const billed =
    (amount: keyof Performance, unit: number) =>
    (disks: DiskIndex, { className, bytes }: Pool): Sample[] => {
      const { provisioner = '', parameters = {} } = informers.classes.get(className) ?? {};
      const each = billedPerformanceOf(provisioner, parameters, bytes)[amount];
      return [[[], unit * each * DISK_GROUPS.reduce((sum, state) => sum + disks.count(state), 0)]];
    };
  gauge('warmfleet_billed_iops', "The IOPS of all disks beyond their type's baseline.", [], billed('iops', 1));
  gauge(
    'warmfleet_billed_throughput_bytes',
    'The same for throughput, in bytes a second.',
    [],
    billed('throughput', 2 ** 20),
  );
  gauge('warmfleet_purge_pending', 'Disks that may still hold purged files, which no job gets.', [], (disks, pool) => [
    [[], disks.all(...DISK_GROUPS).filter((disk) => isUnpurged(disk, pool)).length],
  ]);
  gauge('warmfleet_disks_stuck', 'Disks that are neither offered nor deleted 6 minutes after release.', [], (disks) => [
    [[], disks.all('returning', 'retiring').filter((disk) => isStuck(disk, clock.now())).length],
  ]);
  gauge('warmfleet_snapshots', "The pool's own snapshots, ready or pending.", ['state'], (_, pool) =>
    ofSnapshots(pool, (own) => [
      [['ready'], own.filter(({ ready }) => ready).length],
      [['pending'], own.filter(({ ready }) => !ready).length],
    ]),
  );
  gauge('warmfleet_snapshot_bytes', 'The size of the disks that those snapshots restore to.', [], (_, pool) =>
    ofSnapshots(pool, (own) => [[[], bytesOf(own)]]),
  );
  gauge('warmfleet_snapshot_age_seconds', 'The age of the newest snapshot that the pool can clone.', [], (_, pool) => {
    const [newest] = cloneSourceOf({ runtime, informers, index }, pool)?.snapshots ?? [];
    return newest ? [[[], (clock.now() - newest.created) / 1000]] : [];
  });

  const metrics = {
    starts: counter(
      'warmfleet_starts_total',
      "Jobs that found an earlier job's files in their scope (warm) or none (cold).",
      'start',
    ),
    coldStarts: counter('warmfleet_cold_starts_total', 'Cold starts by their reason.', 'reason'),
    drops: counter('warmfleet_drops_total', 'Scopes and folders that pods took off their disks.', 'reason'),
    unknownResults: counter('warmfleet_unknown_results_total', "Jobs whose result was not in the runner's log."),
    retirements: counter('warmfleet_retirements_total', 'Disks handed to their driver for deletion.', 'reason'),
    gatesLifted: counter('warmfleet_gates_lifted_total', 'Pods that were let through to the scheduler.', 'outcome'),
    clones: counter(
      'warmfleet_clones_total',
      'Clones made for a job or as a spare, and blank disks given as a fallback for a late clone.',
      'outcome',
    ),
    snapshotFailures: counter(
      'warmfleet_snapshot_failures_total',
      'Snapshots that were given up before they were ready.',
    ),
    recycleSeconds: histogram(
      'warmfleet_recycle_seconds',
      'Time from the release of a volume until it is offered again, detaching included.',
      [0.01, 0.1, 1, 5, 15, 30, 60, 120, 360, 1800],
    ),
    gateWaitSeconds: histogram(
      'warmfleet_gate_wait_seconds',
      'Time that a pod waited at the scheduling gate.',
      WAIT_BUCKETS,
    ),
    cloneWaitSeconds: histogram(
      'warmfleet_clone_wait_seconds',
      'Time that a claim waited for its clone or its fallback.',
      WAIT_BUCKETS,
    ),
  };

  /** Prometheus sees no increase in a series that begins at 1. */
  function startAtZero({ name, cloneFrom, snapshots }: Pool): void {
    for (const start of ['warm', 'cold']) metrics.starts.labels(name, start).inc(0);
    for (const reason of Object.keys(COLD_REASONS)) metrics.coldStarts.labels(name, reason).inc(0);
    for (const reason of Object.keys(DROP_REASONS)) metrics.drops.labels(name, reason).inc(0);
    metrics.unknownResults.labels(name).inc(0);
    if (cloneFrom) for (const outcome of ['job', 'spare', 'fallback']) metrics.clones.labels(name, outcome).inc(0);
    if (snapshots) metrics.snapshotFailures.labels(name).inc(0);
  }

  return { ...metrics, countJob, startAtZero };
}

function bytesOf(items: readonly { readonly bytes: number }[]): number {
  return items.reduce((sum, { bytes }) => sum + bytes, 0);
}

function isStuck({ phase, since }: Volume, now: number): boolean {
  return phase !== 'Bound' && now >= since + STUCK_AFTER;
}
