import { groupOf } from '../api/kinds';
import type { KindName, ManifestObject } from './object';
import { hasPlaceholder } from './placeholders';

/** The objects of one kind. */
interface KindIndex {
  readonly all: readonly ManifestObject[];
  /** Made on the first look-up, which most kinds never get. */
  byName?: ReadonlyMap<string, ManifestObject[]>;
  byNamespace?: ReadonlyMap<string, ManifestObject[]>;
}

/** All the objects of one input, indexed so that no rule has to compare each object with every other. */
export class Manifests {
  private readonly indexes = new Map<string, KindIndex>();
  /** For the names that several objects have: the first in each namespace, and in each namespace and origin. */
  private readonly duplicateNames = new Map<readonly ManifestObject[], Map<string, ManifestObject>>();

  constructor(readonly all: readonly ManifestObject[]) {
    for (const [key, objects] of groupBy(all, ({ group, kind }) => `${group}/${kind}`))
      this.indexes.set(key, { all: objects });
  }

  /** The objects of a kind, in any version of its group. */
  ofKind(kind: KindName): readonly ManifestObject[] {
    return this.indexOf(kind).all;
  }

  /** The objects of a kind that have this name, in any namespace. */
  named(kind: KindName, name: string): readonly ManifestObject[] {
    const index = this.indexOf(kind);
    index.byName ??= groupBy(index.all, (object) => object.name);
    return index.byName.get(name) ?? [];
  }

  /** The objects of a kind that name this namespace. Given no namespace, those that name none. */
  inNamespace(kind: KindName, namespace: string | undefined): readonly ManifestObject[] {
    const index = this.indexOf(kind);
    index.byNamespace ??= groupBy(index.all, (object) => object.namespace ?? '');
    return index.byNamespace.get(namespace ?? '') ?? [];
  }

  /**
   * The object that `from` means by a name: one in its namespace, or in none, and of its own origin if there is a
   * choice. An object without a namespace may be applied to any.
   */
  find(
    kind: KindName,
    name: string | undefined,
    from: Pick<ManifestObject, 'namespace' | 'origin'>,
  ): ManifestObject | undefined {
    const candidates = name === undefined ? [] : this.named(kind, name);
    const [first] = candidates;
    const within = (namespace?: string) => {
      if (candidates.length < 2) return first?.namespace === namespace ? first : undefined;
      const places = this.byPlace(candidates);
      return places.get(`${namespace ?? ''}/${from.origin}`) ?? places.get(namespace ?? '');
    };
    return within(from.namespace) ?? (from.namespace === undefined ? first : within());
  }

  private indexOf({ apiVersion, kind }: KindName): KindIndex {
    return this.indexes.get(`${groupOf(apiVersion)}/${kind}`) ?? { all: [] };
  }

  private byPlace(candidates: readonly ManifestObject[]): ReadonlyMap<string, ManifestObject> {
    let places = this.duplicateNames.get(candidates);
    if (!places) {
      this.duplicateNames.set(candidates, (places = new Map<string, ManifestObject>()));
      for (const object of candidates.toReversed()) {
        places.set(object.namespace ?? '', object).set(`${object.namespace ?? ''}/${object.origin}`, object);
      }
    }
    return places;
  }
}

type Some<Item> = [Item, ...Item[]];

/** Items without a key are left out. */
export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key | undefined) {
  const groups = new Map<Key, Some<Item>>();
  for (const item of items) {
    const key = keyOf(item);
    if (key === undefined) continue;
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** Each item that has the key of an earlier one, with the first that had it. Two placeholders may become different text. */
export function* repeats<Item>(
  items: Iterable<Item>,
  keyOf: (item: Item) => string | undefined,
): Iterable<[Item, Item]> {
  const firsts = new Map<string, Item>();
  for (const item of items) {
    const key = keyOf(item);
    if (key === undefined) continue;
    const first = firsts.get(key);
    if (first === undefined) firsts.set(key, item);
    else if (!hasPlaceholder(key)) yield [item, first];
  }
}

/** Caches what `read` derives from the manifests, so that several rules can share it. */
export function memoize<Result extends object>(
  read: (manifests: Manifests) => Result,
): (manifests: Manifests) => Result {
  const results = new WeakMap<Manifests, Result>();
  return (manifests) => {
    const result = results.get(manifests) ?? read(manifests);
    results.set(manifests, result);
    return result;
  };
}
