import type { Export } from './exports';
import { code, table } from './markdown';

const link = (name: string, text = name) => `[${text}](#${name.toLowerCase()})`;

export function apiReference(exports: readonly Export[]): string {
  const names = new Set(exports.map(({ name }) => name));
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
    /** A type or a signature, as a link to the first other export that it names. */
    const linked = (text: string) => {
      const other = text.match(/(?<![\w.])[A-Z]\w+/g)?.find((word) => word !== name && names.has(word));
      return other ? link(other, code(text)) : code(text);
    };
    const props = members.map((each) => [
      code(each.name),
      linked(each.type ?? each.signature),
      each.doc,
      each.optional ? (each.fallback ?? '') : '**required**',
    ]);
    const calls = members.map((each) => [linked(each.signature), each.doc]);
    return [
      `### ${name}`,
      entry === 'warmfleet' ? '' : `From ${code(entry)}.`,
      doc,
      kind === 'other' ? code(heading) : '',
      bases.length > 0 ? `Has everything in ${bases.map((base) => link(base)).join(' and ')}.` : '',
      kind === 'class' ? table(['Member', 'Meaning'], calls) : '',
      kind === 'interface' && props.length > 0 ? table(['Prop', 'Type', 'Meaning', 'Default'], props) : '',
    ].filter(Boolean);
  }
}

function byName(a: Export, b: Export): number {
  return a.name < b.name ? -1 : 1;
}
