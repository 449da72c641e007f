import { statSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import type { Setup } from '../lib/arc/setup';
import { diff, losesSomething, type ObjectEffect } from '../lib/diff/diff';
import { type Impact, IMPACTS } from '../lib/diff/effect';
import { load } from '../lib/input/load';
import { repeats } from '../lib/manifest/manifests';
import { listed } from '../lib/manifest/spelling';
import { givenBy, INPUT_FLAGS, INPUT_USAGE, isAllRead, type Output, printable, readCommandLine } from './command';

const MOST_FIELDS = 6;

function summary(effects: readonly ObjectEffect[]): string {
  const has = (impact: Impact) => effects.some((each) => each.impact === impact);
  const lost = [...(has('jobs-lost') ? ['running jobs'] : []), ...(has('caches-lost') ? ['caches'] : [])];
  if (lost.length > 0) return `This change loses ${lost.join(' and ')}.`;
  if (has('new-error')) return 'This change brings errors.';
  if (has('unclassified')) return 'Part of this change is unclassified, so it may lose jobs or caches.';
  return effects.length === 0 ? 'Nothing changes.' : 'No job or cache is lost.';
}

/** @param quote writes users' text so that it stays text */
function sections(
  effects: readonly ObjectEffect[],
  heading: (title: string) => string,
  quote: (text: string) => string,
): string[] {
  return IMPACTS.flatMap(([impact, title]) => {
    const lines = effects
      .filter((each) => each.impact === impact)
      .flatMap(({ object, text, fields }) => [
        `- ${quote(object)}: ${text}`,
        ...fields.slice(0, MOST_FIELDS).map((field) => `  - ${quote(field)}`),
        ...(fields.length > MOST_FIELDS
          ? [`  - and ${fields.length - MOST_FIELDS} more, which --format json lists`]
          : []),
      ]);
    return lines.length > 0 ? [[heading(title), ...lines].join('\n')] : [];
  });
}

/** In a code span nothing is a link, a mention or HTML. Its fence is longer than any run of backticks within. */
function codeSpan(text: string): string {
  const line = printable(text);
  const longest = (line.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
  const [fence, pad] = ['`'.repeat(longest + 1), longest > 0 ? ' ' : ''];
  return fence + pad + line + pad + fence;
}

const DIFF_FORMATS = new Map<string, (effects: readonly ObjectEffect[]) => string>([
  ['text', (effects) => [...sections(effects, (title) => `${title}:`, printable), summary(effects)].join('\n\n')],
  [
    'markdown',
    (effects) => [`**${summary(effects)}**`, ...sections(effects, (title) => `### ${title}\n`, codeSpan)].join('\n\n'),
  ],
  ['json', (effects) => JSON.stringify({ effects }, undefined, 2)],
]);

const FORMAT_NAMES = listed([...DIFF_FORMATS.keys()], 'or');

const USAGE = `Usage: warmfleet diff [flags] OLD NEW

Says what applying NEW in place of OLD will do to running jobs and to caches. It needs no cluster.
Each is a file or a folder of manifests or Helm values, and one may be - for standard input.

  --format FORMAT        ${FORMAT_NAMES} (default text)
${INPUT_USAGE}

Exits 1 if jobs or caches would be lost or NEW has new errors, 0 if not, and 2 when input cannot be read or the usage is wrong.`;

const FLAGS = { ...INPUT_FLAGS, format: { type: 'string', default: 'text' } } as const;

/** Runs `warmfleet diff`, and returns its exit code. */
export async function runDiff(args: string[], output: Output = console): Promise<number> {
  const line = readCommandLine({ name: 'diff', usage: USAGE, flags: FLAGS }, args, output);
  if (typeof line === 'number') return line;
  const { flags, paths, refuse } = line;
  const [format, given, [from = '', to = '']] = [DIFF_FORMATS.get(flags.format), givenBy(flags), paths];
  if (!format) return refuse(`there is no format "${flags.format}". Use ${FORMAT_NAMES}.`);
  if (typeof given === 'string') return refuse(given);
  if (paths.length !== 2 || paths.every((path) => path === '-') || given.values?.includes('-'))
    return refuse('name the old manifests and the new ones. Only one can be -.');

  const [old, next] = [await load([from], given), await load([to], given)];
  if (!isAllRead([...old.notices, ...next.notices], output)) return 2;
  // OLD is an empty folder before a first install. Any other empty side is what a failed command leaves.
  const problems = [
    ...problemsOf(from, old.setup, from !== '-' && statSync(from).isDirectory()),
    ...problemsOf(to, next.setup),
  ];
  for (const problem of problems) output.error(printable(`warmfleet diff: ${problem}`));
  if (problems.length > 0) return 2;

  const effects = diff(old.setup, next.setup);
  output.log(format(effects));
  return Number(effects.some((effect) => losesSomething(effect) || effect.impact === 'new-error'));
}

function problemsOf(path: string, { all }: Setup, mayBeEmpty = false): string[] {
  if (all.length === 0 && !mayBeEmpty) return [`${path} holds no Kubernetes object.`];
  return [...repeats(all, ({ identity }) => identity)]
    .filter(([object, first]) => !isDeepStrictEqual(object.value, first.value))
    .map(([{ title }]) => `${path} has two different versions of ${title}. Compare one cluster's manifests at a time.`);
}
