// What `warmfleet status` shows: sums of the records on a pool's volumes.
import type { JobRecord } from '../lib/api/job-record';
import { usedBytesOf } from '../lib/api/job-report';
import { type ClusterDisk, type ClusterPool, isRepository, NotFound, unpurgedIn } from './pools';

export interface Filter {
  readonly repo?: string;
  readonly run?: number;
  readonly disk?: string;
}

export interface RepositoryStatus {
  /** The empty name stands for the scopes that repositories share. */
  name: string;
  disks: number;
  bytes: number;
  /** Its size on the disk where it is largest. */
  largestBytes: number;
  jobs: number;
  warm: number;
  /** The jobs that were cold because a full disk had dropped their scope. */
  evicted: number;
  lastJob: number;
}

export interface PoolStatus {
  readonly name: string;
  readonly ready: ClusterPool['ready'];
  readonly disks: Partial<Record<ClusterDisk['state'], number>>;
  readonly bytes: number;
  readonly usedBytes: number;
  /** When the oldest job on record ended, in seconds since 1970. */
  readonly recordsSince: number | undefined;
  readonly purge: { readonly number: number; readonly disksLeft: number } | undefined;
  readonly repositories: readonly RepositoryStatus[];
  /** Only with a filter. Newest first. */
  readonly jobs?: readonly (JobRecord & { readonly disk: string })[];
}

export function statusOf(pools: readonly ClusterPool[], filter: Filter): PoolStatus[] {
  const { repo, run, disk } = filter;
  const statuses = pools.map((pool) => poolStatusOf(pool, filter));
  if ((repo ?? run ?? disk) === undefined) return statuses;
  const hasMatch = ({ jobs = [], repositories, disks }: PoolStatus) =>
    disk === undefined ? jobs.length + repositories.length > 0 : Object.keys(disks).length > 0;
  if (statuses.some(hasMatch)) return statuses.filter(hasMatch);
  throw new NotFound(
    disk === undefined
      ? `no disk has a record of ${repo ?? `run ${run}`}. A job is on record from its end, until its disk has had ten more or is deleted. The controller's log has every job.`
      : `no pool has the disk ${disk}.`,
  );
}

function poolStatusOf(pool: ClusterPool, { repo, run, disk }: Filter): PoolStatus {
  const disks = pool.disks.filter(({ name }) => disk === undefined || name === disk);
  const all = disks.flatMap(({ name, jobs }) => jobs.map((job) => ({ ...job, disk: name })));
  const isWanted = (name: string | undefined) => repo === undefined || isRepository(name, repo);
  const jobs = all.filter((job) => isWanted(job.repository) && (run === undefined || job.run === run));
  const counts: PoolStatus['disks'] = {};
  for (const { state } of disks) counts[state] = (counts[state] ?? 0) + 1;
  const oldest = all.reduce((first, { ended = Infinity }) => Math.min(first, ended), Infinity);
  return {
    name: pool.name,
    ready: pool.ready,
    disks: counts,
    bytes: disks.reduce((sum, { bytes }) => sum + bytes, 0),
    usedBytes: disks.reduce((sum, { report, bytes }) => sum + usedBytesOf(report.disk, bytes), 0),
    recordsSince: Number.isFinite(oldest) ? oldest : undefined,
    purge: pool.purge && { number: pool.purge.number, disksLeft: unpurgedIn(pool).length },
    repositories: run === undefined ? repositoriesOn(disks).filter(({ name }) => isWanted(name)) : [],
    jobs: (repo ?? run ?? disk) === undefined ? undefined : jobs.sort((a, b) => (b.ended ?? 0) - (a.ended ?? 0)),
  };
}

function repositoriesOn(disks: readonly ClusterDisk[]): RepositoryStatus[] {
  const rows = new Map<string, RepositoryStatus>();
  const rowOf = (name: string) => {
    const row = rows.get(name) ?? {
      name,
      disks: 0,
      bytes: 0,
      largestBytes: 0,
      jobs: 0,
      warm: 0,
      evicted: 0,
      lastJob: 0,
    };
    rows.set(name, row);
    return row;
  };
  for (const { report, jobs } of disks) {
    for (const { name, bytes, lastUsed } of report.repositories ?? []) {
      const row = rowOf(name);
      row.disks++;
      row.bytes += bytes;
      row.largestBytes = Math.max(row.largestBytes, bytes);
      row.lastJob = Math.max(row.lastJob, lastUsed);
    }
    for (const { repository, warm = false, why, ended = 0 } of jobs) {
      if (repository === undefined) continue;
      const row = rowOf(repository);
      row.jobs++;
      row.warm += +warm;
      row.evicted += +(why === 'Evicted');
      row.lastJob = Math.max(row.lastJob, ended);
    }
  }
  return [...rows.values()].sort((a, b) => b.bytes - a.bytes || b.jobs - a.jobs);
}
