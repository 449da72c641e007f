import { existsSync, statSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { type Layer, layerUnder } from '../arc/values';
import type { Field, Key } from '../manifest/field';
import { type InputNotice, isError, type Written } from '../manifest/notice';
import { ManifestObject } from '../manifest/object';
import { STDIN, textIn, unreadable } from './read';
import { readTemplate, type TemplateEntry } from './templates';

export const folderOf = (file: string) => (file === STDIN ? '.' : dirname(file));

export interface InputFile {
  readonly file: string;
  /** Kept for finding the lines within a block of text. */
  readonly text: string;
  /** Folders often stand for clusters. */
  readonly origin: string;
}

export function inputFile(file: string, text: string): InputFile {
  return { file, text, origin: file === STDIN ? STDIN : relative('.', dirname(file)) || '.' };
}

/** A document of a file that may be a template. It need not be a manifest. */
export class InputDocument extends ManifestObject implements Layer {
  readonly file: string;
  override readonly unseen: readonly string[];

  constructor(
    private readonly entry: TemplateEntry,
    readonly source: InputFile,
  ) {
    super(entry.value, source.origin);
    [this.file, this.unseen] = [source.file, entry.unseen];
  }

  locate(path: readonly Key[]): Written {
    return { ...this.entry.locate(path), path };
  }

  /** The values that stand in one of its fields. */
  valuesAt({ path }: Field): Gathered {
    return { layers: [layerUnder(this, ...path)], unseen: this.unseen };
  }
}

/** Some values, and the sources of more that could not be read. */
export interface Gathered {
  readonly layers: readonly Layer[];
  readonly unseen: readonly string[];
}

export const gathered = (parts: readonly Gathered[]): Gathered => ({
  layers: parts.flatMap(({ layers }) => layers),
  unseen: [...new Set(parts.flatMap(({ unseen }) => unseen))],
});

export const unseenValues = (source: string): Gathered => ({ layers: [], unseen: [source] });

/** The values files that releases refer to. They are read wherever they are, also if the command did not name them. */
export class ValuesFiles {
  readonly notices: InputNotice[] = [];
  private readonly documents = new Map<string, readonly InputDocument[] | undefined>();
  private readonly used = new Set<string>();

  /** Saves parsing a file a second time. */
  remember(file: string, documents: readonly InputDocument[] | undefined): void {
    this.documents.set(resolve(file), documents);
  }

  /** Whether a release has taken its values from this file. */
  isUsed(file: string): boolean {
    return this.used.size > 0 && this.used.has(resolve(file));
  }

  documentsOf(file: string): readonly InputDocument[] | undefined {
    const isNew = !this.documents.has(resolve(file)) && /\.(ya?ml|json)$/i.test(file);
    if (isNew && existsSync(file) && statSync(file).isFile()) this.remember(file, this.parse(file));
    return this.documents.get(resolve(file));
  }

  /** The values in a file, which is named relative to a folder. */
  valuesIn(folder: string, name: string): Gathered {
    const file = name.startsWith('/') ? name : join(folder, name);
    const documents = this.documentsOf(file);
    if (!documents) return unseenValues(`the file ${name}`);
    this.used.add(resolve(file));
    return { layers: documents, unseen: documents[0]?.unseen ?? [] };
  }

  /** Values that are kept as text within a document. Where that is a literal block, each line of it is a line of the file. */
  valuesInText(document: InputDocument, { path, place, text = '' }: Field): Gathered {
    const key = document.locate(path);
    const own = text.split('\n');
    const first = own.findIndex((line) => line.trim() !== '');
    const lines = document.source.text.split(/\r\n?|\n/, key.line + first + 1).slice(key.line - 1);
    const isBlock = /:\s+(&\S+\s+)?\|[-+\d]*\s*(#.*)?$/.test(lines[0] ?? '');
    const indentOf = (line = '') => line.length - line.trimStart().length;
    const indent = indentOf(lines[first + 1]) - indentOf(own[first]);
    const outer = ({ line = 1, column = 1 }) =>
      isBlock ? { line: key.line + line, column: indent + column } : { line: key.line, column: key.column };

    // The text may itself come from an alias, so its own aliases get less room than a file's.
    const parts = [...readTemplate(document.file, text, 10 * text.length)].map((item): Gathered => {
      if ('id' in item) {
        this.notices.push({ ...item, ...outer(item) });
        return { layers: [], unseen: item.id === 'duplicate-key' ? [] : [`the text of ${place}`] };
      }
      const locate = (inner: readonly Key[]) => ({ file: key.file, ...outer(item.locate(inner)), path: inner });
      return { layers: [{ value: item.value, locate }], unseen: item.unseen };
    });
    return gathered(parts);
  }

  private parse(file: string): InputDocument[] | undefined {
    try {
      const source = inputFile(file, textIn(file));
      const items = [...readTemplate(file, source.text)];
      const notices = items.filter((item) => 'id' in item);
      for (const notice of notices) this.notices.push(notice);
      if (!notices.some(isError)) return items.flatMap((item) => ('id' in item ? [] : new InputDocument(item, source)));
    } catch (error) {
      this.notices.push(unreadable(file, error));
    }
    return undefined;
  }
}

/** The root of the repository that a file is in: the nearest folder above it from which this path leads somewhere. */
export function rootWith(file: string, path: string): string | undefined {
  for (let folder = resolve(folderOf(file)); ; folder = dirname(folder)) {
    if (existsSync(join(folder, path))) return file.startsWith('/') ? folder : relative('.', folder) || '.';
    if (folder === dirname(folder) || existsSync(join(folder, '.git'))) return undefined;
  }
}
