import { ARC_VERSION } from '../lib/arc/names';
import { VALUES_RULES } from '../lib/rules/values/rules';
import { didYouMean, listed } from '../lib/manifest/spelling';
import { isArcVersion } from '../lib/arc/version';
import { RULES } from '../lib/rules/table';
import { type Output, readCommandLine } from './command';
import { OUTPUT_FORMATS } from './check-formats';
import { inspect } from '../lib/rules/report';
import type { Report } from '../lib/rules/summary';

const FORMAT_NAMES = listed([...OUTPUT_FORMATS.keys()], 'or');

const USAGE = `Usage: warmfleet check [flags] FILE|DIR|- ...

Finds mistakes in runner, cache and concurrency manifests, and in Helm values for ARC's charts.
Everything named is judged as one set. A folder stands for the YAML and JSON files below it,
and - for standard input.

  --format FORMAT        ${FORMAT_NAMES} (default text)
  --ignore RULE          leave out a rule's findings; may be repeated
  --strict               exit 1 on warnings too
  --arc-version VERSION  the version of the scale-set controller (default: the input's, or ${ARC_VERSION})

Exits 0 with no errors, 1 with errors, and 2 when input cannot be read or the usage is wrong.`;

const FLAGS = {
  format: { type: 'string', default: 'text' },
  ignore: { type: 'string', multiple: true },
  strict: { type: 'boolean', default: false },
  'arc-version': { type: 'string' },
  help: { type: 'boolean', short: 'h' },
} as const;

/** Runs `warmfleet check`, and returns its exit code. */
export async function runCheck(args: string[], output: Output = console): Promise<number> {
  const line = readCommandLine({ name: 'check', usage: USAGE, flags: FLAGS }, args, output);
  if (typeof line === 'number') return line;
  const { flags, paths, refuse } = line;
  const format = OUTPUT_FORMATS.get(flags.format);
  const version = flags['arc-version'];
  if (!format) return refuse(`there is no format "${flags.format}". Use ${FORMAT_NAMES}.`);
  if (version !== undefined && !isArcVersion(version)) {
    return refuse(
      `"${version}" is not a version of the scale-set controller. Write it like ${ARC_VERSION}, without a v.`,
    );
  }
  const ignore = flags.ignore?.flatMap((ids) => ids.split(',')) ?? [];
  const known = [...RULES, ...VALUES_RULES].map(({ id }) => id);
  const unknown = ignore.find((id) => !known.includes(id));
  if (unknown !== undefined)
    return refuse(`there is no rule "${unknown}". ${didYouMean(unknown, known, 'Use the id that ends a finding.')}`);
  if (paths.length === 0) return refuse('name a file, a folder, or - for standard input.');

  const report = await inspect(paths, { arcVersion: version, ignore });
  const { out, err } = format(report);
  if (out.length > 0) output.log(out.join('\n'));
  if (err.length > 0) output.error(err.join('\n'));
  return exitCode(report, flags.strict);
}

function exitCode({ findings, notices }: Report, strict: boolean): number {
  if (notices.some(({ severity }) => severity === 'error')) return 2;
  return [...findings, ...notices].some(({ severity }) => severity === 'error' || (strict && severity === 'warning'))
    ? 1
    : 0;
}
