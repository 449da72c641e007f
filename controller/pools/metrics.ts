import { Counter, Histogram } from 'prom-client';
import type { Runtime } from '../kube/runtime';
import { readyIn } from '../status';
import type { PoolInformers } from './informers';
import type { DiskIndex } from './state/disk-index';
import { DISK_GROUPS } from './state/disk-state';
import type { PoolIndex } from './state/pool-index';
import { leaseOf, type Pool } from './model/pool';
import type { Volume } from './model/volume';
import { STUCK_AFTER } from './volume/decide';

export type PoolMetrics = ReturnType<typeof measurePools>;

/** Only a pool's leader reports on it, so sums over the replicas are right. */
export function measurePools(runtime: Runtime, { pools }: PoolInformers, index: PoolIndex) {
  type Sample = [labels: string[], value: number];

  function gauge(name: string, help: string, labels: string[], of: (disks: DiskIndex, pool: Pool) => Sample[]) {
    runtime.gauge(name, help, ['pool', ...labels], () =>
      pools
        .all()
        .filter((pool) => runtime.leases.holds(leaseOf(pool.name)))
        .flatMap((pool) =>
          of(index.of(pool).disks, pool).map(([values, value]): Sample => [[pool.name, ...values], value]),
        ),
    );
  }
  const counter = (name: string, help: string, label: string) =>
    new Counter({ name, help, labelNames: ['pool', label], registers: [runtime.metrics] });

  gauge('warmfleet_pool_ready', 'Whether the pool is Ready.', [], (_, { status }) => [
    [[], Number(readyIn(status)?.status === 'True')],
  ]);
  gauge('warmfleet_disks', 'Disks by state.', ['state'], (disks) =>
    DISK_GROUPS.map((state) => [[state], disks.count(state)]),
  );
  gauge('warmfleet_disk_bytes', 'The capacity of disks by state.', ['state'], (disks) =>
    DISK_GROUPS.map((state) => [[state], disks.all(state).reduce((sum, { bytes }) => sum + bytes, 0)]),
  );
  gauge('warmfleet_disks_stuck', 'Disks that are neither offered nor deleted 6 minutes after release.', [], (disks) => [
    [[], disks.all('returning', 'retiring').filter((disk) => isStuck(disk, runtime.clock.now())).length],
  ]);

  return {
    starts: counter('warmfleet_starts_total', 'Jobs that got a used disk (warm) or a new one (cold).', 'start'),
    retirements: counter('warmfleet_retirements_total', 'Disks handed to their driver for deletion.', 'reason'),
    gatesLifted: counter('warmfleet_gates_lifted_total', 'Pods that were let through to the scheduler.', 'outcome'),
    recycleSeconds: new Histogram({
      name: 'warmfleet_recycle_seconds',
      help: 'Time from the release of a volume until it is offered again, detaching included.',
      labelNames: ['pool'],
      buckets: [0.01, 0.1, 1, 5, 15, 30, 60, 120, 360, 1800],
      registers: [runtime.metrics],
    }),
  };
}

function isStuck({ phase, since }: Volume, now: number): boolean {
  return phase !== 'Bound' && now >= since + STUCK_AFTER;
}
