// Reading files that Terraform, Flux, Argo CD or a script fills in first.
import { isMap } from '../manifest/field';
import { type InputNotice, isError } from '../manifest/notice';
import { BRACED } from '../manifest/placeholders';
import { type Entry, readDocuments } from './yaml/documents';

export const MENTIONS_OURS =
  /githubConfig|runnerScaleSetName|containerMode|m(in|ax)Runners|gha-runner-scale-set|actions\.(summerwind\.dev|github\.com)\/v1|warmfleet\.dev|tekton\.dev/;
export const TEMPLATE_SYNTAX = /[${%]\{|\{%/;

const HELM_TEMPLATE_OF_MANIFESTS = [
  /\{\{-?\s*(\$?\.|include |if |range |toYaml )/,
  /^apiVersion: *["']?(actions\.|warmfleet\.|(triggers\.)?tekton\.)/m,
];

export interface TemplateEntry extends Entry {
  /** What its file does not show, as nouns: the lines that a template fills in. */
  readonly unseen: readonly string[];
}

/** A file's documents and notices. One about our kinds that only its placeholders keep from being YAML is read too. */
export function* readTemplate(file: string, text: string, aliasBytes?: number): Iterable<TemplateEntry | InputNotice> {
  const mayMask =
    TEMPLATE_SYNTAX.test(text) &&
    MENTIONS_OURS.test(text) &&
    !HELM_TEMPLATE_OF_MANIFESTS.every((sign) => sign.test(text));
  const plain = mayMask ? [...readDocuments(file, text, aliasBytes)] : undefined;
  const masked = plain?.some((item) => 'id' in item && isError(item)) ? maskPlaceholders(text) : undefined;
  const unseen = masked?.blankedLines.length
    ? [`the template's own lines in ${file} (${masked.blankedLines.slice(0, 5).join(', ')})`]
    : [];
  for (const item of plain && !masked ? plain : readDocuments(file, masked?.text ?? text, aliasBytes)) {
    if (!('id' in item)) yield { ...item, value: masked ? unmasked(item.value) : item.value, unseen };
    // A placeholder may stand for several lines, so a document that is still no YAML may become so.
    else if (item.id === 'invalid-yaml' && unseen.length > 0) yield { ...item, severity: 'note' };
    // Both branches of a template's `if` were read, so their keys repeat.
    else if (item.id !== 'duplicate-key' || unseen.length === 0) yield item;
  }
}

/** A private-use character stands in for each character that YAML would read as syntax. */
const SHIFT = 0xf8_00;
const SYNTAX = /[{}[\]"'%:,#\\]/g;
const SHIFTED = /[\uf820-\uf87f]/g;

/**
 * Turns a template into YAML in which each placeholder is plain text, and every line and column is where it was.
 * A line that held nothing but placeholders may become any YAML, and is blanked.
 */
function maskPlaceholders(template: string): { text: string; blankedLines: number[] } {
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
function unmasked(map: Readonly<Record<string, unknown>>): Record<string, unknown> {
  const text = (masked: string) =>
    masked.replaceAll(SHIFTED, (each) => String.fromCharCode(each.charCodeAt(0) - SHIFT));
  const restore = (value: unknown): unknown => {
    if (typeof value === 'string') return text(value);
    if (Array.isArray(value)) return value.map(restore);
    return isMap(value) ? unmasked(value) : value;
  };
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [text(key), restore(value)]));
}
