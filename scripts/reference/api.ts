import type { Export } from './exports';
import { code, table } from './markdown';

const link = (name: string) => `[${name}](#${name.toLowerCase()})`;

export function apiReference(exports: readonly Export[]): string {
  const classes = exports.filter(({ kind }) => kind === 'class');
  const others = exports.filter(({ kind }) => kind !== 'class');
  return [
    '<!-- Written by `npm run docs` from the doc comments. -->',
    '# API',
    classes.map(({ name }) => link(name)).join(' · '),
    '## Classes',
    ...classes.toSorted(byName).flatMap(section),
    '## Props, types and functions',
    ...others.toSorted(byName).flatMap(section),
  ].join('\n\n');

  function section({ entry, name, kind, heading, doc, bases, members }: Export): string[] {
    const mentioned = new Set(members.flatMap(({ signature }) => signature.match(/\w+/g) ?? []));
    const related = exports.filter((other) => other.name !== name && mentioned.has(other.name));
    const props = members.map((each) => [
      code(each.name),
      code(each.type ?? each.signature),
      each.doc,
      each.optional ? (each.fallback ?? '') : '**required**',
    ]);
    const calls = members.map((each) => [code(each.signature), each.doc]);
    return [
      `### ${name}`,
      entry === 'warmfleet' ? '' : `From ${code(entry)}.`,
      doc,
      kind === 'other' ? code(heading) : '',
      bases.length > 0 ? `Has everything in ${bases.map(link).join(' and ')}.` : '',
      kind === 'class' ? table(['Member', 'Meaning'], calls) : '',
      kind === 'interface' && props.length > 0 ? table(['Prop', 'Type', 'Meaning', 'Default'], props) : '',
      related.length > 0 ? `See ${related.map((other) => link(other.name)).join(', ')}.` : '',
    ].filter(Boolean);
  }
}

function byName(a: Export, b: Export): number {
  return a.name < b.name ? -1 : 1;
}
