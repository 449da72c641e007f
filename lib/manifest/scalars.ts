// kubectl reads YAML with a dialect of its own: the booleans of YAML 1.1, the numbers of Go, and no dates.

const WORDS = new Map<string, boolean | null>([
  ...'y Y yes Yes YES true True TRUE on On ON'.split(' ').map((word) => [word, true] as const),
  ...'n N no No NO false False FALSE off Off OFF'.split(' ').map((word) => [word, false] as const),
  ...['', '~', 'null', 'Null', 'NULL'].map((word) => [word, null] as const),
]);

const INTEGER = /^([-+]?)(?:(0x[0-9a-f]+|0b[01]+)|0o?([0-7]+))$/i;
const DECIMAL = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;

/** What an unquoted scalar means to kubectl. */
export function plainScalar(text: string): string | number | boolean | null {
  const word = WORDS.get(text);
  if (word !== undefined) return word;
  if (!/^[-+.\d]/.test(text)) return text;
  const digits = text.replaceAll('_', '');
  const [, sign, prefixed, octal] = INTEGER.exec(digits) ?? [];
  if (sign !== undefined) return Number(prefixed ?? `0o${octal}`) * (sign === '-' ? -1 : 1);
  return DECIMAL.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : text;
}
