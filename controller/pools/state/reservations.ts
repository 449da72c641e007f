import type { PoolInformers } from '../informers';
import type { Claim } from '../model/claim';
import type { Pool } from '../model/pool';
import type { Volume } from '../model/volume';
import { reservePatch } from '../volume/patches';

/** Keeps the workers that choose disks from choosing the same one. The guard on each write is what makes it safe. */
export class Reservations {
  private readonly writing = new Set<string>();
  /** For a disk that is coming back from a job: the key of the one gated pod that waits for it. */
  private readonly awaitedBy = new Map<string, string>();
  private readonly awaited = new Map<string, readonly Volume[]>();

  constructor(private readonly volumes: PoolInformers['volumes']) {}

  /** The keys of the pods that wait for a disk. */
  get waiters(): string[] {
    return [...this.awaited.keys()];
  }

  isTaken({ name }: Volume): boolean {
    return this.writing.has(name) || this.awaitedBy.has(name);
  }

  /** Sets these disks aside for a pod, in place of those that it waited for before. */
  await(pod: string, disks: readonly Volume[]): void {
    for (const { name } of this.awaited.get(pod) ?? []) this.awaitedBy.delete(name);
    for (const { name } of disks) this.awaitedBy.set(name, pod);
    if (disks.length > 0) this.awaited.set(pod, disks);
    else this.awaited.delete(pod);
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
