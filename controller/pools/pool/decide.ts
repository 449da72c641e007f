import { DISKS_FINALIZER } from '../../../lib/api/labels';
import type { CachePoolStatus } from '../../../lib/api/cache-pool';
import { wait, type Wait } from '../../kube/requeue';
import { type Readiness, readyCondition } from '../../status';
import type { DiskIndex } from '../state/disk-index';
import type { PoolState } from '../state/pool-index';
import type { NotReady } from '../state/ownership';
import type { Pool } from '../model/pool';

const READY: Readiness = { status: 'True', reason: 'Ready', message: 'Disks pass from job to job.' };

/** How long a deleted pool waits for its driver. Retired disks need nothing more from us, and it may be gone too. */
const DRIVER_WAIT = 60_000;

export type PoolDecision =
  | { readonly action: 'set-finalizer'; readonly present: boolean }
  /** The informers show no disk left. */
  | { readonly action: 'finish-deletion' }
  | { readonly action: 'report-deletion'; readonly until: number }
  | { readonly action: 'report' }
  | Wait;

export function decidePool(pool: Pool, disks: DiskIndex, now: number): PoolDecision {
  const held = pool.finalizers.includes(DISKS_FINALIZER);
  if (pool.deleted && !held) return wait();
  if (held !== pool.deletesDisks) return { action: 'set-finalizer', present: pool.deletesDisks };
  if (!pool.deleted) return { action: 'report' };

  const driverHasUntil = pool.deleted + DRIVER_WAIT;
  if (now < driverHasUntil && disks.all('retiring').some(({ phase }) => phase !== 'Bound')) {
    return { action: 'report-deletion', until: driverHasUntil };
  }
  return disks.busy + disks.count('idle') > 0
    ? { action: 'report-deletion', until: Infinity }
    : { action: 'finish-deletion' };
}

/** What a pool's status should say. A field that is undefined is to be removed. */
export function poolStatusOf(
  pool: Pool,
  state: PoolState,
  problem: NotReady | undefined,
  now: number,
): CachePoolStatus {
  const { disks, starts: { warm, cold } = startsIn(pool) } = state;
  const time = (milliseconds: number) => new Date(milliseconds).toISOString();
  const demand = state.demand(pool).map(({ disks, until }) => ({ disks, until: time(until) }));
  return {
    observedGeneration: pool.generation,
    conditions: [readyCondition(problem ? { status: 'False', ...problem } : READY, pool.status, now)],
    inUse: disks.count('in_use'),
    returning: disks.count('returning'),
    idle: disks.count('idle'),
    warmStarts: warm,
    coldStarts: cold,
    warm: warm + cold > 0 ? `${Math.floor((100 * warm) / (warm + cold))}%` : undefined,
    epoch: pool.epoch,
    epochChanged: pool.epochChanged === Infinity ? time(now) : pool.status.epochChanged,
    demand: demand.length > 0 ? demand : undefined,
  };
}

export function startsIn({ status }: Pool): { warm: number; cold: number } {
  return { warm: status.warmStarts ?? 0, cold: status.coldStarts ?? 0 };
}
