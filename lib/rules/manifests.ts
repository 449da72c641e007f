import { groupOf } from '../api/kinds';
import type { KindName, Subject } from './field';

/** Everything under judgement, indexed so that no rule has to compare each object with every other. */
export class Manifests {
  private readonly byKind: ReadonlyMap<string, Subject[]>;
  private readonly byName: ReadonlyMap<string, Subject[]>;
  private readonly byAddress = new Map<string, Subject>();

  constructor(
    readonly all: readonly Subject[],
    /** The versions of the scale-set controllers that will see these objects, if they are known. */
    readonly arcVersions: readonly string[],
  ) {
    this.byKind = groupBy(all, ({ group, kind }) => `${group}/${kind}`);
    this.byName = groupBy(all, ({ group, kind, name }) => `${group}/${kind}/${name}`);
    for (const subject of all.toReversed()) {
      const address = `${subject.group}/${subject.kind}/${subject.name}/${subject.namespace ?? ''}`;
      this.byAddress.set(address, subject).set(`${address}/${subject.origin}`, subject);
    }
  }

  /** The objects of a kind, in any version of its group. */
  ofKind({ apiVersion, kind }: KindName): readonly Subject[] {
    return this.byKind.get(`${groupOf(apiVersion)}/${kind}`) ?? [];
  }

  /** The objects of a kind that have this name, in any namespace. */
  named({ apiVersion, kind }: KindName, name: string): readonly Subject[] {
    return this.byName.get(`${groupOf(apiVersion)}/${kind}/${name}`) ?? [];
  }

  /**
   * The object that `from` means by a name: one in its namespace, or in none, and of its own origin if there is a
   * choice. An object without a namespace may be applied to any.
   */
  find(kind: KindName, name: string | undefined, from: Pick<Subject, 'namespace' | 'origin'>): Subject | undefined {
    if (name === undefined) return undefined;
    const prefix = `${groupOf(kind.apiVersion)}/${kind.kind}/${name}`;
    const within = (namespace = '') =>
      this.byAddress.get(`${prefix}/${namespace}/${from.origin}`) ?? this.byAddress.get(`${prefix}/${namespace}`);
    return within(from.namespace) ?? (from.namespace === undefined ? this.named(kind, name)[0] : within());
  }
}

/** Items without a key are left out. */
export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key | undefined): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (key === undefined) continue;
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** Each item that has the key of an earlier one, with the first that had it. */
export function* repeats<Item>(
  items: Iterable<Item>,
  keyOf: (item: Item) => string | undefined,
): Iterable<[Item, Item]> {
  for (const [first, ...rest] of groupBy(items, keyOf).values()) {
    if (first !== undefined) for (const item of rest) yield [item, first];
  }
}

/** A reading of the manifests that several rules share, worked out once for each check. */
export function view<View extends object>(read: (manifests: Manifests) => View): (manifests: Manifests) => View {
  const views = new WeakMap<Manifests, View>();
  return (manifests) => {
    const result = views.get(manifests) ?? read(manifests);
    views.set(manifests, result);
    return result;
  };
}
