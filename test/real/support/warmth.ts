import assert from 'node:assert/strict';
import type { Job, JobQueue } from './jobs';
import { atEnd, cluster } from './node';

/** A job is warm if it finds the file that an earlier one left. */
const stepFor = (seconds: number) =>
  `if [ -e /cache/npm/mark ]; then echo found the mark; fi; touch /cache/npm/mark; sleep ${seconds}`;

export const isWarm = (job: Job) => job.output.includes('found the mark');

/** Queues jobs of 2 to 6 s all at once on a fleet that keeps npm's cache. Resolves to them in the order they started. */
export async function runBurst(github: JobQueue, label: string, count: number) {
  const jobs = await Promise.all(
    Array.from({ length: count }, (_, n) => github.run(label, stepFor(2 + ((3 * n) % 5)))),
  );
  for (const { result, output } of jobs) assert.equal(result, 'Succeeded', output);
  return jobs.sort((a, b) => a.startedAt - b.startedAt);
}

/** Follows the disks of one StorageClass from now on, and notes when each pod appears. */
export async function observe(storageClass: string) {
  const seen = { disksMade: 0, disksDeleted: 0, podCreatedAt: new Map<string, number>() };
  const onVolume = ({ spec }, type: string) => {
    if (spec.storageClassName !== storageClass) return;
    if (type === 'ADDED') seen.disksMade++;
    if (type === 'DELETED') seen.disksDeleted++;
  };
  const onPod = ({ metadata }, type: string) => type === 'ADDED' && seen.podCreatedAt.set(metadata.name, Date.now());
  atEnd(await cluster.watch('PersistentVolume', onVolume));
  atEnd(await cluster.watch('Pod', onPod));
  return seen;
}
