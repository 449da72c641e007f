// Counts each job as warm or cold, tells its pod which it is and why, and passes on what else the pod reports.
import { COLD_REASONS, type ColdReason, DROP_REASONS } from '../../lib/api/cold-reasons';
import type { JobRecord } from '../../lib/api/job-record';
import { asCount, type DropReport } from '../../lib/api/job-report';
import { keyOf, PODS } from '../kube/resource';
import type { Runtime } from '../kube/runtime';
import type { PoolInformers } from './informers';
import type { PoolMetrics } from './metrics';
import type { Pod } from './model/pod';
import { type Pool, POOLS } from './model/pool';
import { topologyKey, type Volume } from './model/volume';
import type { Job } from './state/job-tracker';
import { ownerOf } from './state/ownership';
import type { PoolIndex } from './state/pool-index';

/** A disk that has been idle for less than this may have come after the scheduler's choice. */
const SCHEDULER_LAG = 1000;

interface StartsDeps {
  readonly runtime: Runtime;
  readonly informers: PoolInformers;
  readonly index: PoolIndex;
  readonly metrics: PoolMetrics;
  readonly leads: (pool: Pool) => boolean;
}

interface PodWait {
  /** Why the pod gets a new disk, if it does. */
  readonly reason?: ColdReason;
  readonly gateSeconds?: number;
}

/** How far we have dealt with the job of a volume's present claim. */
interface Done {
  readonly claim?: string;
  readonly wait: PodWait;
  /** The volume as the pod found it. */
  readonly volume: Volume;
  told?: boolean;
  counted?: boolean;
  drops: number;
  record?: JobRecord;
}

export class Starts {
  /** By the uid of the pod. */
  private readonly waits = new Map<string, PodWait>();
  /** By the name of the volume. */
  private readonly done = new Map<string, Done>();

  constructor(private readonly deps: StartsDeps) {
    const { informers, index } = deps;
    const { pods, claims, volumes } = informers;
    index.onChange((volume, pool, job) => this.observe(volume, pool, job));
    pods.onChange(({ uid }, { after }) => after ?? this.waits.delete(uid));
    volumes.onChange(({ name }, { after }) => {
      if (after?.claim?.uid !== this.done.get(name)?.claim) this.done.delete(name);
    });
    // The scheduler names a node on a claim when it has found no idle disk for it there.
    claims.onChange((claim, { before, after }) => {
      const pool = after?.selectedNode && !before?.selectedNode && ownerOf(informers, claim.className)?.pool;
      if (!pool || claim.volumeName) return;
      const { disks } = index.of(pool);
      const now = deps.runtime.clock.now();
      const wasPassedOver = disks.idle.some((disk) => (disks.entry(disk)?.since ?? 0) < now - SCHEDULER_LAG);
      const wasReturning = disks.count('idle') + disks.count('returning') > 0;
      const reason = wasPassedOver ? 'WrongZone' : wasReturning ? 'DiskReturning' : 'NoIdleDisk';
      for (const pod of pods.find('claim', keyOf(claim)))
        if (!this.waits.get(pod.uid)?.reason) this.note(pod, { reason });
    });
  }

  note(pod: Pod, wait: PodWait): void {
    const { uid } = pod;
    if (this.deps.informers.pods.get(keyOf(pod))?.uid === uid) this.waits.set(uid, { ...this.waits.get(uid), ...wait });
  }

  /** The record of the job of a volume's present claim, once that has ended. */
  recordOf({ name }: Volume): JobRecord | undefined {
    return this.done.get(name)?.record;
  }

