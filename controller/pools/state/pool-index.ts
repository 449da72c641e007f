import type { Clock } from '../../kube/clock';
import { keyOf } from '../../kube/resource';
import type { PoolInformers } from '../informers';
import { namesOf } from '../model/node';
import type { Pool } from '../model/pool';
import type { Volume } from '../model/volume';
import { type Peak, peakAt, peakHistory } from './demand';
import { DiskIndex } from './disk-index';
import { diskStateOf, GROUP_OF, type VolumeUsers } from './disk-state';
import { ownerOf } from './ownership';
import type { ReleaseTracker } from './release-tracker';

/** What one replica has worked out about one pool. It is rebuilt from the objects at each start. */
export class PoolState {
  readonly disks = new DiskIndex();
  /** The starts that this replica has counted, on top of those in the status when it began to lead. */
  starts: { warm: number; cold: number } | undefined;
  private peaks: readonly Peak[] = [];

  noteDemand(pool: Pool, disks: number, now: number): void {
    if (pool.idleTimeout === Infinity) return;
    this.peaks = peakHistory([...this.peaks, peakAt(disks, now, pool.idleTimeout)], pool.idleTimeout);
  }

  /** The peaks in the status, with those that have not reached it yet. */
  demand({ status, idleTimeout }: Pool): Peak[] {
    const recorded = (status.demand ?? []).map(({ disks, until }) => ({ disks, until: Date.parse(until) }));
    return idleTimeout === Infinity ? [] : peakHistory([...recorded, ...this.peaks], idleTimeout);
  }
}

type VolumeListener = (volume: Volume, pool: Pool) => void;

/** Sorts the volumes of every pool by state as the informers change, before any reconciler looks at them. */
export class PoolIndex {
  private readonly pools = new Map<string, PoolState>();
  private readonly listeners: VolumeListener[] = [];

  constructor(
    private readonly informers: PoolInformers,
    private readonly releases: ReleaseTracker,
    private readonly clock: Clock,
  ) {
    const { pools, volumes, claims, pods, attachments, nodes } = informers;
    volumes.onChange((volume, { before, after }) => {
      if (before && before.className !== after?.className) this.upsert(before, false);
      this.reindex(after ? [volume] : []);
    });
    claims.onChange((claim) => this.reindex(volumes.find('claim', keyOf(claim))));
    pods.onChange(({ mounts }) => this.reindex(mounts.flatMap(({ claim }) => volumes.find('claim', claim))));
    attachments.onChange(({ volume }) => this.reindex([volumes.get(volume)]));
    nodes.onChange((node, { after }) => {
      if (!after) this.reindex(namesOf(node).flatMap((name) => volumes.find('node', name)));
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
    const { claims, pods, attachments } = this.informers;
    const key = volume.claim?.key ?? '';
    const claim = claims.get(key);
    const naming = pods.find('claim', key);
    return {
      claim,
      pod: naming.find((pod) => this.releases.mayUse(pod, volume))?.name,
      node: attachments.find('volume', volume.name)[0]?.node,
      ending: Boolean(claim?.heldBy) || this.releases.sawPodEnd(volume) || naming.some((pod) => pod.terminating),
    };
  }

  /** For when a StorageClass passes to another pool, or its pool's spec changes. */
  reindexClass(className: string): void {
    const owner = ownerOf(this.informers, className);
    const volumes = this.informers.volumes.find('class', className);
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
    const now = this.clock.now();
    if (present) disks.put(volume, GROUP_OF[diskStateOf(volume, owner, this.usersOf(volume)).is], now);
    else disks.remove(volume.name);
    if (busy !== disks.busy) state.noteDemand(owner.pool, Math.max(busy, disks.busy), now);
    for (const listener of this.listeners) listener(volume, owner.pool);
  }
}
