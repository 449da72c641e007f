import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { localVolume, newDisk } from '../../cache/node';
import { DiskType } from '../../../constructs';
import { NOTES } from '../../../lib/api/disk';
import type { JobEvent } from '../../support/job-events';
import { eventually } from '../../support/eventually';
import { addFleet, addPool, chartFor, deploy } from './fleet';
import type { Job, JobQueue } from './jobs';
import { atEnd, cluster } from './node';

/** One runner at a time on one ext4 disk. It needs no controller: the disk is offered again whenever it is released. */
export class OneDiskFleet {
  /** Every container's termination message, by the pod's name and then the container's. */
  readonly messages: Record<string, Record<string, string>> = {};
  private isHeld = false;

  private constructor(
    private readonly github: JobQueue,
    private readonly name: string,
    readonly disk: ReturnType<typeof newDisk>,
  ) {}

  static async start(github: JobQueue, name: string, kind, keep, props = {}) {
    const fleet = new OneDiskFleet(github, name, newDisk(name, { size: '1G', inodes: 65_536 }));
    const chart = chartFor(name);
    const pool = addPool(chart, { disk: DiskType.custom({ provisioner: 'kubernetes.io/no-provisioner' }) });
    addFleet(chart, kind, { cache: { pool, keep }, ...props });
    const volume = localVolume(pool, name, fleet.disk.path);
    volume.spec.capacity.storage = '1Gi';
    atEnd(await cluster.watch('PersistentVolume', (changed) => fleet.offerIfReleased(changed)));
    const reminder = setInterval(() => fleet.remindScheduler(), 3000);
    atEnd(() => clearInterval(reminder));
    atEnd(await cluster.watch('Pod', (pod) => fleet.noteMessages(pod)));
    const objects = chart.toJson().filter(({ kind }) => !/^(CachePool|ValidatingAdmissionPolicy)/.test(kind));
    const isPoolBinding = ({ metadata }) => metadata.name.startsWith('warmfleet-pool-');
    await deploy(
      chart,
      [volume, ...objects.filter((object) => !isPoolBinding(object))].map((each) => ({ apiVersion: 'v1', ...each })),
    );
    return fleet;
  }

  queue(...steps: string[]) {
    return this.github.queue(this.name, ...steps);
  }

  /** Waits for a job to end with this result, and for its pod to go. */
  async outputOf(job: Job, result = 'Succeeded') {
    await this.github.completion(job);
    assert.equal(job.result, result, job.output);
    await this.podIsGone(job);
    return job.output.trim();
  }

  passes(...steps: string[]) {
    return this.outputOf(this.queue(...steps));
  }

  passesFor(event: JobEvent, ...steps: string[]) {
    return this.outputOf(this.github.queueFor(event, this.name, ...steps));
  }

  /** Waits for a file in the folder that the pod has at /warmfleet/state. */
  hasNote(name: string) {
    return eventually(() => existsSync(join(this.disk.path, NOTES, name)), { within: 600_000 });
  }

  /** Loses what a node that dies now would lose: all that has not reached the block device. */
  async crash(job: Job) {
    const { path } = this.disk;
    // The journal commits every few seconds, while the files' contents wait for half a minute.
    this.disk.run(`touch ${NOTES}/commit; sync ${NOTES}/commit`);
    execFileSync('cp', [`${path}.img`, `${path}.crashed`]);
    this.isHeld = true;
    await cluster.delete('Pod', `${this.name}/${job.runner}`, { gracePeriodSeconds: 1 });
    await this.github.completion(job);
    const volume = () => cluster.get('PersistentVolume', this.name);
    await eventually(async () => (await volume()).status.phase === 'Released', { within: 300_000 });
    execFileSync('umount', ['--lazy', path]);
    execFileSync('mount', ['-o', 'loop', `${path}.crashed`, path]);
    this.isHeld = false;
    this.offerIfReleased(await volume());
  }

  private podIsGone({ runner }: Job) {
    return eventually(async () => !(await cluster.get('Pod', `${this.name}/${runner}`)), {
      within: 300_000,
      every: 250,
    });
  }

  private offerIfReleased({ metadata: { name, resourceVersion }, spec, status }) {
    if (name !== this.name || this.isHeld || status.phase !== 'Released' || !spec.claimRef) return;
    // After a conflict, the newer version comes by here.
    cluster
      .patch('PersistentVolume', name, { metadata: { resourceVersion }, spec: { claimRef: null } })
      .catch(() => {});
  }

  /** A pod that waits for the only disk can miss the moment when it is offered. Any change to a volume wakes it. */
  private remindScheduler() {
    const annotations = { 'example.com/reminded': new Date().toISOString() };
    cluster.patch('PersistentVolume', this.name, { metadata: { annotations } }).catch(() => {});
  }

  private noteMessages({ metadata, status: { initContainerStatuses = [], containerStatuses = [] } }) {
    for (const { name, state } of [...initContainerStatuses, ...containerStatuses]) {
      if (state.terminated?.message) (this.messages[metadata.name] ??= {})[name] = state.terminated.message;
    }
  }
}
