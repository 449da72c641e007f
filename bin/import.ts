import { appFor } from '../importer/app';
import { load } from '../lib/input/load';
import {
  givenBy,
  INPUT_FLAGS,
  INPUT_USAGE,
  isAllRead,
  NO_INPUT,
  type Output,
  printable,
  readCommandLine,
} from './command';

const USAGE = `Usage: warmfleet import [flags] FILE|DIR|- ...

Prints a cdk8s app that makes the same runners as these Helm values or manifests. Notes go to standard error.

${INPUT_USAGE}

Exits 0 with an app, and 2 when input cannot be read or imported, or the usage is wrong.`;

/** Runs `warmfleet import`, and returns its exit code. */
export async function runImport(args: string[], output: Output = console): Promise<number> {
  const line = readCommandLine({ name: 'import', usage: USAGE, flags: INPUT_FLAGS }, args, output);
  if (typeof line === 'number') return line;
  const { flags, paths, refuse } = line;
  const given = givenBy(flags);
  if (typeof given === 'string') return refuse(given);
  if (paths.length === 0 && !given.values) return refuse(NO_INPUT);

  const { setup, notices } = await load(paths, given);
  if (!isAllRead(notices, output)) return 2;
  const notes = new Set<string>();
  try {
    output.log(appFor(setup, (text) => void notes.add(printable(`note: ${text}`))));
  } catch (error) {
    // A plain Error is a refusal, ours or a construct's, and says why.
    if (!(error instanceof Error && error.constructor === Error)) throw error;
    output.error(printable(`warmfleet import: ${error.message}`));
    return 2;
  }
  if (notes.size > 0) output.error([...notes].join('\n'));
  return 0;
}
