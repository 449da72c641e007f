import type { FailedStart } from '../../../lib/api/cache-pool';
import type { PoolDeps } from '../deps';
import type { Pool } from '../model/pool';
import { snapshotExists } from '../state/snapshots';
import { afterFailure, afterStart, current, setAside } from './blame';

/** A snapshot on whose clone a pod started this recently is sound, whatever becomes of other pods. */
const PROVEN_FOR = 10 * 60_000;

/** How many starts in a row have to pass a spare's zone by, before the spare moves. */
export const RECENT_STARTS = 8;

/**
 * Notes in each pool's state how and where its pods start.
 *
 * @param onVerdict hears when a pool sets a snapshot aside, or takes one back
 */
export function followOutcomes(deps: PoolDeps, onVerdict: (pool: Pool) => void): void {
  const { runtime, informers, index } = deps;
  const { clock } = runtime;
  /** By the name of the volume: the uid of the last pod whose outcome is noted. */
  const noted = new Map<string, string>();
  informers.volumes.onChange(({ name }, { after }) => after ?? noted.delete(name));
  const exists = (name: string) => snapshotExists(deps, name);

  function update(pool: Pool, change: (failures: readonly FailedStart[]) => FailedStart[]): void {
    const state = index.of(pool);
    const before = setAside(state.failedStarts).join();
    state.failedStarts = change(current(state.failedStarts, exists, clock.now()));
    // Not from within the index's own listeners, since the verdict makes it sort every disk again.
    if (setAside(state.failedStarts).join() !== before) clock.after(0, () => onVerdict(pool));
  }

  index.onChange((volume, pool, { pod, result }) => {
    const failed = result === 'cannot-start';
    if (!pod || noted.get(volume.name) === pod.uid || !(failed || pod.progress.started)) return;
    noted.set(volume.name, pod.uid);
    const state = index.of(pool);
    const { fleet = pod.namespace, scheduledAt: time = clock.now() } = pod;
    const snapshot = volume.clone?.snapshot;
    if (failed) {
      const proven = time < (state.provenAt.get(snapshot ?? '') ?? -Infinity) + PROVEN_FOR;
      const failure = { fleet, disk: volume.name, time: new Date(time).toISOString() };
      const origin = snapshot ? !proven && { snapshot } : volume.unused && { blank: true };
      return update(pool, (failures) => afterFailure(failures, { ...failure, ...origin }));
    }
    state.recentStarts = [{ topology: volume.topology, time }, ...state.recentStarts].slice(0, RECENT_STARTS);
    if (snapshot) state.provenAt.set(snapshot, Math.max(time, state.provenAt.get(snapshot) ?? 0));
    for (const name of state.provenAt.keys()) if (!exists(name)) state.provenAt.delete(name);
    update(pool, (failures) => afterStart(failures, { fleet, snapshot, time }));
  });
}
