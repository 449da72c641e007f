// Walks folders that a job has filled, and may still be changing, as root. No link is ever followed.
import { chmodSync, closeSync, constants, type Dirent, lstatSync, opendirSync, openSync, type PathLike } from 'node:fs';
import { setImmediate } from 'node:timers/promises';

/** Long work, which pauses at each `yield`. */
export type Work<Result = void> = Generator<undefined, Result>;

/** No tool nests its files this deep, and each level of a walk holds two descriptors. */
export const MOST_DEPTH = 200;

export const isRoot = () => process.geteuid?.() === 0;

export const statOf = (path: PathLike) => lstatSync(path, { throwIfNoEntry: false });

export const isFolder = (path: PathLike) => statOf(path)?.isDirectory() === true;

/**
 * An open folder. Node has no `openat`, but a path through the descriptor's link in /proc does the same: it stays in
 * this folder even if the job swaps a folder above for a link, and it is short however deep the folder is.
 */
export class Folder {
  private readonly descriptor: number;

  constructor(path: PathLike) {
    this.descriptor = openSync(path, constants.O_RDONLY | constants.O_DIRECTORY | constants.O_NOFOLLOW);
  }

  /** Names are read and written as Latin-1, which keeps every byte, since they need not be UTF-8. */
  pathOf(name = '.'): Buffer {
    return Buffer.from(`/proc/self/fd/${this.descriptor}/${name}`, 'latin1');
  }

  *entries(): Generator<Dirent> {
    const list = opendirSync(this.pathOf(), { encoding: 'latin1', bufferSize: 256 });
    try {
      for (let entry = list.readSync(); entry; entry = list.readSync()) yield entry;
    } finally {
      list.closeSync();
    }
  }

  close(): void {
    closeSync(this.descriptor);
  }
}

export function* inside<Result>(path: PathLike, work: (folder: Folder) => Work<Result>): Work<Result> {
  const folder = new Folder(path);
  try {
    return yield* work(folder);
  } finally {
    folder.close();
  }
}

/** Whether a test holds for any entry below a folder. With `skip` it leaves out all that is below an entry. */
export function someEntry(
  path: PathLike,
  test: (entry: Dirent, folder: Folder) => boolean | 'skip',
  depth = 0,
): Work<boolean> {
  if (depth > MOST_DEPTH) throw new Error(`its folders are nested more than ${MOST_DEPTH} deep`);
  return inside(path, function* (folder) {
    for (const entry of folder.entries()) {
      yield;
      const answer = test(entry, folder);
      if (answer === true) return true;
      if (!answer && entry.isDirectory() && (yield* someEntry(folder.pathOf(entry.name), test, depth + 1))) return true;
    }
    return false;
  });
}

/** Without root, a read-only folder can be neither emptied nor moved to another parent. Returns the mode that it had. */
export function makeWritable(path: PathLike): number | undefined {
  const stats = isRoot() ? undefined : statOf(path);
  if (!stats?.isDirectory() || (stats.mode & 0o700) === 0o700 || stats.uid !== process.geteuid?.()) return undefined;
  chmodSync(path, stats.mode | 0o700);
  return stats.mode;
}

/** Does the work in slices, between which requests and signals are served. It ends early, with nothing, if told to. */
export async function perform<Result>(work: Work<Result>, shouldStop = () => false): Promise<Result | undefined> {
  const steps: Generator<undefined, Result | undefined> = work;
  while (!shouldStop()) {
    for (let count = 0; count < 100; count++) {
      const step = steps.next();
      if (step.done) return step.value;
    }
    await setImmediate();
  }
  steps.return(undefined);
  return undefined;
}
