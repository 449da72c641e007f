// The two ways in which files reach the live area.
import { chmodSync, constants, renameSync, rmdirSync } from 'node:fs';
import * as fs from 'node:fs/promises';
import { Folder, isRoot, makeWritable } from './folder';
import type { Trash } from './trash';

/** How many files are copied at once. A cloud's disk is slow to answer, but takes many requests. */
const AT_ONCE = 16;

/** A container's mount stays with its folder when that is renamed. So the folder's entries move, and not the folder. */
export function moveEntries(from: string, to: string, trash: Trash): void {
  makeWritable(from);
  const [source, target] = [new Folder(from), new Folder(to)];
  try {
    const present = new Set(Array.from(target.entries(), ({ name }) => name));
    for (const entry of source.entries()) {
      const [old, next] = [source.pathOf(entry.name), target.pathOf(entry.name)];
      if (present.has(entry.name)) trash.add(next);
      const mode = entry.isDirectory() ? makeWritable(old) : undefined;
      renameSync(old, next);
      if (mode !== undefined) chmodSync(next, mode);
    }
  } finally {
    source.close();
    target.close();
  }
  rmdirSync(from);
}

export function trashEntries(path: string, trash: Trash): void {
  const folder = new Folder(path);
  try {
    for (const { name } of folder.entries()) trash.add(folder.pathOf(name));
  } finally {
    folder.close();
  }
}

/**
 * Copies a folder that no job can reach, with its owners, modes and times, by reflinks where the filesystem has them.
 * Hard links would be quicker, but a write to the copy would change the original.
 *
 * @param beforeEach is given each entry's size, and throws to give up
 */
export async function copyTree(from: Buffer, to: Buffer, beforeEach: (bytes: number) => void): Promise<void> {
  const stats = await fs.lstat(from);
  beforeEach(Math.max(stats.size, stats.blocks * 512));
  if (stats.isDirectory()) await copyFolder(from, to, beforeEach);
  else if (stats.isFile()) await fs.copyFile(from, to, constants.COPYFILE_FICLONE | constants.COPYFILE_EXCL);
  else if (stats.isSymbolicLink()) await fs.symlink(await fs.readlink(from, 'buffer'), to);
  else return;
  if (isRoot()) await fs.lchown(to, stats.uid, stats.gid);
  if (stats.isDirectory()) await fs.chmod(to, stats.mode);
  await fs.lutimes(to, stats.atimeMs / 1000, stats.mtimeMs / 1000);
}

let copying = 0;

async function copyFolder(from: Buffer, to: Buffer, beforeEach: (bytes: number) => void): Promise<void> {
  await fs.mkdir(to);
  const started = new Set<Promise<unknown>>();
  const failures: unknown[] = [];
  for await (const { name } of await fs.opendir(from, { encoding: 'latin1' })) {
    const below = (path: Buffer) => Buffer.concat([path, Buffer.from(`/${name}`, 'latin1')]);
    const copy = copyTree(below(from), below(to), beforeEach).catch((error: unknown) => failures.push(error));
    if (copying < AT_ONCE) {
      copying++;
      started.add(copy);
      void copy.then(() => {
        copying--;
        started.delete(copy);
      });
    } else await copy;
    if (failures.length > 0) break;
  }
  await Promise.all(started);
  if (failures.length > 0) throw failures[0];
}
