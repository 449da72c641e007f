import { appendFileSync, existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { SCRIPTS_PATH } from '../../lib/api/disk';
import type { Runner } from '../hooks';

/** What the wrappers in shell/ call. */
const PROGRAMS = ['/bin/rm', '/usr/bin/sudo'];

/** Puts the wrappers first on each step's PATH. A job's container lacks this folder, and so keeps its own programs. */
export function wrapRm({ notes, variables: { GITHUB_PATH } }: Runner): void {
  const folder = join(notes, 'bin');
  if (!GITHUB_PATH || existsSync(folder)) return;
  mkdirSync(folder);
  for (const name of PROGRAMS.filter((each) => existsSync(each)).map((each) => basename(each))) {
    symlinkSync(join(SCRIPTS_PATH, `${name}-wrapper.sh`), join(folder, name));
  }
  appendFileSync(GITHUB_PATH, `${folder}\n`);
}
