import type { CachePoolStatus } from '../../../lib/api/cache-pool';
import { conditionOf, type Readiness, readyCondition } from '../../status';
import type { Pool } from '../model/pool';
import type { Snapshot } from '../model/snapshot';
import type { NotReady } from '../state/ownership';
import type { PoolState, Totals } from '../state/pool-state';
import type { Trouble } from './conditions';

const READY: Readiness = { status: 'True', reason: 'Ready', message: 'Disks pass from job to job.' };

const MOST_NAMESPACES = 1024;

export interface StatusInput {
  readonly state: PoolState;
  readonly problem: NotReady | undefined;
  readonly troubles: readonly Trouble[];
  /** Whether the pool's StorageClass is its own. Undefined while there is no such class. */
  readonly ownsClass: boolean | undefined;
  /** Those that it can clone, newest first. */
  readonly snapshots: readonly Snapshot[];
}

const timeOf = (milliseconds: number | undefined) => (milliseconds ? new Date(milliseconds).toISOString() : undefined);

/** What a pool's status should say. A field that is undefined is to be removed. */
export function poolStatusOf(
  pool: Pool,
  { state, problem, troubles, ownsClass, snapshots }: StatusInput,
  now: number,
): CachePoolStatus {
  const { disks, totals } = state;
  const { warmStarts = 0, coldStarts = 0 } = totals;
  const starts = warmStarts + coldStarts;
  const demand = state.demand(pool).map(({ disks: busy, until }) => ({ disks: busy, until: timeOf(until) ?? '' }));
  const { servedNamespaces: served } = pool.status;
  return {
    observedGeneration: pool.generation,
    conditions: [
      readyCondition(problem ? { status: 'False', ...problem } : READY, pool.status, now),
      ...troubles.map((trouble) => conditionOf({ ...trouble, status: 'True' }, pool.status, now)),
    ],
    inUse: disks.count('in_use'),
    returning: disks.count('returning'),
    idle: disks.count('idle'),
    ...totals,
    warmStarts,
    coldStarts,
    warm: starts > 0 ? `${Math.floor((100 * warmStarts) / starts)}%` : undefined,
    snapshots: pool.cloneFrom === undefined ? undefined : snapshots.length,
    newestSnapshot: timeOf(snapshots[0]?.created),
    lastSnapshotStarted: timeOf(state.lastSnapshotStarted(pool)),
    failedStarts: state.failedStarts.length > 0 ? [...state.failedStarts] : undefined,
    servedNamespaces: ownsClass
      ? [...new Set([...(served ?? []), ...pool.namespaces])].slice(-MOST_NAMESPACES)
      : ownsClass === undefined
        ? served
        : undefined,
    epoch: pool.epoch,
    epochChanged: pool.epochChanged === Infinity ? timeOf(endOfEpoch(state, now)) : pool.status.epochChanged,
    demand: demand.length > 0 ? demand : undefined,
  };
}

/** Our clock follows the API server's only to within a second, and no disk that we have seen may outlive its epoch. */
function endOfEpoch({ disks }: PoolState, now: number): number {
  return disks.all('in_use', 'returning', 'idle').reduce((latest, { created }) => Math.max(latest, created), now);
}

export function totalsIn({ status }: Pool): Totals {
  const { warmStarts, coldStarts, coldReasons, gatedPods, gateWaitSeconds } = status;
  const { clones, cloneWaits, cloneWaitSeconds, cloneFallbacks } = status;
  return {
    warmStarts,
    coldStarts,
    coldReasons,
    gatedPods,
    gateWaitSeconds,
    clones,
    cloneWaits,
    cloneWaitSeconds,
    cloneFallbacks,
  };
}
