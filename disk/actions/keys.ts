// A setup action whose cache is off gives no key. So it keeps its cache if a later step of the job reads that output.
import { join } from 'node:path';
import { readNote, writeNote } from '../files/notes';
import type { Step, Variables } from './step';

/** Job containers have this folder too, and not the runner's log. */
const noteIn = ({ RUNNER_TEMP = '' }: Variables) => join(RUNNER_TEMP, 'warmfleet-keys');

const keyedSteps = (text: string) =>
  Array.from(text.matchAll(/\bsteps\.([\w-]+)\.outputs\.cache-(?:primary|matched)-key/gi), ([, id]) => id);

/** @param log the runner's, which has each expression of the job */
export function noteWhoseKeysAreRead(variables: Variables, log: string): void {
  const ids = keyedSteps(log);
  if (ids.length > 0) writeNote(noteIn(variables), ` ${ids.join(' ').toLowerCase()} `);
}

/** The runner names a step's action by the step's `id`. It does not log the steps of a composite action. */
export function isKeyRead({ env }: Step): boolean {
  const { GITHUB_ACTION: id, GITHUB_ACTION_PATH: composite } = env;
  const manifests = composite ? ['action.yml', 'action.yaml'].map((name) => readNote(join(composite, name))) : [];
  return readNote(noteIn(env)).includes(` ${id?.toLowerCase()} `) || keyedSteps(manifests.join()).length > 0;
}
