import { compareVersions, type Identity, keyOf } from './resource';

/** For each index, the values under which an item is found. */
export type Indexes<Item, Index extends string> = Readonly<Record<Index, (item: Item) => readonly string[]>>;

interface Change<Item> {
  /** Absent for a new object. */
  readonly before?: Item;
  /** Absent for one that is gone. */
  readonly after?: Item;
  /** A list showed it, so there may have been other states in between. */
  readonly listed?: boolean;
}

/** `item` is the object as last seen. */
export type Listener<Item> = (item: Item, change: Change<Item>) => void;

/** The objects of one kind, by key (`namespace/name`) and by index. */
export class Store<Item extends Identity, Index extends string = never> {
  /** How often it has been listed. A list skips whatever came and went since the watch ended. */
  listings = 0;

  private readonly items = new Map<string, Item>();
  private readonly indexes;
  private readonly listeners: Listener<Item>[] = [];
  /** Keys where the reply to a write of ours has overtaken the watch. */
  private readonly ahead = new Set<string>();

  constructor(indexes?: Indexes<Item, Index>) {
    const definitions = Object.entries<(item: Item) => readonly string[]>(indexes ?? {});
    this.indexes = new Map(definitions.map(([name, of]) => [name, { of, found: new Map<string, Set<Item>>() }]));
  }

  get(key: string): Item | undefined {
    return this.items.get(key);
  }

  all(): Item[] {
    return [...this.items.values()];
  }

  find(index: Index, value: string): Item[] {
    return [...(this.indexes.get(index)?.found.get(value) ?? [])];
  }

  onChange(listener: Listener<Item>): void {
    this.listeners.push(listener);
  }

  /** What the watch says of an object. Without `item` it is gone, or of no interest any more. */
  protected observed(seen: Identity, item: Item | undefined): void {
    const key = keyOf(seen);
    if (this.isAhead(key, seen.resourceVersion)) return;
    this.ahead.delete(key);
    this.notify({ before: this.put(key, item), after: item });
  }

  /** What the reply to a write of ours says. It never brings back an object whose deletion the watch has told of. */
  protected written(item: Item): void {
    const held = this.items.get(keyOf(item));
    if (held?.uid === item.uid && compareVersions(item.resourceVersion, held.resourceVersion) > 0) this.overtake(item);
  }

  /** Takes in a state that the watch has yet to tell of. */
  protected overtake(item: Item): void {
    this.ahead.add(keyOf(item));
    this.notify({ before: this.put(keyOf(item), item), after: item });
  }

  /** A list that begins now includes every write so far. Forgetting them lets versions go back after a restore. */
  protected listing(): void {
    this.ahead.clear();
  }

  /** What a list at this version says. Listeners hear of it only when all of it is in place. */
  protected listed(items: readonly Item[], version: string): void {
    const next = new Map(items.map((item) => [keyOf(item), item]));
    const changes = [];
    this.listings++;
    for (const key of new Set([...this.items.keys(), ...next.keys()])) {
      const item = next.get(key);
      if (this.isAhead(key, version) || item?.resourceVersion === this.items.get(key)?.resourceVersion) continue;
      changes.push({ before: this.put(key, item), after: item, listed: true });
    }
    for (const change of changes) this.notify(change);
  }

  private isAhead(key: string, version: string): boolean {
    return this.ahead.has(key) && compareVersions(this.items.get(key)?.resourceVersion ?? '', version) > 0;
  }

  private put(key: string, item: Item | undefined): Item | undefined {
    const before = this.items.get(key);
    if (item) this.items.set(key, item);
    else this.items.delete(key);
    for (const { of, found } of this.indexes.values()) {
      if (before) {
        for (const value of of(before)) {
          if (found.get(value)?.delete(before) && found.get(value)?.size === 0) found.delete(value);
        }
      }
      if (item) for (const value of of(item)) found.set(value, (found.get(value) ?? new Set<Item>()).add(item));
    }
    return before;
  }

  private notify(change: Change<Item>): void {
    const { before, after, listed } = change;
    if (before && after && before.uid !== after.uid) {
      // Deleted and made again while we were not watching.
      this.notify({ before, listed });
      this.notify({ after, listed });
      return;
    }
    const item = after ?? before;
    if (!item || before?.resourceVersion === after?.resourceVersion) return;
    for (const listener of this.listeners) listener(item, change);
  }
}
