import { keyOf } from '../kube/resource';
import type { Caches } from './caches';
import { type Peak, peakAt, staircase } from './demand';
import { type DiskState, Inventory } from './inventory';
import { type Owner, ownerOf, whyNotOurs } from './ownership';
import type { Pool } from './pool';
import { namesOf } from './reach';
import type { Volume } from './volume';
import type { Witness } from './witness';

/** What one replica has worked out about one pool. It is rebuilt from the objects at each start. */
export class Account {
  readonly inventory = new Inventory();
  /** The starts that this replica has counted, on top of those in the status when it began to lead. */
  starts: { warm: number; cold: number } | undefined;
  private peaks: readonly Peak[] = [];

  noteDemand(pool: Pool, disks: number, now: number): void {
    if (pool.idleTimeout === Infinity) return;
    this.peaks = staircase([...this.peaks, peakAt(disks, now, pool.idleTimeout)], pool.idleTimeout);
  }

  /** The peaks in the status, with those that have not reached it yet. */
  demand({ status, idleTimeout }: Pool): Peak[] {
    const recorded = (status.demand ?? []).map(({ disks, until }) => ({ disks, until: Date.parse(until) }));
    return idleTimeout === Infinity ? [] : staircase([...recorded, ...this.peaks], idleTimeout);
  }
}

export type LedgerListener = (volume: Volume, pool: Pool) => void;

/** Sorts the volumes of every pool by state as the caches change, before any reconciler looks at them. */
export class Ledger {
  private readonly accounts = new Map<string, Account>();
  private readonly listeners: LedgerListener[] = [];

  constructor(
    private readonly caches: Caches,
    private readonly witness: Witness,
  ) {
    const { pools, volumes, claims, pods, attachments, nodes } = caches;
    volumes.onChange((volume, { before, after }) => {
      if (before && before.className !== after?.className) this.file(before, false);
      this.review(after ? [volume] : []);
    });
    claims.onChange((claim) => this.review(volumes.find('claim', keyOf(claim))));
    pods.onChange(({ mounts }) => this.review(mounts.flatMap(({ claim }) => volumes.find('claim', claim))));
    attachments.onChange(({ volume }) => this.review([volumes.get(volume)]));
    nodes.onChange((node, { after }) => {
      if (!after) this.review(namesOf(node).flatMap((name) => volumes.find('home', name)));
    });
    pools.onChange(({ uid }, { after }) => after ?? this.accounts.delete(uid));
  }

  /** Hears of each volume of a pool when it, or anything that bears on it, has changed. */
  onChange(listener: LedgerListener): void {
    this.listeners.push(listener);
  }

  accountOf({ uid }: Pool): Account {
    const account = this.accounts.get(uid) ?? new Account();
    this.accounts.set(uid, account);
    return account;
  }

  /** For when a class changes hands, or its pool's rules change. */
  reviewClass(className: string): void {
    const owner = ownerOf(this.caches, className);
    const volumes = this.caches.volumes.find('class', className);
    for (const pool of this.caches.pools.find('class', className)) {
      if (pool !== owner?.pool) for (const { name } of volumes) this.accountOf(pool).inventory.remove(name);
    }
    this.review(volumes);
  }

  private review(volumes: readonly (Volume | undefined)[]): void {
    for (const volume of volumes) if (volume) this.file(volume, true);
  }

  private file(volume: Volume, present: boolean): void {
    const owner = ownerOf(this.caches, volume.className);
    if (!owner) return;
    const account = this.accountOf(owner.pool);
    const { inventory } = account;
    const { busy } = inventory;
    const now = Date.now();
    if (present) inventory.put(volume, this.stateOf(volume, owner), now);
    else inventory.remove(volume.name);
    if (busy !== inventory.busy) account.noteDemand(owner.pool, Math.max(busy, inventory.busy), now);
    for (const listener of this.listeners) listener(volume, owner.pool);
  }

  private stateOf(volume: Volume, owner: Owner): DiskState {
    const { claims, pods, attachments } = this.caches;
    if (volume.retired && !volume.retained && volume.stamp === owner.pool.name) return 'retiring';
    if (whyNotOurs(volume, owner)) return 'left_alone';
    if (!volume.claim) {
      return volume.phase === 'Available' && attachments.find('volume', volume.name).length === 0
        ? 'idle'
        : 'returning';
    }
    if (volume.phase === 'Released' || !volume.claim.uid) return 'returning';
    const ending =
      this.witness.sawPodEnd(volume) ||
      claims.get(volume.claim.key)?.heldBy ||
      pods.find('claim', volume.claim.key).some(({ terminating }) => terminating);
    return ending ? 'returning' : 'in_use';
  }
}
