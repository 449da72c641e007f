import assert from 'node:assert/strict';
import type { Job, JobQueue } from './jobs';
import { atEnd, cluster } from './node';

/** A job is warm if it finds the file that an earlier one left. Without a disk there is no folder to leave it in. */
const stepFor = (seconds: number, coldSeconds: number) =>
  `if [ -e /cache/npm/mark ]; then echo found the mark; else sleep ${coldSeconds}; fi; sleep ${seconds}
   if [ -d /cache/npm ]; then touch /cache/npm/mark; fi`;

export const isWarm = (job: Job) => job.output.includes('found the mark');

/** Queues jobs of 2 to 6 s all at once on a fleet that keeps npm's cache. Resolves to them in the order they started. */
export async function runBurst(github: JobQueue, label: string, count: number, coldSeconds = 0) {
  const jobs = await Promise.all(
    Array.from({ length: count }, (_, n) => github.run(label, stepFor(2 + ((3 * n) % 5), coldSeconds))),
  );
  for (const { result, output } of jobs) assert.equal(result, 'Succeeded', output);
  return jobs.sort((a, b) => a.startedAt - b.startedAt);
}

const initStatusesOf = ({ status }) => status.initContainerStatuses ?? [];

/** The steps of a pod's start, in order, and how each shows in the pod. */
export const STEPS = {
  created: () => true,
  'gate lifted': ({ spec }) => !spec.schedulingGates,
  scheduled: ({ spec }) => spec.nodeName,
  mounted: ({ status }) =>
    status.conditions?.some((each) => each.type === 'PodReadyToStartContainers' && each.status === 'True'),
  'prepare-cache done': (pod) => pod.status.phase !== 'Pending' || initStatusesOf(pod)[0]?.state.terminated,
  running: ({ status }) => status.phase !== 'Pending',
};

/** Follows the disks of one StorageClass from now on, and notes when each pod was first seen at each step. */
export async function observe(storageClass: string) {
  const pods = new Map<string, Record<string, number>>();
  const seen = { disksMade: 0, disksDeleted: 0, attaches: 0, pods, backedOff: new Set<string>() };
  const onVolume = ({ spec }, type: string) => {
    if (spec.storageClassName !== storageClass) return;
    if (type === 'ADDED') seen.disksMade++;
    if (type === 'DELETED') seen.disksDeleted++;
  };
  const onPod = (pod) => {
    const times = pods.get(pod.metadata.name) ?? {};
    for (const [step, isReached] of Object.entries(STEPS)) if (isReached(pod)) times[step] ??= Date.now();
    pods.set(pod.metadata.name, times);
    if (pod.status.conditions?.some(({ reason }) => reason === 'SchedulerError')) seen.backedOff.add(pod.metadata.name);
  };
  atEnd(await cluster.watch('PersistentVolume', onVolume));
  atEnd(await cluster.watch('VolumeAttachment', (_, type) => type === 'ADDED' && seen.attaches++));
  atEnd(await cluster.watch('Pod', onPod));
  return seen;
}
