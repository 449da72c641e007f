import type { CachePoolStatus, FailedStart } from '../../../lib/api/cache-pool';
import type { Pool } from '../model/pool';
import type { Volume } from '../model/volume';
import { type Peak, peakAt, peakHistory } from './demand';
import { DiskIndex } from './disk-index';
import { WaitBudget } from './wait-budget';

/** The running totals in a pool's status. */
export type Totals = Pick<
  CachePoolStatus,
  | 'warmStarts'
  | 'coldStarts'
  | 'coldReasons'
  | 'gatedPods'
  | 'gateWaitSeconds'
  | 'clones'
  | 'cloneWaits'
  | 'cloneWaitSeconds'
  | 'cloneFallbacks'
>;

/** What one replica has worked out about one pool. It is rebuilt from the objects at each start. */
export class PoolState {
  readonly disks = new DiskIndex();
  readonly waits = new WaitBudget();
  /** The status as it was when this replica began to lead, with what it has counted since. */
  totals: Totals = {};
  /** When a pod of each fleet last started on one of the pool's disks. */
  readonly lastStart = new Map<string | undefined, number>();
  /** Where and when the last few pods started, newest first. */
  recentStarts: readonly { readonly topology: Volume['topology']; readonly time: number }[] = [];
  /** When a pod last started on a clone of each snapshot. */
  readonly provenAt = new Map<string, number>();
  /** As in the status when this replica began to lead, with what it has seen since. */
  failedStarts: readonly FailedStart[] = [];
  /** Until when no disk is reserved in a topology, because no node there had room for the last pod. */
  readonly fullUntil = new Map<string, number>();
  /** The uids of the claims for which the driver may be making a disk, with when we last saw each. */
  readonly provisioning = new Map<string, number>();
  /** When this replica last parked a disk for a snapshot. */
  parkedAt = 0;
  /** Why the API server refused our last write to one of the pool's volumes, until it accepts one. */
  refusal: string | undefined;
  private peaks: readonly Peak[] = [];

  add(total: Exclude<keyof Totals, 'coldReasons'>, amount = 1): void {
    this.totals[total] = Math.round(10 * ((this.totals[total] ?? 0) + amount)) / 10;
  }

  noteDemand(pool: Pool, disks: number, now: number): void {
    if (pool.idleTimeout === Infinity) return;
    this.peaks = peakHistory([...this.peaks, peakAt(disks, now, pool.idleTimeout)], pool.idleTimeout);
  }

  /** The peaks in the status, with those that have not reached it yet. */
  demand({ status, idleTimeout }: Pool): Peak[] {
    const recorded = (status.demand ?? []).map(({ disks, until }) => ({ disks, until: Date.parse(until) }));
    return idleTimeout === Infinity ? [] : peakHistory([...recorded, ...this.peaks], idleTimeout);
  }

  lastSnapshotStarted({ status }: Pool): number {
    return Math.max(this.parkedAt, Date.parse(status.lastSnapshotStarted ?? '') || 0);
  }
}
