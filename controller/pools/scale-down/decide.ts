import { wait, type Wait } from '../../kube/requeue';
import type { Pool } from '../model/pool';
import type { Volume } from '../model/volume';
import { type Peak, recentPeak } from '../state/demand';
import type { DiskIndex } from '../state/disk-index';
import type { Retirement } from '../volume/retirement';

export type ScaleDownDecision =
  Wait | { readonly action: 'retire'; readonly volume: Volume; readonly reason: Retirement };

/** The next idle disk that the pool can do without, or else when there may be one. */
export function decideScaleDown(pool: Pool, disks: DiskIndex, demand: readonly Peak[], now: number): ScaleDownDecision {
  const [coldest] = disks.idle;
  if (!coldest) return wait();
  if (disks.idle.length > pool.maxIdle) return { action: 'retire', volume: coldest, reason: 'TooManyIdle' };
  // Without a record there is no telling what was needed.
  if (pool.idleTimeout === Infinity || !pool.status.demand) return wait();

  const peak = recentPeak(demand, now, pool.idleTimeout);
  const peakEnds = (peak?.until ?? Infinity) + pool.idleTimeout;
  const needed = Math.max(disks.busy + pool.spares, peak?.disks ?? 0);
  if (disks.busy + disks.idle.length <= needed) return wait(peakEnds);

  // A recent disk was made because the idle ones were out of a job's reach, so it neither goes nor pushes one out.
  const matures = ({ created }: Volume) => created + pool.idleTimeout;
  const kept = disks.all('in_use', 'returning', 'idle');
  const recent = kept.filter((disk) => now < matures(disk));
  const volume = kept.length - recent.length > needed && disks.idle.find((disk) => now >= matures(disk));
  if (volume) return { action: 'retire', volume, reason: 'Unneeded' };
  return wait(recent.reduce((earliest, disk) => Math.min(earliest, matures(disk)), peakEnds));
}
