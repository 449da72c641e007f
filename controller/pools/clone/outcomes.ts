import type { FailedStart } from '../../../lib/api/cache-pool';
import type { PoolDeps } from '../deps';
import type { Pod } from '../model/pod';
import type { Pool } from '../model/pool';
import type { Volume } from '../model/volume';
import { snapshotExists } from '../state/snapshots';
import { afterFailure, afterStart, current, setAside } from './blame';

/** A snapshot on whose clone a pod started this recently is sound, whatever becomes of other pods. */
const PROVEN_FOR = 10 * 60_000;

/** The kubelet tries for ever to mount a damaged filesystem, and nothing may delete its pod. No attach takes this long. */
const NEVER_MOUNTED = 10 * 60_000;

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
  /** By the name of the volume: its last pod, and how far that is noted. */
  const noted = new Map<string, { readonly pod: string; outcome?: 'failed' | 'started'; cancel?: () => void }>();
  informers.volumes.onChange(({ name }, { after }) => {
    if (after) return;
    noted.get(name)?.cancel?.();
    noted.delete(name);
  });
  const exists = (name: string) => snapshotExists(deps, name);

  function update(pool: Pool, change: (failures: readonly FailedStart[]) => FailedStart[]): void {
    const state = index.of(pool);
    const before = setAside(state.failedStarts).join();
    state.failedStarts = change(current(state.failedStarts, exists, clock.now()));
    // Not from within the index's own listeners, since the verdict makes it sort every disk again.
    if (setAside(state.failedStarts).join() !== before) clock.after(0, () => onVerdict(pool));
  }

  function noteFailure(volume: Volume, pool: Pool, pod: Pod, time: number): void {
    const snapshot = volume.clone?.snapshot;
    const proven = time < (index.of(pool).provenAt.get(snapshot ?? '') ?? -Infinity) + PROVEN_FOR;
    const failure = { fleet: pod.fleet ?? pod.namespace, disk: volume.name, time: new Date(time).toISOString() };
    const origin = snapshot ? !proven && { snapshot } : volume.unused && { blank: true };
    update(pool, (failures) => afterFailure(failures, { ...failure, ...origin }));
  }

  function noteStart({ clone, topology }: Volume, pool: Pool, pod: Pod, time: number): void {
    const state = index.of(pool);
    const snapshot = clone?.snapshot;
    state.recentStarts = [{ topology, time }, ...state.recentStarts].slice(0, RECENT_STARTS);
    if (snapshot) state.provenAt.set(snapshot, Math.max(time, state.provenAt.get(snapshot) ?? 0));
    for (const name of state.provenAt.keys()) if (!exists(name)) state.provenAt.delete(name);
    update(pool, (failures) => afterStart(failures, { fleet: pod.fleet ?? pod.namespace, snapshot, time }));
  }

  index.onChange((volume, pool, { pod, result }) => {
    const last = noted.get(volume.name);
    last?.cancel?.();
    if (pod?.scheduledAt === undefined) return;
    const own = last?.pod === pod.uid ? last : { pod: pod.uid };
    noted.set(volume.name, own);
    const { scheduledAt, terminating, progress } = pod;
    const fail = () => {
      own.outcome = 'failed';
      noteFailure(volume, pool, pod, scheduledAt);
    };
    if (progress.started && own.outcome !== 'started') {
      own.outcome = 'started';
      noteStart(volume, pool, pod, scheduledAt);
    }
    if (own.outcome) return;
    // A pod whose containers are restarted in place has no result for as long as it keeps failing.
    if (result === 'cannot-start' || (progress.prepared === 'failed' && !terminating)) fail();
    else if (!progress.mounted && !terminating && !pod.ended && volume.phase === 'Bound')
      own.cancel = clock.after(Math.max(0, scheduledAt + NEVER_MOUNTED - clock.now()), fail);
  });
}
