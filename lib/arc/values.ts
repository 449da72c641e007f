import { Field, isMap, type Key } from '../manifest/field';
import type { Position, Written } from '../manifest/notice';

/** One source of a release's values: a file, a part of a manifest, or one `--set`. */
export interface Layer {
  readonly value: unknown;
  locate(path: readonly Key[]): Written;
}

/** The values that stand under these keys, as those for one of an umbrella chart's dependencies do. */
export function layerUnder(layer: Layer, ...keys: readonly Key[]): Layer {
  return { value: new Field(layer.value).get(...keys).value, locate: (path) => layer.locate([...keys, ...path]) };
}

/** Values with one value in them, at a path such as `proxy.http.url`. */
export const nested = (path: string, value: unknown) =>
  path.split('.').reduceRight((inner, key) => ({ [key]: inner }), value);

/** Later layers win. Maps are merged, and anything else is replaced, as by Helm. A null stays, and reads as absent. */
export function mergeValues(values: readonly unknown[]): Record<string, unknown> {
  const [first = {}, ...rest] = values.filter(isMap);
  return rest.reduce<Record<string, unknown>>((merged, next) => {
    const pairs = Object.entries(next).map(([key, value]): [string, unknown] => {
      const earlier = Object.hasOwn(merged, key) ? merged[key] : undefined;
      return [key, isMap(earlier) && isMap(value) ? mergeValues([earlier, value]) : value];
    });
    return { ...merged, ...Object.fromEntries(pairs) };
  }, first);
}

/** The layer that gave a merged value, or else the last one that has the nearest map above it. */
export function layerOf(layers: readonly Layer[], path: readonly Key[]): Layer | undefined {
  let candidates = layers
    .filter(({ value }) => isMap(value))
    .map((layer) => ({ layer, field: new Field(layer.value) }));
  for (const key of path) {
    const deeper = candidates.map(({ layer, field }) => ({ layer, field: field.get(key) }));
    const having = deeper.filter(({ field }) => field.value !== undefined);
    if (having.length === 0) break;
    candidates = having;
    if (!isMap(having.at(-1)?.field.value)) break;
  }
  return candidates.at(-1)?.layer;
}

/** Helm allows no larger index in a `--set`. */
const LARGEST_INDEX = 65_536;

/** The keys of a name such as `template.spec.containers[0].image`, in which `\.` is a dot within a key. */
export function keysOf(name: string): Key[] {
  return [...name.matchAll(/\[(\d+)\]|((?:\\.|[^.[])+)/g)].map(([, index, key = '']) =>
    index === undefined ? key.replaceAll(/\\(.)/g, '$1') : Math.min(Number(index), LARGEST_INDEX),
  );
}

/** The `name=value` pairs of one `--set`. A comma ends a pair, unless it is escaped or in a list such as `{a,b}`. */
export const pairsIn = (flag: string) => flag.match(/(?:=\{[^}]*\}|\\.|[^,])+/g) ?? [flag];

/** What the text after `--set name=` means to Helm. */
export function setValue(written: string): unknown {
  if (/^\{(?!\{).*\}$/.test(written))
    return written
      .slice(1, -1)
      .split(/(?<!\\),/)
      .map(setValue);
  const text = written.replaceAll(/\\(.)/g, '$1');
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === 'true';
  if (/^null$/i.test(text)) return null;
  // Helm writes a long number from --set out in full, unlike one from a file. So does text.
  return /^(0|-?[1-9]\d{0,5})$/.test(text) ? Number(text) : text;
}

/** The layers and one more, which sets a single value. Like `--set`, it changes one entry of a list from a file. */
export function withSet(layers: readonly Layer[], keys: readonly Key[], value: unknown, at: Position): Layer[] {
  const put = (old: Field, [key, ...rest]: readonly Key[], inList: boolean): unknown => {
    if (key === undefined) return value;
    if (typeof key === 'string') {
      return { ...(inList && isMap(old.value) && old.value), [key]: put(old.get(key), rest, inList) };
    }
    const length = Math.max(old.items.length, key + 1);
    return Array.from({ length }, (_, index) =>
      index === key ? put(old.get(key), rest, true) : (old.get(index).value ?? null),
    );
  };
  const locate = (path: readonly Key[]): Written => {
    const elsewhere = keys.some((key, index) => index < path.length && path[index] !== key);
    return (elsewhere && layerOf(layers, path)?.locate(path)) || { ...at, path };
  };
  const earlier = new Field(mergeValues(layers.map((layer) => layer.value)));
  return [...layers, { value: put(earlier, keys, false), locate }];
}