  private observe(volume: Volume, pool: Pool, { pod, ran, fleet }: Job): void {
    if (!pod?.progress.started) return;
    const { runtime, index, metrics, leads } = this.deps;
    const state = index.of(pool);
    let done = this.done.get(volume.name);
    if (!done) {
      done = { claim: volume.claim?.uid, wait: this.waits.get(pod.uid) ?? {}, volume, drops: 0 };
      this.done.set(volume.name, done);
      state.lastStart.set(fleet, Math.max(state.lastStart.get(fleet) ?? 0, pod.scheduledAt ?? 0));
    }
    // A pod that has left a node makes room there.
    if (pod.terminating || pod.ended) state.fullUntil.delete(topologyKey(volume));
    // A replica that does not lead marks each of these too, so that it does not count it again after a failover.
    const { disk, job, drops = [] } = pod.progress.report;
    if (leads(pool)) for (const drop of drops.slice(done.drops)) this.tellDrop(volume, pool, drop);
    done.drops = Math.max(done.drops, drops.length);
    const cold = whyCold(done.volume, pod, done.wait);
    // Where a disk has scopes, only the job can tell whether it is warm.
    if (!done.told && (job ?? !disk)) {
      done.told = true;
      if (leads(pool)) runtime.events.record(PODS, pod, eventFor(done.volume, cold, done.wait));
    }
    if (!ran || done.counted) return;
    done.counted = true;
    done.record = recordOf(pod, cold);
    if (!leads(pool)) return;
    if (done.record)
      runtime.log.info('A job has ended.', { pool: pool.name, disk: volume.name, fleet, ...done.record });
    if (job?.repository) metrics.countJob(pool, job.repository, cold ? 'cold' : 'warm');
    if (job?.result === 'unknown') this.tellUnknown(pool, pod);
    state.add(cold ? 'coldStarts' : 'warmStarts');
    metrics.starts.labels(pool.name, cold ? 'cold' : 'warm').inc();
    if (!cold) return;
    const { coldReasons } = state.totals;
    state.totals.coldReasons = { ...coldReasons, [cold]: (coldReasons?.[cold] ?? 0) + 1 };
    metrics.coldStarts.labels(pool.name, cold).inc();
  }

  private tellDrop({ name }: Volume, pool: Pool, { reason, count, repository }: DropReport): void {
    this.deps.metrics.drops.labels(pool.name, reason).inc(count);
    const message = `Disk ${name} lost a cache${repository ? ` of ${repository}` : ''}: ${DROP_REASONS[reason]} (${reason}).`;
    this.deps.runtime.events.record(POOLS, pool, { type: 'Normal', reason: 'CacheDropped', message });
  }

  private tellUnknown(pool: Pool, { fleet, namespace }: Pod): void {
    this.deps.metrics.unknownResults.labels(pool.name).inc();
    const message =
      `A job of ${fleet ?? namespace} ended with a result that warmfleet could not read from the runner's log. Such a ` +
      'job has not passed, so its disk is not snapshotted, and afterJob ReuseIfPassed deletes it. Upgrade warmfleet.';
    this.deps.runtime.events.record(POOLS, pool, { type: 'Warning', reason: 'UnknownResult', message });
  }
}

/** The pod has looked at the disk, so its word counts before our own record. */
function whyCold(volume: Volume, { progress: { prepared, report } }: Pod, { reason }: PodWait): ColdReason | undefined {
  const { job, disk } = report;
  if (disk ? job?.warm : prepared === 'warm' || (prepared === undefined && !volume.unused)) return undefined;
  // On a disk that no job had used, the cause lies in how the pod got that disk.
  if (job?.why && !(job.why === 'NewScope' && volume.unused)) return job.why;
  if (prepared === 'emptied') return 'Emptied';
  return volume.firstClaim ? (reason ?? 'Unknown') : 'UnusedDisk';
}

function recordOf(
  { name, created, progress: { report, runnerTimes } }: Pod,
  why: ColdReason | undefined,
): JobRecord | undefined {
  if (!report.job) return undefined;
  const { folders: _, ...job } = report.job;
  const [started = NaN, ended = NaN] = runnerTimes ?? [];
  return {
    ...job,
    warm: !why,
    why,
    pod: name,
    ended: asCount(ended / 1000),
    waited: asCount((started - created) / 1000),
  };
}

function eventFor({ name, clone }: Volume, cold: ColdReason | undefined, { gateSeconds }: PodWait) {
  const disk = cold
    ? `is cold: ${COLD_REASONS[cold]} (${cold})`
    : clone
      ? `is a clone of the snapshot of ${clone.taken}`
      : "has an earlier job's files";
  const waited = gateSeconds === undefined ? '' : ` The pod waited ${gateSeconds.toFixed(0)} s at the scheduling gate.`;
  return { type: 'Normal', reason: cold ? 'ColdDisk' : 'WarmDisk', message: `Disk ${name} ${disk}.${waited}` } as const;
}
