// What the controller keeps in memory of the records on a volume: only what its metrics and its decisions need.
import { parseReport, usedBytesOf } from '../../../lib/api/job-report';
import { DISK_ANNOTATION, JOB_COUNT_ANNOTATION } from '../../../lib/api/labels';

export interface DiskNotes {
  /** How many jobs have been recorded on it. */
  readonly jobs: number;
  readonly usedBytes: number;
  /** The last purge that its last pod had finished, if any pod has reported on it. */
  readonly purge: number | undefined;
  readonly repositories: readonly string[];
  /** In the order of `repositories`. */
  readonly sizes: readonly number[];
}

const NO_NOTES: DiskNotes = { jobs: 0, usedBytes: 0, purge: undefined, repositories: [], sizes: [] };

/** Thousands of volumes name the same few repositories, so they share one copy of each name. */
const names = new Map<string, string>();

function shared(name: string): string {
  if (names.size > 10_000) names.clear();
  if (!names.has(name)) names.set(name, name);
  return names.get(name) ?? name;
}

export function notesIn(annotations: Readonly<Record<string, string>>, capacity: number): DiskNotes {
  const { [DISK_ANNOTATION]: report, [JOB_COUNT_ANNOTATION]: jobs } = annotations;
  if ((report ?? jobs) === undefined) return NO_NOTES;
  const { disk, repositories = [] } = parseReport(report);
  return {
    jobs: Math.abs(parseInt(jobs ?? '', 10)) || 0,
    usedBytes: usedBytesOf(disk, capacity),
    purge: disk?.purge,
    repositories: repositories.map(({ name }) => shared(name)),
    sizes: repositories.map(({ bytes }) => bytes),
  };
}
