import type { Volume } from '../model/volume';
import type { DiskGroup } from './disk-state';

/** The disks of one pool by state, kept current one change at a time so that no event costs a scan. */
export class DiskIndex {
  private readonly states = new Map<string, { readonly state: DiskGroup; readonly since: number }>();
  private readonly disks: Record<DiskGroup, Map<string, Volume>> = {
    in_use: new Map(),
    returning: new Map(),
    idle: new Map(),
    retiring: new Map(),
    left_alone: new Map(),
  };
  private readonly byLastUse: Volume[] = [];

  /** The idle disks, least recently used first. */
  get idle(): readonly Volume[] {
    return this.byLastUse;
  }

  /** Disks that no new job can have yet. */
  get busy(): number {
    return this.count('in_use') + this.count('returning');
  }

  count(state: DiskGroup): number {
    return this.disks[state].size;
  }

  all(...states: DiskGroup[]): Volume[] {
    return states.flatMap((state) => [...this.disks[state].values()]);
  }

  /** When we first saw the disk in its present state. */
  since({ name }: Volume): number {
    return this.states.get(name)?.since ?? 0;
  }

  put(volume: Volume, state: DiskGroup, now: number): void {
    const last = this.states.get(volume.name);
    this.remove(volume.name);
    this.states.set(volume.name, last?.state === state ? last : { state, since: now });
    this.disks[state].set(volume.name, volume);
    if (state === 'idle') this.byLastUse.splice(this.placeOf(volume), 0, volume);
  }

  remove(name: string): void {
    const state = this.states.get(name)?.state;
    if (!state) return;
    const idle = this.disks.idle.get(name);
    if (idle) this.byLastUse.splice(this.placeOf(idle), 1);
    this.disks[state].delete(name);
    this.states.delete(name);
  }

  private placeOf({ lastUsed, name }: Volume): number {
    let [low, high] = [0, this.byLastUse.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      const other = this.byLastUse[middle];
      const earlier = other && (other.lastUsed < lastUsed || (other.lastUsed === lastUsed && other.name < name));
      if (earlier) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
