import { existsSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { type Key, placeOf } from '../../manifest/field';
import { type Entry, readDocuments } from '../yaml/documents';
import type { InputNotice } from '../../manifest/notice';
import { readSources, type Source, STDIN } from '../read';
import { maskPlaceholders, unmasked } from '../../manifest/placeholders';
import { type Layer, layerAt, writtenAt } from '../../arc/values';

/** A document of a file that may be a template. */
export interface InputDocument extends Entry {
  readonly file: string;
  /** What its file does not show, as nouns: the lines that a template fills in. */
  readonly unseen: readonly string[];
  /** Its file's text, for finding the lines within a block of text. */
  readonly text?: string;
}

/** Some values, and the sources of more that could not be read. */
export interface Gathered {
  readonly layers: readonly Layer[];
  readonly unseen: readonly string[];
}

export const gathered = (parts: readonly Gathered[]): Gathered => ({
  layers: parts.flatMap(({ layers }) => layers),
  unseen: parts.flatMap(({ unseen }) => unseen),
});

export const unseenValues = (source: string): Gathered => ({ layers: [], unseen: [source] });

const ABOUT_ARC =
  /githubConfig|runnerScaleSetName|containerMode|m(in|ax)Runners|gha-runner-scale-set|actions\.summerwind\.dev/;
const HELM_TEMPLATE_OF_MANIFESTS = [
  /\{\{-?\s*(\$?\.|include |if |range |toYaml )/,
  /^apiVersion: *["']?(actions\.|warmfleet\.)/m,
];

const isError = (item: Entry | InputNotice) => 'id' in item && item.severity === 'error';

/** A file's documents and notices. A file about ARC that only its placeholders keep from being YAML is read too. */
export function* readTemplate(file: string, text: string): Iterable<InputDocument | InputNotice> {
  const mayMask =
    /[${%]\{|\{%/.test(text) && ABOUT_ARC.test(text) && !HELM_TEMPLATE_OF_MANIFESTS.every((sign) => sign.test(text));
  const plain = mayMask ? [...readDocuments(file, text)] : readDocuments(file, text);
  const masked = Array.isArray(plain) && plain.some(isError) ? maskPlaceholders(text) : undefined;
  const unseen = masked?.blankedLines.length
    ? [`the template's own lines in ${file} (${masked.blankedLines.slice(0, 5).join(', ')})`]
    : [];
  for (const item of masked ? readDocuments(file, masked.text) : plain) {
    if (!('id' in item)) yield { ...item, value: masked ? unmasked(item.value) : item.value, file, unseen, text };
    // A placeholder may stand for several lines, so a document that is still no YAML may become so.
    else if (masked && item.severity === 'error' && unseen.length > 0) yield { ...item, severity: 'note' };
    // Both branches of a template's `if` were read, so their keys repeat.
    else if (item.id !== 'duplicate-key' || unseen.length === 0) yield item;
  }
}

/** The values files that releases refer to. They are read wherever they are, also if the command did not name them. */
export class ValuesFiles {
  /** What is wrong with those that were not among the input. */
  readonly notices: InputNotice[] = [];
  private readonly documents = new Map<string, readonly InputDocument[]>();
  private readonly used = new Set<string>();

  /** @param input the files that have been read, and whose notices have been given */
  constructor(private readonly input: ReadonlySet<string>) {}

  /** Saves parsing a file a second time. */
  remember(file: string, documents: readonly InputDocument[]): void {
    this.documents.set(resolve(file), documents);
  }

  /** Whether a release has taken its values from this file. */
  isUsed(file: string): boolean {
    return this.used.has(resolve(file));
  }

  async documentsOf(file: string): Promise<readonly InputDocument[] | undefined> {
    const path = resolve(file);
    if (!this.documents.has(path) && existsSync(path) && /\.(ya?ml|json)$/i.test(path)) {
      for await (const source of readSources([file])) if (!('id' in source)) this.parse(source);
    }
    return this.documents.get(path);
  }

  /** The values in a file, which is named relative to a folder. */
  async valuesIn(folder: string, name: string): Promise<Gathered> {
    const file = name.startsWith('/') ? name : join(folder, name);
    const documents = await this.documentsOf(file);
    if (!documents) return unseenValues(`the file ${name}`);
    this.used.add(resolve(file));
    return { layers: documents.map((document) => layerAt(document)), unseen: documents[0]?.unseen ?? [] };
  }

  private parse({ file, text }: Source): void {
    const items = [...readTemplate(file, text)];
    if (!this.input.has(resolve(file))) this.notices.push(...items.filter((item) => 'id' in item));
    if (!items.some(isError))
      this.remember(
        file,
        items.flatMap((item) => ('id' in item ? [] : [item])),
      );
  }
}

export const folderOf = (file: string) => (file === STDIN ? '.' : dirname(file));

/** The root of the repository that a file is in: the nearest folder above it from which this path leads somewhere. */
export function rootWith(file: string, path: string): string | undefined {
  for (let folder = resolve(folderOf(file)); ; folder = dirname(folder)) {
    if (existsSync(join(folder, path))) return file.startsWith('/') ? folder : relative('.', folder) || '.';
    if (folder === dirname(folder) || existsSync(join(folder, '.git'))) return undefined;
  }
}

/** Values that are kept as text within a document. Where that is a literal block, each line of it is a line of the file. */
export function valuesInText(
  document: InputDocument,
  path: readonly Key[],
  text: string,
  notices: InputNotice[],
): Gathered {
  const key = writtenAt(document, path);
  const lines = (document.text ?? '').split(/\r\n?|\n/).slice(key.line - 1);
  const isBlock = /:\s+(&\S+\s+)?\|[-+\d]*\s*(#.*)?$/.test(lines[0] ?? '');
  const first = text.split('\n').findIndex((line) => line.trim() !== '');
  const indentOf = (line = '') => line.length - line.trimStart().length;
  const indent = indentOf(lines[first + 1]) - indentOf(text.split('\n')[first]);
  const outer = ({ line = 1, column = 1 }) =>
    isBlock ? { line: key.line + line, column: indent + column } : { line: key.line, column: key.column };

  const parts = [...readTemplate(document.file, text)].map((item): Gathered => {
    if (!('id' in item)) {
      const locate = (inner: readonly Key[]) => ({ file: key.file, ...outer(item.locate(inner)), path: inner });
      return { layers: [{ value: item.value, locate }], unseen: item.unseen };
    }
    notices.push({ ...item, ...outer(item) });
    return { layers: [], unseen: isError(item) ? [`the text of ${placeOf(path)}`] : [] };
  });
  return gathered(parts);
}
