import type { CachePoolStatus } from '../../lib/api/cache-pool';
import { type Readiness, readyCondition } from '../status';
import type { Account } from './ledger';
import type { Problem } from './ownership';
import type { Pool } from './pool';

const READY: Readiness = { status: 'True', reason: 'Ready', message: 'Disks pass from job to job.' };

/** What a pool's status should say. A field that is undefined is to be removed. */
export function statusOf(pool: Pool, account: Account, problem: Problem | undefined, now: number): CachePoolStatus {
  const { inventory, starts: { warm, cold } = startsIn(pool) } = account;
  const time = (milliseconds: number) => new Date(milliseconds).toISOString();
  const demand = account.demand(pool).map(({ disks, until }) => ({ disks, until: time(until) }));
  return {
    observedGeneration: pool.generation,
    conditions: [readyCondition(problem ? { status: 'False', ...problem } : READY, pool.status, now)],
    inUse: inventory.count('in_use'),
    returning: inventory.count('returning'),
    idle: inventory.count('idle'),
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
