import { REQUEUE, wait, type Wait } from '../kube/requeue';
import { type Context, type Reconciler } from './context';
import { type Peak, recentPeak } from './demand';
import type { Inventory } from './inventory';
import { ownerOf } from './ownership';
import type { Pool } from './pool';
import { retire } from './recycle';
import type { Retirement } from './retirement';
import type { Volume } from './volume';

/** A busy pool is looked at this often, and not at each change. A job that is about to start gets to a disk first. */
const PACE = 1000;

export type Surplus = { readonly volume: Volume; readonly reason: Retirement } | { readonly until?: number };

/** The next idle disk that the pool can do without, or else when there may be one. */
export function nextSurplus(pool: Pool, inventory: Inventory, demand: readonly Peak[], now: number): Surplus {
  const [coldest] = inventory.idle;
  if (!coldest) return {};
  if (inventory.idle.length > pool.maxIdle) return { volume: coldest, reason: 'TooManyIdle' };
  // Without a record there is no telling what was needed.
  if (pool.idleTimeout === Infinity || !pool.status.demand) return {};

  const peak = recentPeak(demand, now, pool.idleTimeout);
  const peakEnds = (peak?.until ?? Infinity) + pool.idleTimeout;
  const needed = Math.max(inventory.busy, peak?.disks ?? 0);
  if (inventory.busy + inventory.idle.length <= needed) return { until: peakEnds };

  // A recent disk was made because the idle ones were out of a job's reach, so it neither goes nor pushes one out.
  const matures = ({ created }: Volume) => created + pool.idleTimeout;
  const disks = inventory.all('in_use', 'returning', 'idle');
  const recent = disks.filter((disk) => now < matures(disk));
  const volume = disks.length - recent.length > needed && inventory.idle.find((disk) => now >= matures(disk));
  if (volume) return { volume, reason: 'Unneeded' };
  return { until: recent.reduce((earliest, disk) => Math.min(earliest, matures(disk)), peakEnds) };
}

/** Retires the disks that are fine in themselves, but too many. */
export function trimPools(context: Context): Reconciler {
  const { runtime, caches, ledger, leads } = context;
  const queue = runtime.queue('surplus', reconcile, () => caches.pools.all().map(({ className }) => className));
  const revisit = (className: string) => queue.addAfter(className, PACE);
  ledger.onChange(({ className }, pool) => leads(pool) && revisit(className));
  caches.pools.onChange(({ className }) => revisit(className));

  async function reconcile(className: string): Promise<Wait> {
    const pool = ownerOf(caches, className)?.pool;
    if (!pool || !leads(pool)) return wait();
    const account = ledger.accountOf(pool);
    const surplus = nextSurplus(pool, account.inventory, account.demand(pool), Date.now());
    if (!('volume' in surplus)) return wait(surplus.until ?? Infinity);
    await retire(context, surplus.volume, pool, surplus.reason);
    return REQUEUE;
  }

  return { revisit };
}
