import { FLAGS } from '../../lib/controller-flags';
import * as labels from '../../lib/api/labels';
import { TOPICS } from '../../lib/rules/table';
import { ALERTS, readMetrics } from './controller';
import type { Export } from './exports';

/** One line for each thing that users may have written down, so that a diff shows what a change would break. */
export function apiReport(exports: readonly Export[]): string {
  const names: unknown[] = Object.values(labels);
  const sections = {
    Exports: exports.flatMap(({ entry, name, heading, bases, members }) => [
      `${entry} ${name}: ${heading}`,
      ...bases.map((base) => `${entry} ${name}: extends ${base}`),
      ...members.map(({ signature }) => `${entry} ${name}: ${signature}`),
    ]),
    'Flags of the controller': Object.keys(FLAGS).map((name) => `--${name}`),
    Rules: Object.values(TOPICS).flatMap((rules) => rules.map(({ id }) => id)),
    Metrics: readMetrics().map((metric) => `${metric.name}{${metric.labels}}`),
    Alerts: ALERTS.map(({ alert }) => alert),
    'Labels, annotations, gates and finalizers': names.map(String).filter((name) => name.includes('/')),
  };
  return [
    '# The public API. Written by `npm run docs`, and compared by the tests.',
    '# If a line that the manual shows changes or goes, CHANGELOG.md needs an upgrade step.',
    ...Object.entries(sections).flatMap(([title, lines]) => ['', `## ${title}`, ...lines.toSorted()]),
    '',
  ].join('\n');
}
