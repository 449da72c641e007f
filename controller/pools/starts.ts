// Counts each job as warm or cold, and tells its pod which it is and why.
import { COLD_REASONS, type ColdReason } from '../../lib/api/cold-reasons';
import { keyOf, PODS } from '../kube/resource';
import type { Runtime } from '../kube/runtime';
import type { PoolInformers } from './informers';
import type { PoolMetrics } from './metrics';
import type { Pod } from './model/pod';
import type { Pool } from './model/pool';
import { topologyKey, type Volume } from './model/volume';
import type { Job } from './state/job-tracker';
import { ownerOf } from './state/ownership';
import type { PoolIndex } from './state/pool-index';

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

export class Starts {
  /** By the uid of the pod. */
  private readonly waits = new Map<string, PodWait>();
  /** By the name of the volume: how far we have dealt with the job of its present claim. */
  private readonly done = new Map<string, { readonly claim?: string; cold?: ColdReason; counted?: boolean }>();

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
      const reason = disks.count('idle') ? 'WrongZone' : disks.count('returning') ? 'DiskReturning' : 'NoIdleDisk';
      for (const pod of pods.find('claim', keyOf(claim)))
        if (!this.waits.get(pod.uid)?.reason) this.note(pod, { reason });
    });
  }

  note(pod: Pod, wait: PodWait): void {
    const { uid } = pod;
    if (this.deps.informers.pods.get(keyOf(pod))?.uid === uid) this.waits.set(uid, { ...this.waits.get(uid), ...wait });
  }

  private observe(volume: Volume, pool: Pool, { pod, ran, fleet }: Job): void {
    if (!pod?.progress.started) return;
    const { runtime, index, metrics, leads } = this.deps;
    const state = index.of(pool);
    let done = this.done.get(volume.name);
    if (!done) {
      const wait = this.waits.get(pod.uid) ?? {};
      done = { claim: volume.claim?.uid, cold: whyCold(volume, pod, wait) };
      this.done.set(volume.name, done);
      state.lastStart.set(fleet, Math.max(state.lastStart.get(fleet) ?? 0, pod.scheduledAt ?? 0));
      state.lastTopology = volume.topology;
      if (leads(pool)) runtime.events.record(PODS, pod, eventFor(volume, done.cold, wait));
    }
    // A pod that has left a node makes room there.
    if (pod.terminating || pod.ended) state.fullUntil.delete(topologyKey(volume));
    if (!ran || done.counted) return;
    // A replica that does not lead marks the job too, so that it does not count it again after a failover.
    done.counted = true;
    if (!leads(pool)) return;
    const { cold } = done;
    state.add(cold ? 'coldStarts' : 'warmStarts');
    metrics.starts.labels(pool.name, cold ? 'cold' : 'warm').inc();
    if (!cold) return;
    const { coldReasons } = state.totals;
    state.totals.coldReasons = { ...coldReasons, [cold]: (coldReasons?.[cold] ?? 0) + 1 };
    metrics.coldStarts.labels(pool.name, cold).inc();
  }
}

/** prepare-cache has looked at the disk, so its word counts before our own record. */
function whyCold(volume: Volume, { progress: { prepared } }: Pod, { reason }: PodWait): ColdReason | undefined {
  if (prepared === 'emptied') return 'Emptied';
  if (prepared === 'warm' || (prepared !== 'blank' && !volume.unused)) return undefined;
  return volume.firstClaim ? (reason ?? 'Unknown') : 'UnusedDisk';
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
