// The parser needs about 100 times a document's size in memory, and `kubectl get -A` prints a whole cluster as one.
import { CST, Lexer, Parser } from 'yaml';

/** How much of a long list is parsed before its finished items are passed on. */
const BATCH = 256 * 1024;

/** The most that is held at once. The API server takes no object above 3 MiB. */
export const LARGEST_DOCUMENT_MIB = 8;

/** The parser's memory goes by tokens, not bytes: `[1,1,1]` has three for each item. 3 MiB of manifest has about 700,000. */
export const MOST_TOKENS = 1_000_000;

/** To kubectl and Helm, the later lines of a quoted string or of brackets may have any indentation. */
class LooseLexer extends Lexer {}

for (const method of ['parseFlowCollection', 'parseQuotedScalar']) {
  const strict: unknown = Reflect.get(Lexer.prototype, method);
  if (typeof strict !== 'function') throw new TypeError(`This version of yaml has no ${method}.`);
  Reflect.set(LooseLexer.prototype, method, function* (this: { indentNext: number }) {
    const { indentNext } = this;
    this.indentNext = 0;
    const state: unknown = yield* Reflect.apply(strict, this, []);
    this.indentNext = indentNext;
    return state;
  });
}

type List = CST.BlockSequence | CST.FlowCollection;

/**
 * The tokens of a text, in which a long list of objects comes as several documents.
 *
 * @param tooLarge gets the offset of a document that is too large and cannot be divided, at which the tokens end
 */
export function* tokensOf(text: string, tooLarge: (offset: number) => void): Iterable<CST.Token> {
  const parser = new Parser();
  // Most files are small, and need nothing of what follows.
  if (text.length < BATCH && !/-[,\]}]/.test(text)) {
    for (const lexeme of new LooseLexer().lex(text)) yield* parser.next(lexeme);
    return yield* parser.end();
  }
  let [heldFrom, lookedAt, lastAnchor] = [0, 0, -1];
  let previous = '';
  let held = 0;
  for (const lexeme of lexemesOf(text, parser)) {
    for (const token of parser.next(lexeme)) {
      if (token.type === 'document') held = 0;
      yield token;
    }
    const [document] = parser.stack;
    if (++held > MOST_TOKENS) return tooLarge(Math.max(heldFrom, document?.offset ?? 0));
    if (previous !== CST.SCALAR && lexeme.startsWith('&')) lastAnchor = parser.offset;
    previous = lexeme;
    if (document?.type !== 'document' || parser.offset - Math.max(lookedAt, document.offset) < BATCH) continue;
    lookedAt = parser.offset;
    heldFrom = Math.max(heldFrom, document.offset);
    if (parser.offset - heldFrom > LARGEST_DOCUMENT_MIB * 1024 * 1024) return tooLarge(heldFrom);
    // An alias cannot reach from one document into the next.
    const list = lastAnchor <= document.offset ? openList(parser.stack) : undefined;
    if (!list || list.items.length < 4 || !holdsObjects(list)) continue;
    yield* finishedItems(list, { ...document, offset: heldFrom }, parser.offset);
    [heldFrom, held] = [parser.offset, 0];
  }
  yield* parser.end();
}

/** As the lexer gives them, except that the dash in `[apply, -f, -]` is text, as it is to kubectl. */
function* lexemesOf(text: string, parser: Parser): Iterable<string> {
  let previous = '';
  let afterDash = false;
  for (const lexeme of new LooseLexer().lex(text)) {
    // Before a comma, the lexer follows the dash with an empty scalar.
    if (afterDash && (lexeme === CST.SCALAR || lexeme === '')) continue;
    afterDash = lexeme === '-' && previous !== CST.SCALAR && /[,\]}]/.test(text.charAt(parser.offset + 1));
    if (afterDash) yield CST.SCALAR;
    yield lexeme;
    previous = lexeme;
  }
}

/** The list that the parser is in, if it is the document itself or the document's `items`. */
function openList([, top, below]: readonly CST.Token[]): List | undefined {
  const key = CST.isCollection(top) ? top.items.at(-1)?.key : undefined;
  return asOpenList(top) ?? (CST.resolveAsScalar(key)?.value === 'items' ? asOpenList(below) : undefined);
}

function asOpenList(token: CST.Token | undefined): List | undefined {
  if (token?.type === 'block-seq') return token;
  return token?.type === 'flow-collection' && token.start.source === '[' && token.end.length === 0 ? token : undefined;
}

/** A long list of plain values is no list of manifests, and would take long to read. */
function holdsObjects({ items }: List): boolean {
  // Until a list in brackets is closed, the parser keeps each item as a key.
  return items.some(({ key, value }) => CST.isCollection(value ?? key));
}

/** Takes the items that the parser is done with out of a list, and closes them as a document of their own. */
function* finishedItems(list: List, document: CST.Document, offset: number): Iterable<CST.Token> {
  // A null stays as the first item, since the next one may begin with a comma. The parser looks back at two.
  const value: CST.FlowScalar = { type: 'scalar', offset: list.offset, indent: list.indent, source: '~' };
  const items = list.items.splice(0, list.items.length - 2, { start: list.items[0]?.start ?? [], value });
  const closer = new Parser();
  closer.offset = offset;
  closer.stack = [document, Object.assign({ ...list }, { items, end: [] })];
  if (list.type === 'flow-collection') yield* closer.next(']');
  yield* closer.end();
}
