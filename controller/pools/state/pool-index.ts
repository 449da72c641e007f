import { helperClassesOf } from '../../../lib/api/pool-defaults';
import { keyOf } from '../../kube/resource';
import type { Runtime } from '../../kube/runtime';
import type { PoolInformers } from '../informers';
import { namesOf, podFitsNode } from '../model/node';
import type { Pool } from '../model/pool';
import type { Volume } from '../model/volume';
import { diskStateOf, type VolumeUsers } from './disk-state';
import { type Job, type JobTracker, leavesWarm } from './job-tracker';
import { ownerOf } from './ownership';
import { PoolState } from './pool-state';
import type { ReleaseTracker } from './release-tracker';

type VolumeListener = (volume: Volume, pool: Pool, job: Job) => void;

/** Sorts the volumes of every pool by state as the informers change, before any reconciler looks at them. */
export class PoolIndex {
  private readonly pools = new Map<string, PoolState>();
  private readonly listeners: VolumeListener[] = [];

  constructor(
    private readonly informers: PoolInformers,
    private readonly releases: ReleaseTracker,
    private readonly jobs: JobTracker,
    private readonly runtime: Pick<Runtime, 'clock' | 'namespace'>,
  ) {
    const { pools, volumes, claims, pods, attachments, nodes } = informers;
    volumes.onChange((volume, { before, after }) => {
      if (before && before.className !== after?.className) this.upsert(before, false);
      this.reindex(after ? [volume] : []);
    });
    claims.onChange((claim) =>
      this.reindex([...volumes.find('claim', keyOf(claim)), claim.helper && volumes.get(claim.volumeName ?? '')]),
    );
    pods.onChange(({ mounts }) => this.reindex(mounts.flatMap(({ claim }) => volumes.find('claim', claim))));
    releases.forced.onForget((claim) => this.reindex(volumes.find('claim', claim)));
    attachments.onChange(({ volume }) => this.reindex([volumes.get(volume)]));
    nodes.onChange((node, { before, after }) => {
      if (!before || !after) this.reindex(namesOf(node).flatMap((name) => volumes.find('node', name)));
    });
    pools.onChange(({ uid }, { after }) => after ?? this.pools.delete(uid));
  }

  /** Hears of each volume of a pool when it, or anything that bears on it, has changed. */
  onChange(listener: VolumeListener): void {
    this.listeners.push(listener);
  }

  of({ uid }: Pool): PoolState {
    const state = this.pools.get(uid) ?? new PoolState();
    this.pools.set(uid, state);
    return state;
  }

  usersOf(volume: Volume): VolumeUsers {
    const { claims, pods, attachments, nodes } = this.informers;
    const key = volume.claim?.key ?? '';
    const claim = claims.get(key);
    const naming = pods.find('claim', key).filter((pod) => this.releases.mayUse(pod, volume));
    const { exited, neverAttaches } = this.releases.evidenceFor(volume);
    // A node that is being drained or shut down may be gone before it has unmounted the disk.
    const lastNode = nodes.get(exited?.node ?? '');
    return {
      ownNamespace: this.runtime.namespace,
      helper: claims.find('helperOn', volume.name)[0]?.name,
      claim,
      pod: naming[0]?.name,
      node: attachments.find('volume', volume.name)[0]?.node,
      exitedOn: lastNode && podFitsNode(lastNode, exited?.constraints ?? {}) ? lastNode.name : undefined,
      forced: neverAttaches ? this.releases.forced.naming(key)?.name : undefined,
      ending:
        Boolean(claim?.heldBy) ||
        this.releases.sawPodEnd(volume) ||
        naming.some(({ terminating, progress }) => terminating || progress.runnerExited),
    };
  }

  /** For when a StorageClass passes to another pool, or its pool's spec changes. */
  reindexClass(className: string): void {
    const owner = ownerOf(this.informers, className);
    const volumes = [className, ...helperClassesOf(className)].flatMap((name) =>
      this.informers.volumes.find('class', name),
    );
    for (const pool of this.informers.pools.find('class', className)) {
      if (pool !== owner?.pool) for (const { name } of volumes) this.of(pool).disks.remove(name);
    }
    this.reindex(volumes);
  }

  private reindex(volumes: readonly (Volume | undefined)[]): void {
    for (const volume of volumes) if (volume) this.upsert(volume, true);
  }

  private upsert(volume: Volume, present: boolean): void {
    const owner = ownerOf(this.informers, volume.className);
    if (!owner) return;
    const state = this.of(owner.pool);
    const { disks } = state;
    const { busy } = disks;
    const now = this.runtime.clock.now();
    const job = present ? this.jobs.observe(volume) : {};
    if (present) disks.put(volume, diskStateOf(volume, owner, this.usersOf(volume)).is, now, leavesWarm(job, volume));
    else disks.remove(volume.name);
    if (busy !== disks.busy) state.noteDemand(owner.pool, Math.max(busy, disks.busy), now);
    for (const listener of this.listeners) listener(volume, owner.pool, job);
  }
}
