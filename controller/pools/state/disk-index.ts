import { isWarm, type Volume } from '../model/volume';
import { type DiskGroup, type DiskState, GROUP_OF } from './disk-state';

interface Entry {
  readonly state: DiskState['is'];
  /** When we first saw the disk in the group of that state. */
  readonly since: number;
  /** Whether it is warm, or will be when it is back. */
  readonly warm: boolean;
}

/** The disks of one pool by state, kept current one change at a time so that no event costs a scan. */
export class DiskIndex {
  private readonly entries = new Map<string, Entry>();
  private readonly groups = new Map<DiskGroup, Map<string, Volume>>();
  private readonly byWarmth: Volume[] = [];

  /** The idle disks, worst first: those that failed to start, that no job used, whose job was cut short, then by last use. */
  get idle(): readonly Volume[] {
    return this.byWarmth;
  }

  /** Disks that no new job can have yet. */
  get busy(): number {
    return this.count('in_use') + this.count('returning');
  }

  count(group: DiskGroup): number {
    return this.group(group).size;
  }

  /** Within a group, those that have been in it longest come first. */
  all(...groups: DiskGroup[]): Volume[] {
    return groups.flatMap((group) => [...this.group(group).values()]);
  }

  entry({ name }: Volume): Entry | undefined {
    return this.entries.get(name);
  }

  put(volume: Volume, state: DiskState['is'], now: number, warm = isWarm(volume)): void {
    const last = this.entries.get(volume.name);
    const stays = last && GROUP_OF[last.state] === GROUP_OF[state];
    if (!stays || state === 'idle') this.remove(volume.name);
    this.entries.set(volume.name, { state, since: stays ? last.since : now, warm });
    this.group(GROUP_OF[state]).set(volume.name, volume);
    if (state === 'idle') this.byWarmth.splice(this.placeOf(volume), 0, volume);
  }

  remove(name: string): void {
    const state = this.entries.get(name)?.state;
    if (!state) return;
    const idle = this.group('idle').get(name);
    if (idle) this.byWarmth.splice(this.placeOf(idle), 1);
    this.group(GROUP_OF[state]).delete(name);
    this.entries.delete(name);
  }

  private group(group: DiskGroup): Map<string, Volume> {
    const disks = this.groups.get(group) ?? new Map<string, Volume>();
    this.groups.set(group, disks);
    return disks;
  }

  private placeOf(volume: Volume): number {
    let [low, high] = [0, this.byWarmth.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      const other = this.byWarmth[middle];
      if (other && isColder(other, volume)) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

function isColder(a: Volume, b: Volume): boolean {
  const order =
    b.failedStarts.length - a.failedStarts.length ||
    Number(b.unused) - Number(a.unused) ||
    Number(b.cutShort) - Number(a.cutShort) ||
    a.lastUsed - b.lastUsed;
  return order < 0 || (order === 0 && a.name < b.name);
}
