// A rendered object is first built of plain data, Fields of the values, and Traced parts. The finished manifest and
// the value behind each of its fields are both read from that.
import { Field, isMap, type Key } from '../../manifest/field';

class Traced {
  constructor(
    readonly source: Field,
    readonly content: unknown,
    /** Whether the content has the keys of its source, so that a key which it lacks is missing there. */
    readonly mirrors: boolean,
  ) {}
}

/** A map or list of the values, which the chart adds to. */
export const extended = (source: Field, content: unknown) => new Traced(source, content, true);

/** Something that the chart writes because of a value. */
export const causedBy = (source: Field, content: unknown) => new Traced(source, content, false);

/** A map's entries, each as a Field. */
export function membersOf(map: Field): Record<string, Field> {
  return Object.fromEntries(map.members.map((member) => [String(member.key), member]));
}

/** The plain data, without the keys that have no value. */
function untraced(node: unknown): unknown {
  if (typeof node !== 'object') return node;
  if (node instanceof Field) return node.value ?? undefined;
  if (node instanceof Traced) return untraced(node.content);
  if (Array.isArray(node)) return node.map(untraced);
  return isMap(node) ? untracedMap(node) : node;
}

export function untracedMap(map: Readonly<Record<string, unknown>>): Record<string, unknown> {
  // A copy keeps a key such as `__proto__` as plain data.
  const plain = { ...map };
  for (const key of Object.keys(plain)) {
    const value = untraced(plain[key]);
    if (value === undefined) delete plain[key];
    else plain[key] = value;
  }
  return plain;
}

/** The value that a field of the manifest comes from, if any. */
export function sourceOf(node: unknown, path: readonly Key[]): Field | undefined {
  if (node instanceof Field) return node.get(...path);
  if (node instanceof Traced) {
    return sourceOf(node.content, path) ?? (node.mirrors ? node.source.get(...path) : node.source);
  }
  const [key, ...rest] = path;
  return key === undefined ? undefined : sourceOf(new Field(node).get(key).value, rest);
}
