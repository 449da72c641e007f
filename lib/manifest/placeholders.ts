// Text that Terraform, Flux, Argo CD or a script replaces before Helm or kubectl reads the file.
import { isMap } from './field';

/** `${name}`, `%{ if … }`, `{{ name }}` and `{% if … %}`. Their braces can keep a file from being YAML. */
const BRACED = /[$%]\{(?:[^{}\n]|\{[^{}\n]{0,200}\}){1,200}\}|\{\{[^\n]{1,200}?\}\}|\{%[^\n]{1,200}?%\}/g;

/** `$NAME` for envsubst, `__NAME__`, `<NAME>` and `#{name}#` for sed and its like, and what Argo CD and SOPS decrypt. */
const BARE = /\$[A-Z][A-Z0-9_]+|__[A-Z][A-Z0-9_]{0,80}__|<[A-Za-z][\w -]{1,80}>|#\{[^{}\n]{1,80}\}|<path:|^ENC\[/;

const PLACEHOLDER = new RegExp(`${BRACED.source}|${BARE.source}`);

export function hasPlaceholder(value: unknown): value is string {
  return typeof value === 'string' && PLACEHOLDER.test(value);
}

/** A private-use character stands in for each character that YAML would read as syntax. */
const SHIFT = 0xf8_00;
const SYNTAX = /[{}[\]"'%:,#\\]/g;
const SHIFTED = /[\uf820-\uf87f]/g;

export interface Masked {
  /** Every line and column is where it was. */
  readonly text: string;
  /** The lines that held nothing but placeholders, and so may become any YAML. They are now blank. */
  readonly blankedLines: readonly number[];
}

/** Turns a template into YAML in which each placeholder is plain text. */
export function maskPlaceholders(template: string): Masked {
  const blankedLines: number[] = [];
  const lines = template.split(/\r\n?|\n/).map((line, index) => {
    const rest = line.replaceAll(BRACED, '');
    if (rest === line) return line;
    if (rest.trim() !== '') {
      const shift = (character: string) => String.fromCharCode(SHIFT + character.charCodeAt(0));
      return line.replaceAll(BRACED, (placeholder) => placeholder.replaceAll(SYNTAX, shift));
    }
    blankedLines.push(index + 1);
    return '';
  });
  return { text: lines.join('\n'), blankedLines };
}

/** A map that was parsed from masked text, with its placeholders as they were written. */
export function unmasked(map: Readonly<Record<string, unknown>>): Record<string, unknown> {
  const text = (masked: string) =>
    masked.replaceAll(SHIFTED, (each) => String.fromCharCode(each.charCodeAt(0) - SHIFT));
  const restore = (value: unknown): unknown => {
    if (typeof value === 'string') return text(value);
    if (Array.isArray(value)) return value.map(restore);
    return isMap(value) ? unmasked(value) : value;
  };
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [text(key), restore(value)]));
}
