import { Counter, Histogram } from 'prom-client';
import type { Runtime } from '../kube/runtime';
import { readyIn } from '../status';
import type { Caches } from './caches';
import { DISK_STATES, type Inventory } from './inventory';
import type { Ledger } from './ledger';
import { leaseOf, type Pool } from './pool';
import type { Volume } from './volume';
import { STUCK_AFTER } from './volume-step';

export type Metrics = ReturnType<typeof measurePools>;

/** Only a pool's leader reports on it, so sums over the replicas are right. */
export function measurePools(runtime: Runtime, { pools }: Caches, ledger: Ledger) {
  type Sample = [labels: string[], value: number];

  function gauge(name: string, help: string, labels: string[], of: (inventory: Inventory, pool: Pool) => Sample[]) {
    runtime.gauge(name, help, ['pool', ...labels], () =>
      pools
        .all()
        .filter((pool) => runtime.leases.holds(leaseOf(pool.name)))
        .flatMap((pool) =>
          of(ledger.accountOf(pool).inventory, pool).map(([values, value]): Sample => [[pool.name, ...values], value]),
        ),
    );
  }
  const counter = (name: string, help: string, label: string) =>
    new Counter({ name, help, labelNames: ['pool', label], registers: [runtime.metrics] });

  gauge('warmfleet_pool_ready', 'Whether the pool is Ready.', [], (_, { status }) => [
    [[], Number(readyIn(status)?.status === 'True')],
  ]);
  gauge('warmfleet_disks', 'Disks by state.', ['state'], (inventory) =>
    DISK_STATES.map((state) => [[state], inventory.count(state)]),
  );
  gauge('warmfleet_disk_bytes', 'The capacity of disks by state.', ['state'], (inventory) =>
    DISK_STATES.map((state) => [[state], inventory.all(state).reduce((sum, { bytes }) => sum + bytes, 0)]),
  );
  gauge('warmfleet_disks_stuck', 'Disks that are neither offered nor deleted 6 minutes after release.', [], (disks) => [
    [[], disks.all('returning', 'retiring').filter(isStuck).length],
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

function isStuck({ phase, since }: Volume): boolean {
  return phase !== 'Bound' && Date.now() >= since + STUCK_AFTER;
}
