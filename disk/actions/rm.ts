import { appendFileSync, existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { SCRIPTS_PATH } from '../../lib/api/disk';
import type { Runner } from '../hooks';

/** What shell/rm-wrapper.sh calls. */
const PROGRAMS = ['/bin/rm', '/usr/bin/sudo'];

/** Puts the wrapper first on each step's PATH. A job's container lacks this folder, and so keeps its own programs. */
export function wrapRm({ notes, variables: { GITHUB_PATH } }: Runner): void {
  const folder = join(notes, 'bin');
  if (!GITHUB_PATH || existsSync(folder)) return;
  mkdirSync(folder);
  for (const program of PROGRAMS.filter((each) => existsSync(each))) {
    symlinkSync(join(SCRIPTS_PATH, 'rm-wrapper.sh'), join(folder, basename(program)));
  }
  appendFileSync(GITHUB_PATH, `${folder}\n`);
}
