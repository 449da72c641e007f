import type { PoolInformers } from '../informers';
import type { Claim } from '../model/claim';
import type { Pool } from '../model/pool';
import type { Volume } from '../model/volume';
import { reservePatch } from '../volume/patches';

export interface Waiter {
  readonly disks: readonly Volume[];
  /** The same for all pods that the same disks suit. */
  readonly kind: string;
}

/** Keeps the workers that choose disks from choosing the same one. The guard on each write is what makes it safe. */
export class Reservations {
  private readonly writing = new Set<string>();
  /** For a disk that is coming back from a job: the key of the one gated pod that waits for it. */
  private readonly awaitedBy = new Map<string, string>();
  /** The pods that wait, by their key and by their kind. */
  private readonly waiters = new Map<string, Waiter>();
  private readonly kinds = new Map<string, Set<string>>();

  constructor(private readonly volumes: PoolInformers['volumes']) {}

  /** The key of one waiting pod of each kind. A disk that it does not take is of no use to the others. */
  get firstWaiters(): string[] {
    return [...this.kinds.values()].flatMap(([first]) => first ?? []);
  }

  waiterFor({ name }: Volume): string | undefined {
    return this.awaitedBy.get(name);
  }

  isTaken({ name }: Volume): boolean {
    return this.writing.has(name) || this.awaitedBy.has(name);
  }

  /** Sets these disks aside for a pod. */
  await(pod: string, waiter: Waiter): void {
    this.waiters.set(pod, waiter);
    for (const { name } of waiter.disks) this.awaitedBy.set(name, pod);
    this.kinds.set(waiter.kind, (this.kinds.get(waiter.kind) ?? new Set<string>()).add(pod));
  }

  isWaiting(pod: string): boolean {
    return this.waiters.has(pod);
  }

  /** Frees the disks that a pod waited for. It is false if there were none. */
  stopWaiting(pod: string): boolean {
    const waiter = this.waiters.get(pod);
    if (!waiter) return false;
    for (const { name } of waiter.disks) this.awaitedBy.delete(name);
    const alike = this.kinds.get(waiter.kind);
    if (alike?.delete(pod) && alike.size === 0) this.kinds.delete(waiter.kind);
    return this.waiters.delete(pod);
  }

  async reserve(volume: Volume, pool: Pool, claim: Claim): Promise<void> {
    this.writing.add(volume.name);
    try {
      await this.volumes.patch(volume, reservePatch(volume, pool, claim));
    } finally {
      this.writing.delete(volume.name);
    }
  }
}
