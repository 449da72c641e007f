import { DISKS_FINALIZER } from '../../../lib/api/labels';
import { wait, type Wait } from '../../kube/requeue';
import { helperDeadline } from '../clone/decide';
import type { Claim } from '../model/claim';
import type { Pool } from '../model/pool';
import type { Snapshot } from '../model/snapshot';
import type { PoolState } from '../state/pool-state';

/** How long a deleted pool waits for its driver. Retired disks need nothing more from us, and it may be gone too. */
const DRIVER_WAIT = 60_000;

/** The provisioner finishes a disk that it has begun, even if the claim is deleted. No object shows that it has. */
export const PROVISIONING_WAIT = 2 * 60_000;

export interface PoolInput {
  readonly state: Pick<PoolState, 'disks' | 'provisioning'>;
  readonly helpers: readonly Claim[];
  readonly snapshots: readonly Snapshot[];
  readonly workClassExists: boolean;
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
    const needed = pool.deletesDisks || pool.cloneFrom !== undefined;
    return held === needed ? { action: 'report' } : { action: 'set-finalizer', present: needed };
  }
  if (!held) return wait();
  const deadlines = deadlinesOf(pool, pool.deleted, input).filter((deadline) => now < deadline);
  return deadlines.length > 0
    ? { action: 'report-deletion', until: wait(...deadlines).until }
    : { action: 'finish-deletion' };
}

/** For each thing that a deleted pool waits for, when it stops waiting. */
function deadlinesOf(pool: Pool, deleted: number, { state, helpers, snapshots, workClassExists }: PoolInput): number[] {
  const { disks, provisioning } = state;
  const when = (condition: boolean, deadline: number) => (condition ? [deadline] : []);
  const driver = deleted + DRIVER_WAIT;
  const restores = helpers
    .filter(({ volumeName }) => !volumeName)
    .map((claim) => helperDeadline(claim, workClassExists));
  const parking = disks.all('parked').some(({ retained }) => retained);
  if (!pool.deletesDisks) return [...restores, ...when(parking || snapshots.some(({ owner }) => owner), driver)];
  return [
    ...restores,
    ...when(parking || disks.busy + disks.count('idle') > 0, Infinity),
    ...when(
      helpers.length + snapshots.length > 0 || disks.all('retiring').some(({ phase }) => phase !== 'Bound'),
      driver,
    ),
    ...[...provisioning.values()].map((seen) => Math.min(seen, deleted) + PROVISIONING_WAIT),
  ];
}
