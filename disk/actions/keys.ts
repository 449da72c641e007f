// A setup action whose cache is off gives no key. So it keeps its cache if a later step of the job reads that output.
import { join } from 'node:path';
import { readNote, writeNote } from '../files/notes';
import type { Step, Variables } from './step';

/** Job containers have this folder too, and not the runner's log. */
const noteIn = ({ RUNNER_TEMP = '' }: Variables) => join(RUNNER_TEMP, 'warmfleet-keys');

/** @param log the runner's, which has each expression of the job */
export function noteWhoseKeysAreRead(variables: Variables, log: string): void {
  const ids = Array.from(log.matchAll(/\bsteps\.([\w-]+)\.outputs\.cache-(?:primary|matched)-key/gi), ([, id]) => id);
  if (ids.length > 0) writeNote(noteIn(variables), ` ${ids.join(' ').toLowerCase()} `);
}

/** The runner names a step's action by the step's `id`, if it has one. */
export function isKeyRead({ env }: Step): boolean {
  return readNote(noteIn(env)).includes(` ${env.GITHUB_ACTION?.toLowerCase()} `);
}
