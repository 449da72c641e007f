import { readInput } from '../lib/input/load';
import { asText, type Output, printable, readCommandLine } from './command';
import { appFor } from '../importer/app';
import { CannotImport, objectsToImport } from '../importer/objects';

const USAGE = `Usage: warmfleet import [flags] FILE|DIR|- ...

Prints a cdk8s app that makes the same runners as these Helm values or manifests. Notes go to standard error.

  --name NAME            the Helm release's name, if the input does not say
  --namespace NAMESPACE  the runners' namespace, if the input does not say
  --arc-version VERSION  the version of the scale-set controller, if the input does not say
  --set KEY=VALUE        a value that your helm command sets; may be repeated

Exits 0 with an app, and 2 when input cannot be read or the usage is wrong.`;

const FLAGS = {
  name: { type: 'string' },
  namespace: { type: 'string', short: 'n' },
  'arc-version': { type: 'string' },
  set: { type: 'string', multiple: true },
  help: { type: 'boolean', short: 'h' },
} as const;

/** Runs `warmfleet import`, and returns its exit code. */
export async function runImport(args: string[], output: Output = console): Promise<number> {
  const line = readCommandLine({ name: 'import', usage: USAGE, flags: FLAGS }, args, output);
  if (typeof line === 'number') return line;
  const { flags, paths, refuse } = line;
  const { name, namespace, 'arc-version': arcVersion, set = [] } = flags;
  if (set.some((pair) => !/^[^=]+=/.test(pair))) return refuse('write each --set as KEY=VALUE.');
  if (arcVersion !== undefined && !/^0\.\d+\.\d+$/.test(arcVersion))
    return refuse('write --arc-version like 0.14.2, without a v.');
  if (paths.length === 0) return refuse('name a file, a folder, or - for standard input.');

  const input = await readInput(paths, () => true);
  for (const notice of input.notices) output.error(asText(notice));
  if (input.notices.some(({ severity }) => severity === 'error')) return 2;
  const notes = new Set<string>();
  const note = (text: string) => void notes.add(printable(`note: ${text}`));
  try {
    const { objects, copied } = objectsToImport(input, { name, namespace, arcVersion, set }, note);
    output.log(appFor(objects, (object) => copied.has(object), note));
  } catch (error) {
    // A plain Error is a construct's refusal of a required prop, and says which.
    if (!(error instanceof CannotImport || (error instanceof Error && error.constructor === Error))) throw error;
    output.error(printable(`warmfleet import: ${error.message}`));
    return 2;
  }
  if (notes.size > 0) output.error([...notes].join('\n'));
  return 0;
}
