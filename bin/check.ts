import { controllersOfObject } from '../lib/arc/controller';
import { isJudged, KIND_SCHEMAS } from '../lib/arc/schema/kinds';
import { load, type Wanted } from '../lib/input/load';
import * as OTHER_KINDS from '../lib/manifest/kinds';
import { type InputNotice, isError } from '../lib/manifest/notice';
import { didYouMean, listed } from '../lib/manifest/spelling';
import { counted } from '../lib/readable';
import { check, explain, type Report } from '../lib/rules';
import { RULES, TEKTON_GROUPS } from '../lib/rules/table';
import { VALUES_RULES } from '../lib/rules/values';
import { asText, givenBy, INPUT_FLAGS, INPUT_USAGE, NO_INPUT, type Output, readCommandLine } from './command';

type Result = Report & { readonly checked: number };

/** What to print on standard output, and on standard error. */
type OutputFormat = (report: Result) => { readonly out: string[]; readonly err: string[] };

type Line = Omit<InputNotice, 'id'> & { readonly id: string };

function findingLines({ findings }: Result): Line[] {
  return findings.map((finding) => {
    const { kind, namespace, name } = finding.object;
    const object = `${kind} ${namespace === undefined ? '' : `${namespace}/`}${name}`.trim();
    return { ...finding, id: finding.rule, message: `${finding.field === '' ? '' : `${object}: `}${explain(finding)}` };
  });
}

function summary({ checked, findings, notices }: Result): string {
  const errors = findings.filter(isError).length;
  const warnings = [...findings, ...notices].filter(({ severity }) => severity === 'warning').length;
  const partly = notices.some(isError) ? ' Some input could not be checked.' : '';
  return `Checked ${counted(checked, 'object')}: ${counted(errors, 'error')}, ${counted(warnings, 'warning')}.${partly}`;
}

/** A workflow command, which GitHub shows beside the line in a pull request. */
function asAnnotation({ file, line, column, severity, id, message }: Line): string {
  const properties = Object.entries({ file, line, col: column, title: id }).flatMap(([key, value]) =>
    value === undefined ? [] : `${key}=${String(value).replaceAll(/[%\r\n:,]/g, (c) => encodeURIComponent(c))}`,
  );
  return `::${severity === 'note' ? 'notice' : severity} ${properties.join(',')}::${message.replaceAll(/[%\r\n]/g, (c) => encodeURIComponent(c))}`;
}

const closing = (report: Result) => (report.checked > 0 ? [summary(report)] : []);

const OUTPUT_FORMATS = new Map<string, OutputFormat>([
  [
    'text',
    (report) => ({ out: findingLines(report).map(asText), err: [...report.notices.map(asText), ...closing(report)] }),
  ],
  [
    'github',
    (report) => ({ out: [...findingLines(report), ...report.notices].map(asAnnotation), err: closing(report) }),
  ],
  [
    'json',
    ({ checked, findings, notices }) => {
      const plain = findings.map(({ object: { kind, namespace, name }, ...finding }) => ({
        ...finding,
        object: { kind, namespace, name },
      }));
      return { out: [JSON.stringify({ checked, findings: plain, notices }, undefined, 2)], err: [] };
    },
  ],
]);

const FORMAT_NAMES = listed([...OUTPUT_FORMATS.keys()], 'or');

const USAGE = `Usage: warmfleet check [flags] FILE|DIR|- ...

Finds mistakes in runner, cache and concurrency manifests, and in Helm values for ARC's charts.
Everything named is judged as one set. A folder stands for the YAML and JSON files below it,
and - for standard input.

  --format FORMAT        ${FORMAT_NAMES} (default text)
  --ignore RULE          leave out a rule's findings; may be repeated
  --strict               exit 1 on warnings too
${INPUT_USAGE}

Exits 0 with no errors, 1 with errors, and 2 when input cannot be read or the usage is wrong.`;

const FLAGS = {
  ...INPUT_FLAGS,
  format: { type: 'string', default: 'text' },
  ignore: { type: 'string', multiple: true },
  strict: { type: 'boolean', default: false },
} as const;

const KINDS = Object.values(OTHER_KINDS);

const READ_BY_RULES: Wanted = {
  has: (object) =>
    isJudged(object) ||
    TEKTON_GROUPS.includes(object.group) ||
    KINDS.some((kind) => object.is(kind)) ||
    controllersOfObject(object).length > 0,
  sign: new RegExp(
    [...KINDS, ...KIND_SCHEMAS]
      .map(({ kind }) => `\\b${kind}\\b`)
      .concat(TEKTON_GROUPS)
      .join('|'),
  ),
};

/** No object at all is what a command that failed leaves in a pipe, so that is an error. */
function nothingToCheck(objects: number): InputNotice {
  const why =
    objects === 0
      ? "the input holds no Kubernetes object, and no values for ARC's charts"
      : "the rules are about ARC's runners, autoscalers and Helm values, CachePools and Tekton's runs, and the input has none";
  return {
    id: 'nothing-to-check',
    severity: objects === 0 ? 'error' : 'warning',
    message: `Nothing to check: ${why}.`,
  };
}

/** Runs `warmfleet check`, and returns its exit code. */
export async function runCheck(args: string[], output: Output = console): Promise<number> {
  const line = readCommandLine({ name: 'check', usage: USAGE, flags: FLAGS }, args, output);
  if (typeof line === 'number') return line;
  const { flags, paths, refuse } = line;
  const [format, given] = [OUTPUT_FORMATS.get(flags.format), givenBy(flags)];
  if (!format) return refuse(`there is no format "${flags.format}". Use ${FORMAT_NAMES}.`);
  if (typeof given === 'string') return refuse(given);
  const ignore = flags.ignore?.flatMap((ids) => ids.split(',')) ?? [];
  const known = [...RULES, ...VALUES_RULES].map(({ id }) => id);
  const unknown = ignore.find((id) => !known.includes(id));
  if (unknown !== undefined)
    return refuse(`there is no rule "${unknown}". ${didYouMean(unknown, known, 'Use the id that ends a finding.')}`);
  if (paths.length === 0 && !given.values) return refuse(NO_INPUT);

  const { setup, count, ...input } = await load(paths, given, READ_BY_RULES);
  const report = check(setup);
  const findings = report.findings.filter(({ rule }) => !ignore.includes(rule));
  const notices = [...input.notices, ...report.notices];
  const checked = setup.releases.length + setup.parts.objects.filter(isJudged).length;
  if (checked === 0 && !notices.some(isError)) notices.push(nothingToCheck(count));

  const { out, err } = format({ checked, findings, notices });
  if (out.length > 0) output.log(out.join('\n'));
  if (err.length > 0) output.error(err.join('\n'));
  if (notices.some(isError)) return 2;
  return Number(
    [...findings, ...notices].some((each) => isError(each) || (flags.strict && each.severity === 'warning')),
  );
}
