import type { PoolDeps } from '../deps';
import { type Contents, contentsIn } from '../model/contents';
import type { Pool } from '../model/pool';
import type { Volume } from '../model/volume';
import type { Job } from '../state/job-tracker';
import type { PoolState } from '../state/pool-state';
import { usableSnapshots } from '../state/snapshots';
import { isWorthSnapshot } from './worth';

const RECENT_JOBS = 200;

interface Seen {
  /** The repositories of the recent jobs, by the uids of their pods, oldest first. */
  readonly jobs: Map<string, number>;
  /** `after` is when the snapshot before began. */
  turnedDown?: { readonly after: number; readonly since: number; jobs: number; last?: string };
}

/** Follows what pods report of their disks, to choose the next snapshot's. After a restart it learns all that again. */
export class SnapshotChoice {
  /** By the name of the volume. */
  private readonly contents = new Map<string, Contents>();
  private readonly pools = new WeakMap<PoolState, Seen>();

  constructor(private readonly deps: PoolDeps) {
    deps.informers.volumes.onChange(({ name }, { after }) => after ?? this.contents.delete(name));
    deps.index.onChange(({ name }, pool, { pod }) => {
      if (!pod?.progress.report.disk || pool.cloneFrom === undefined) return;
      const { report } = pod.progress;
      if (pool.snapshots) this.contents.set(name, contentsIn(report));
      if (!report.job) return;
      const { jobs } = this.of(pool);
      // Where repositories share their scopes, there is one entry for all of them.
      const own = report.repositories?.find(({ id, name: its }) => id === 0 || its === report.job?.repository);
      if (own) jobs.set(pod.uid, own.id);
      const [oldest = ''] = jobs.keys();
      if (jobs.size > RECENT_JOBS) jobs.delete(oldest);
    });
  }

  contentsOf({ name }: Volume): Contents {
    return this.contents.get(name) ?? new Map();
  }

  /** For a disk whose job has passed while a snapshot is due. */
  accepts(volume: Volume, pool: Pool, { pod }: Job): boolean {
    const { index, runtime } = this.deps;
    const [state, seen, now] = [index.of(pool), this.of(pool), runtime.clock.now()];
    const after = state.lastSnapshotStarted(pool);
    if (seen.turnedDown?.after !== after) seen.turnedDown = { after, since: now, jobs: 0 };
    const { turnedDown } = seen;
    const prepared = pod?.progress.prepared;
    const others = pool.afterJob === 'Discard' ? [] : state.disks.all('in_use', 'returning', 'idle');
    const input = {
      contents: this.contentsOf(volume),
      // A clone that is blank shows that its snapshot has nothing to lose.
      fromNothing: prepared === 'emptied' || (!volume.clone && (prepared ? prepared === 'blank' : volume.unused)),
      snapshot: usableSnapshots(this.deps, pool)[0]?.contents,
      others: others.map((disk) => this.contentsOf(disk)),
      jobs: this.jobsFor(pool),
      turnedDown,
      patience: pool.snapshots?.every ?? 0,
    };
    if (isWorthSnapshot(input, now)) return true;
    if (turnedDown.last !== volume.claim?.uid) turnedDown.jobs++;
    turnedDown.last = volume.claim?.uid;
    return false;
  }

  /** The jobs of every pool that clones this one's snapshots count. */
  private jobsFor({ name, snapshots }: Pool): Map<number, number> {
    const counts = new Map<number, number>();
    for (const pool of this.deps.informers.pools.find('cloneFrom', name)) {
      if (pool.name !== name && !snapshots?.allowedPools.includes(pool.name)) continue;
      for (const id of this.of(pool).jobs.values()) counts.set(id, (counts.get(id) ?? 0) + 1);
    }
    return counts;
  }

  private of(pool: Pool): Seen {
    const state = this.deps.index.of(pool);
    const seen = this.pools.get(state) ?? { jobs: new Map() };
    this.pools.set(state, seen);
    return seen;
  }
}
