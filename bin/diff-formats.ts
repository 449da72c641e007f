import { printable } from './command';
import { losesSomething, type ObjectEffect } from '../lib/diff/compare';
import { IMPACTS } from '../lib/diff/effect';

const MOST_FIELDS = 6;

function summary(effects: readonly ObjectEffect[]): string {
  const lost = [
    ...new Set(
      effects.filter(losesSomething).map(({ impact }) => (impact === 'jobs-lost' ? 'running jobs' : 'caches')),
    ),
  ];
  if (effects.length === 0) return 'Nothing changes.';
  return lost.length === 0 ? 'No job or cache is lost.' : `This change loses ${lost.join(' and ')}.`;
}

/** @param quote writes users' text so that it stays text */
function sections(
  effects: readonly ObjectEffect[],
  heading: (title: string) => string,
  quote: (text: string) => string,
): string[] {
  return Object.entries(IMPACTS).flatMap(([impact, title]) => {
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

export const DIFF_FORMATS = new Map<string, (effects: readonly ObjectEffect[]) => string>([
  ['text', (effects) => [...sections(effects, (title) => `${title}:`, printable), summary(effects)].join('\n\n')],
  [
    'markdown',
    (effects) => [`**${summary(effects)}**`, ...sections(effects, (title) => `### ${title}\n`, codeSpan)].join('\n\n'),
  ],
  ['json', (effects) => JSON.stringify({ effects }, undefined, 2)],
]);
