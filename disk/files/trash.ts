import { randomUUID } from 'node:crypto';
import { type PathLike, readdirSync, renameSync, rmdirSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { TRASH_PREFIX } from '../../lib/api/disk';
import { inside, makeWritable, MOST_DEPTH, statOf, type Work } from './folder';

/**
 * A folder leaves its place in one rename, so it goes whole or not at all, and nobody waits while its files are deleted.
 * The trash is at the top of the disk, where even a disk that is full has room for it.
 */
export class Trash {
  readonly freed = { bytes: 0, inodes: 0 };
  private readonly stuck = new Set<string>();

  constructor(private readonly disk: string) {}

  /** It holds something that cannot be deleted, such as an immutable file. */
  get isStuck(): boolean {
    return this.stuck.size > 0;
  }

  get isEmpty(): boolean {
    return this.next() === undefined;
  }

  add(path: PathLike): void {
    if (!statOf(path)) return;
    makeWritable(path);
    renameSync(path, join(this.disk, TRASH_PREFIX + randomUUID()));
  }

  *empty(): Work {
    for (let name = this.next(); name !== undefined; name = this.next()) {
      const before = this.freed.inodes;
      yield* this.remove(this.pathOf(name), 0);
      if (this.freed.inodes === before) this.stuck.add(name);
    }
  }

  private next(): string | undefined {
    return readdirSync(this.disk, 'latin1').find((name) => name.startsWith(TRASH_PREFIX) && !this.stuck.has(name));
  }

  private pathOf(name: string): Buffer {
    return Buffer.concat([Buffer.from(`${this.disk}/`), Buffer.from(name, 'latin1')]);
  }

  private *remove(path: Buffer, depth: number): Work {
    yield;
    try {
      const stats = statOf(path);
      if (!stats) return;
      if (!stats.isDirectory()) unlinkSync(path);
      else if (depth > MOST_DEPTH) this.add(path);
      else yield* this.removeFolder(path, depth);
      this.freed.inodes++;
      if (stats.isDirectory() || stats.nlink === 1) this.freed.bytes += stats.blocks * 512;
    } catch {
      // The rest can still go. What is left at the end is stuck.
    }
  }

  private *removeFolder(path: Buffer, depth: number): Work {
    const remove = (child: Buffer) => this.remove(child, depth + 1);
    makeWritable(path);
    yield* inside(path, function* (folder) {
      for (const { name } of folder.entries()) yield* remove(folder.pathOf(name));
    });
    rmdirSync(path);
  }
}
