import { Composer, type Document, type ErrorCode, LineCounter, visit } from 'yaml';
import { isMap, type Key, show } from '../../manifest/field';
import type { InputNotice, Position } from '../../manifest/notice';
import { LARGEST_DOCUMENT_MIB, MOST_TOKENS, tokensOf } from './tokens';
import { offsetOf, type Tree, TreeReader, Unreadable } from './tree';

/** A map at the top of a document or in a list of objects. It need not be a manifest. */
export interface Entry {
  readonly value: Readonly<Record<string, unknown>>;
  locate(path: readonly Key[]): Position;
}

/** Scalars are resolved, and repeated keys found, as kubectl does it. */
const OPTIONS = { schema: 'failsafe', uniqueKeys: false, resolveKnownTags: false } as const;

/** Where one JSON object follows another, as `jq` prints them. */
const BETWEEN_JSON_OBJECTS = /(?<=\})(?=[ \t\r]*\n\s*\{)/;

/** An action that stands where a line or a value begins, or that uses one of Helm's own names. */
const BARE_ACTION = /^[ \t]*(?:- +)?(?:[\w./-]+: +)?\{\{/m;
const HELM_ACTION = /(?<!\$)\{\{-? *(?:\$?\.(?:Values|Release|Chart)\b|include ")/;

const HELM_TEMPLATE =
  'This is an unrendered Helm template. Check what it renders: helm template CHART | warmfleet check -';

const TOO_LARGE =
  `From here on the file was not checked: one document is larger than ${LARGEST_DOCUMENT_MIB} MiB or has more than ` +
  `${MOST_TOKENS.toLocaleString('en')} YAML tokens, which only a list of objects without anchors may. Split it.`;

/** Every value that is kept costs memory, however short it is. 50 MiB from `kubectl get` has about two million. */
const MOST_VALUES = 3_000_000;

const TOO_MANY = `This was not checked: it has more than ${MOST_VALUES.toLocaleString('en')} lines and list entries. Split it.`;

/**
 * The objects in a file's text, one document at a time, and what is wrong with the text. A document that cannot be
 * read does not keep the others from being read.
 *
 * @param aliasBytes how much its aliases may add, which is as much as one document may hold
 */
export function* readDocuments(
  file: string,
  source: string,
  aliasBytes = LARGEST_DOCUMENT_MIB * 2 ** 20 + source.length,
): Iterable<Entry | InputNotice> {
  // A carriage return alone ends a line for kubectl, and not for our parser.
  const text = source.replaceAll(/\r(?!\n)/g, '\n');
  if (hasTooManyValues(text)) {
    yield { file, id: 'unreadable', severity: 'error', message: TOO_MANY };
    return;
  }
  const lines = linesOf(text);
  const reader = new TreeReader(aliasBytes);
  let start = 0;
  for (const part of /^\s*\{/.test(text) ? text.split(BETWEEN_JSON_OBJECTS) : [text]) {
    const base = start;
    start += part.length;
    const at = (offset: number): Position => {
      const { line, col } = lines.linePos(base + offset);
      return { file, line, column: col };
    };
    let tooLarge: number | undefined;
    for (const document of new Composer(OPTIONS).compose(tokensOf(part, (offset) => (tooLarge = offset)))) {
      const tree = treeOf(document, part, reader);
      const template = templateIn(document, part, tree instanceof Unreadable);
      if (template !== undefined) {
        yield { ...at(template), id: 'helm-template', severity: 'error', message: HELM_TEMPLATE };
        return;
      }
      const repeatedKeys = reader.repeatedKeys.splice(0);
      if (tree instanceof Unreadable) {
        const message = `This document was not checked. ${tree.message}`;
        yield { ...at(tree.offset), id: 'invalid-yaml', severity: 'error', message };
        continue;
      }
      yield* entriesIn(tree, at);
      for (const { key, offset } of repeatedKeys) {
        const message = `The key ${show(key)} is in this map twice, so kubectl drops the first value. Merge the two.`;
        yield { ...at(offset), id: 'duplicate-key', severity: 'warning', message };
      }
    }
    if (tooLarge !== undefined) {
      yield { ...at(tooLarge), id: 'unreadable', severity: 'error', message: TOO_LARGE };
      return;
    }
  }
}

/** Counts the places where a value can start, which is far quicker than parsing. */
function hasTooManyValues(text: string): boolean {
  const start = /[,[{]\n?|\n|- (?=- )/g;
  let count = 0;
  while (count <= MOST_VALUES && start.test(text)) count++;
  return count > MOST_VALUES;
}

function linesOf(text: string): LineCounter {
  const lines = new LineCounter();
  lines.addNewLine(0);
  for (const { index } of text.matchAll(/\n/g)) lines.addNewLine(index + 1);
  return lines;
}

/** Text that is pasted from a web page has these, and they look like the spaces that YAML needs. */
const NO_BREAK_SPACE = /^ *(?:- *)?(?:[\w./][\w./-]*:)?\u00a0/m;

/** The parser's own messages quote the text, which may be a private key. */
const MISTAKES: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: 'a backslash in double quotes starts no known escape',
  BAD_INDENT: 'the indentation is wrong, or a bracket is not closed',
  BAD_SCALAR_START: 'a value that starts with this character needs quotes',
  BLOCK_AS_IMPLICIT_KEY: 'a value with ": " in it needs quotes, or a line is indented wrongly',
  MISSING_CHAR: 'a quote, bracket, colon, comma, dash or space is missing',
  MULTILINE_IMPLICIT_KEY: 'a key lacks its colon, or a line is indented wrongly',
  TAB_AS_INDENT: 'a line is indented with a tab',
};

function treeOf({ errors, contents, range }: Document.Parsed, text: string, reader: TreeReader): Tree | Unreadable {
  const [error] = errors;
  const space = error && NO_BREAK_SPACE.exec(text.slice(range[0], range[2]));
  const end = space ? range[0] + space.index + space[0].length : 0;
  if (space) return new Unreadable('It has a no-break space (U+00A0) where YAML needs a plain one.', end - 1);
  const mistake = error && (MISTAKES[error.code] ?? 'this text cannot stand here');
  if (error) return new Unreadable(`It is not valid YAML: ${mistake}.`, error.pos[0]);
  try {
    return reader.document(contents);
  } catch (thrown) {
    if (thrown instanceof Unreadable) return thrown;
    throw thrown;
  }
}

/** Where a document first shows itself to be a Helm template. */
function templateIn(document: Document.Parsed, text: string, broken: boolean): number | undefined {
  const [start, , end] = document.range;
  const source = text.slice(start, end);
  if (broken) {
    const found = [BARE_ACTION, HELM_ACTION].map((action) => source.search(action)).filter((index) => index >= 0);
    return found.length > 0 ? start + Math.min(...found) : undefined;
  }
  // Other kinds carry templates as data, and so may a comment or a script.
  if (!HELM_ACTION.test(source) || !/^apiVersion: *["']?(actions\.|warmfleet\.)/m.test(source)) return undefined;
  let offset: number | undefined;
  visit(document, {
    Scalar(_, { source: value = '', range }) {
      if (!value.includes('\n') && HELM_ACTION.test(value)) offset ??= range?.[0];
    },
  });
  return offset;
}

/** The document itself, or the items of a list. */
function* entriesIn(tree: Tree, at: (offset: number) => Position): Iterable<Entry> {
  const { value, children } = tree;
  // kubectl goes by this field, whatever the kind.
  const isList = isMap(value) && 'items' in value;
  if (Array.isArray(value) || isList) {
    for (const item of (isList ? children?.get('items') : tree)?.children?.values() ?? []) yield* entriesIn(item, at);
  } else if (isMap(value)) {
    yield { value, locate: (path) => at(offsetOf(tree, path)) };
  }
}
