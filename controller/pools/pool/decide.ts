import { DISKS_FINALIZER } from '../../../lib/api/labels';
import { wait, type Wait } from '../../kube/requeue';
import type { Claim } from '../model/claim';
import type { Pool } from '../model/pool';
import type { Snapshot } from '../model/snapshot';
import type { PoolState } from '../state/pool-state';

/** How long a deleted pool waits for its driver. Retired disks need nothing more from us, and it may be gone too. */
const DRIVER_WAIT = 60_000;

/** The provisioner finishes a disk that it has begun, even if the claim is deleted. No object shows that it has. */
export const PROVISIONING_WAIT = 2 * 60_000;

/** Time to delete a helper claim that has been given up. */
const CLEANUP_WAIT = 10_000;

/** Time to give a finished disk to the claim that waits for it. */
const HAND_OVER_WAIT = 30 * 60_000;

export interface PoolHelper {
  readonly claim: Claim;
  /** Until when the driver may still make its disk. */
  readonly deadline: number;
  /** The claim that it was made for has no disk yet. */
  readonly awaited: boolean;
}

export interface PoolInput {
  readonly state: Pick<PoolState, 'disks' | 'provisioning'>;
  /** A claim of its class has a node and no volume, however long that has been so. */
  readonly claimPending: boolean;
  readonly helpers: readonly PoolHelper[];
  readonly snapshots: readonly Snapshot[];
}

export type PoolDecision =
  | Wait
  | { readonly action: 'set-finalizer'; readonly present: boolean }
  | { readonly action: 'report' }
  | { readonly action: 'report-deletion'; readonly until: number }
  /** The informers show nothing left to wait for. */
  | { readonly action: 'finish-deletion' };

export function decidePool(pool: Pool, input: PoolInput, now: number): PoolDecision {
  const held = pool.finalizers.includes(DISKS_FINALIZER);
  if (!pool.deleted) {
    // Even a pool that keeps its disks has to see its restores finish.
    const needed = pool.deletesDisks || pool.cloneFrom !== undefined || input.helpers.length > 0;
    return held === needed ? { action: 'report' } : { action: 'set-finalizer', present: needed };
  }
  if (!held) return wait();
  const deadlines = deadlinesOf(pool, pool.deleted, input).filter((deadline) => now < deadline);
  return deadlines.length > 0
    ? { action: 'report-deletion', until: wait(...deadlines).until }
    : { action: 'finish-deletion' };
}

/** For each thing that a deleted pool waits for, when it stops waiting. */
function deadlinesOf(pool: Pool, deleted: number, input: PoolInput): number[] {
  const { state, claimPending, helpers, snapshots } = input;
  const { disks, provisioning } = state;
  const when = (condition: boolean, deadline: number) => (condition ? [deadline] : []);
  const driver = deleted + DRIVER_WAIT;
  // Each is handed over or deleted first. One that was handed over after the pool had gone would be kept for ever.
  const restores = helpers
    .filter(({ claim }) => claim.helper?.role !== 'snapshot')
    .map(({ claim, deadline, awaited }) =>
      awaited && claim.volumeName ? Math.max(deadline, deleted + HAND_OVER_WAIT) : deadline + CLEANUP_WAIT,
    );
  const parking = disks.all('parked').some(({ retained }) => retained);
  if (!pool.deletesDisks) {
    // The garbage collector would delete whatever the pool still owns.
    const ownsSource = helpers.some(({ claim: { helper } }) => helper?.role === 'snapshot' && !helper.ownedBySnapshot);
    return [...restores, ...when(parking || ownsSource || snapshots.some(({ owner }) => owner), driver)];
  }
  return [
    ...restores,
    ...when(parking || disks.busy + disks.count('idle') > 0, Infinity),
    ...when(
      helpers.length + snapshots.length > 0 || disks.all('retiring').some(({ phase }) => phase !== 'Bound'),
      driver,
    ),
    ...when(claimPending, deleted + PROVISIONING_WAIT),
    ...[...provisioning.values()].map((seen) => Math.min(seen, deleted) + PROVISIONING_WAIT),
  ];
}
