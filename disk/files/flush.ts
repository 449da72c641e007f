import { execFile } from 'node:child_process';
import { setTimeout } from 'node:timers/promises';
import { promisify } from 'node:util';

/** Less than this takes no time to flush. */
const LEAST_BYTES = 16 << 20;

/** Waits until all that was written to this path's filesystem is on the disk. Node has no syncfs. */
export const flush = (path: string) => promisify(execFile)('sync', ['-f', path], { timeout: 300_000 });

/**
 * Flushes a disk whenever it has stopped growing, as after an archive is unpacked. Linux would leave those files in
 * memory for half a minute, and a short job would wait for them at its end.
 */
export async function flushInPauses(
  usedBytes: () => number,
  flushDisk: () => Promise<unknown>,
  signal: AbortSignal,
  interval = 250,
): Promise<void> {
  let [flushed, last] = [usedBytes(), NaN];
  while (await setTimeout(interval, true, { signal }).catch(() => false)) {
    const used = usedBytes();
    flushed = Math.min(flushed, used);
    if (used - flushed >= LEAST_BYTES && used - last < LEAST_BYTES / 16) {
      flushed = used;
      await flushDisk();
    }
    last = used;
  }
}
