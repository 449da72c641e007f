import type { InputNotice } from '../lib/manifest/notice';
import { explain } from '../lib/rules';
import { asText } from './command';
import type { Report } from '../lib/rules/summary';

/** What to print on standard output, and on standard error. */
export type OutputFormat = (report: Report) => { readonly out: string[]; readonly err: string[] };

type Line = Omit<InputNotice, 'id'> & { readonly id: string };

function findingLines({ findings }: Report): Line[] {
  return findings.map((finding) => {
    const { kind, namespace, name } = finding.object;
    const object = `${kind} ${namespace === undefined ? '' : `${namespace}/`}${name}`.trim();
    return { ...finding, id: finding.rule, message: `${finding.field === '' ? '' : `${object}: `}${explain(finding)}` };
  });
}

function summary({ checked, findings, notices }: Report): string {
  const counted = (count: number, noun: string) => `${count} ${noun}${count === 1 ? '' : 's'}`;
  const errors = findings.filter(({ severity }) => severity === 'error').length;
  const warnings = [...findings, ...notices].filter(({ severity }) => severity === 'warning').length;
  const partly = notices.some(({ severity }) => severity === 'error') ? ' Some input could not be checked.' : '';
  return `Checked ${counted(checked, 'object')}: ${counted(errors, 'error')}, ${counted(warnings, 'warning')}.${partly}`;
}

/** A workflow command, which GitHub shows beside the line in a pull request. */
function asAnnotation({ file, line, column, severity, id, message }: Line): string {
  const properties = Object.entries({ file, line, col: column, title: id }).flatMap(([key, value]) =>
    value === undefined ? [] : `${key}=${String(value).replaceAll(/[%\r\n:,]/g, (c) => encodeURIComponent(c))}`,
  );
  return `::${severity === 'note' ? 'notice' : severity} ${properties.join(',')}::${message.replaceAll(/[%\r\n]/g, (c) => encodeURIComponent(c))}`;
}

const closing = (report: Report) => (report.checked > 0 ? [summary(report)] : []);

export const OUTPUT_FORMATS = new Map<string, OutputFormat>([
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
