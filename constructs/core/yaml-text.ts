// cdk8s writes YAML with one library, and kubectl reads it with another. They disagree about some text: `0o755` comes
// back as a number, and a script that starts with a tab does not parse. We write such text in double quotes.
import { Alias } from 'yaml';
import { isMap } from '../../lib/manifest/field';
import { plainScalar } from '../../lib/manifest/scalars';

/** Nearly all text is one line of ASCII that starts with a letter, and needs no closer look. */
const PLAIN = /^[a-z/][ -~]*$/i;
/** Control characters and line separators, which kubectl refuses or folds unless they are escaped. */
const UNPRINTABLE = /(?!\n)[\p{Cc}\p{Zl}\p{Zp}\uFEFF\uFFFE\uFFFF]/u;
/** White space at the edge of a text or of a line, where a block scalar can lose it. */
const LOOSE_SPACE = /^\s|[^\S\n]\n|\n\s+$/;
/** Go also reads a sign after the base, as in `0b-1`. `<<` is the merge key. */
const SPECIAL = /^0_*[bo]_*[-+][0-7_]+$|^<<$/;

function needsQuotes(text: string): boolean {
  if (PLAIN.test(text)) return false;
  if (UNPRINTABLE.test(text)) return true;
  if (text.includes('\n')) return LOOSE_SPACE.test(text);
  // The writer quotes a plain integer itself.
  return SPECIAL.test(text) || (typeof plainScalar(text) === 'number' && !/^-?\d+$/.test(text));
}

/** A value written as JSON. The writer leaves some of these characters bare, and only an alias prints itself. */
class Json extends Alias {
  override toString(): string {
    const escape = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
    return this.source.replaceAll(new RegExp(UNPRINTABLE, 'gu'), escape);
  }
}

function hasTextToQuote(value: unknown): boolean {
  if (typeof value === 'string') return needsQuotes(value);
  if (Array.isArray(value)) return value.some(hasTextToQuote);
  return isMap(value) && Object.keys(value).some((key) => needsQuotes(key) || hasTextToQuote(value[key]));
}

function quoted(value: unknown): unknown {
  if (typeof value === 'string') return needsQuotes(value) ? new Json(JSON.stringify(value)) : value;
  if (Array.isArray(value)) return value.map(quoted);
  if (!isMap(value)) return value;
  if (Object.keys(value).some(needsQuotes)) return new Json(JSON.stringify(value));
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, quoted(child)]));
}

/**
 * Makes the YAML writer quote what kubectl would misread, while the manifest stays plain JSON for everyone else. The
 * writer calls a hidden `toJSON` without an argument, and `JSON.stringify` calls it with a key.
 */
export function quoteForKubectl(manifest: unknown): unknown {
  if (!hasTextToQuote(manifest)) return manifest;
  const toJSON = (key?: string) => (key === undefined ? quoted(manifest) : manifest);
  return Object.defineProperty(manifest, 'toJSON', { value: toJSON });
}
