import { cpSync, existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isFolder, statOf } from '../files/folder';
import type { Run, Step } from './step';

/** Copies what the second folder lacks. */
export function copyMissing(from: string, to: string): void {
  if (!existsSync(from)) return;
  const filter = (source: string, target: string) => !statOf(target) || isFolder(source);
  cpSync(from, to, { recursive: true, preserveTimestamps: true, verbatimSymlinks: true, filter });
}

export const scratchOf = ({ env }: Step) => mkdtempSync(join(env.RUNNER_TEMP ?? tmpdir(), 'warmfleet-'));

/** For an action that deletes files as it packs its archive: whatever it takes from these folders is put back. */
export function sparing(step: Step, paths: readonly string[]) {
  return async (run: Run): Promise<number> => {
    const scratch = scratchOf(step);
    try {
      paths.forEach((path, index) => copyMissing(path, join(scratch, String(index))));
      const status = await run();
      paths.forEach((path, index) => copyMissing(join(scratch, String(index)), path));
      return status;
    } finally {
      rmSync(scratch, { recursive: true, force: true });
    }
  };
}
