// Small files: records, notes and orders.
import {
  closeSync,
  constants,
  fstatSync,
  fsyncSync,
  openSync,
  type PathLike,
  readFileSync,
  readSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';

const MOST_BYTES = 256 * 1024;

/** The start of a file's text. Anything else that a job put there, such as a link or a pipe, reads as empty. */
export function readNote(path: PathLike): string {
  try {
    const file = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    try {
      const buffer = Buffer.allocUnsafe(Math.min(fstatSync(file).size, MOST_BYTES));
      return buffer.toString('utf8', 0, readSync(file, buffer));
    } finally {
      closeSync(file);
    }
  } catch {
    return '';
  }
}

/** All of a file that no job can have replaced, or that is read as the job's own user. One that is missing reads as empty. */
export function readText(path = ''): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

/** A reader sees the old text or the new, never a part. With `flush` that holds after a crash too. */
export function writeNote(path: string, text: string, { flush = false } = {}): void {
  const next = `${path}.new`;
  rmSync(next, { force: true, recursive: true });
  writeFileSync(next, text, { flag: 'wx', mode: 0o644, flush });
  renameSync(next, path);
}

/** Waits until a folder's entries are on the disk. */
export function syncFolder(path: string): void {
  const folder = openSync(path, constants.O_RDONLY);
  try {
    fsyncSync(folder);
  } finally {
    closeSync(folder);
  }
}
