import { backoff, failedWith } from './errors';
import type { Client, Patch, Query } from './client';
import type { Clock } from './clock';
import { type Log, messageOf } from './log';
import { type ApiObject, compareVersions, type Identity, identityOf, keyOf, type Resource } from './resource';
import { type Indexes, Store } from './store';

const LONGEST_BACKOFF = 5000;

export interface InformerOptions<Raw extends ApiObject, Item, Index extends string> extends Query {
  readonly resource: Resource<Raw>;
  /** Keeps the fields in use, or returns undefined for an object of no interest. It must not throw. */
  readonly transform: (raw: Raw) => Item | undefined;
  readonly indexes?: Indexes<Item, Index>;
  /** The queues start even if this kind cannot be listed. Whoever reads it must not take an empty store for a fact. */
  readonly optional?: boolean;
  /** Nothing is asked of the API server until `setWanted(true)`, because the right to list it may be missing. */
  readonly onDemand?: boolean;
}

export interface InformerContext {
  readonly client: Client;
  readonly log: Log;
  readonly clock: Clock;
  /** Milliseconds after which a watch is renewed, which is also how long a dead connection can go unnoticed. */
  readonly watchTimeout: number;
  /** Resolves when the resource's CRD exists. */
  readonly installed: (resource: Resource<ApiObject>) => Promise<void>;
}

/** Keeps a Store current: lists, watches, and starts over after whatever goes wrong. */
export class Informer<Raw extends ApiObject, Item extends Identity, Index extends string = never> extends Store<
  Item,
  Index
> {
  /** `absent` means that the kind is not installed, or not wanted. When `broken`, the store holds what was last seen. */
  state: 'loading' | 'watching' | 'absent' | 'broken' = 'loading';

  private version: string | undefined;
  private interrupt = new AbortController();
  private readonly awaitingList: (() => void)[] = [];
  /** The last watch was cut short, so the API server may have been restarted on a restored etcd. */
  private cutShort = false;
  private readonly deleted = new WeakSet<Item>();
  private wanted: boolean;
  private onWanted = () => {};
  private stopped = false;
  private onBroken = () => {};

  constructor(
    private readonly context: InformerContext,
    private readonly options: InformerOptions<Raw, Item, Index>,
  ) {
    super(options.indexes);
    this.wanted = !options.onDemand;
  }

  get plural(): string {
    return this.options.resource.plural;
  }

  /** A guarded write whose result is in the store at once, so that the next decision does not wait for the watch. */
  async patch(seen: Identity, patch: Patch): Promise<void> {
    this.accept(await this.context.client.patch(this.options.resource, seen, patch));
  }

  /** The new object is in the store at once, unless the watch has already told of it. */
  async create(object: Raw): Promise<void> {
    const item = this.options.transform(await this.context.client.create(this.options.resource, object));
    const unseen = item && this.version !== undefined && compareVersions(this.version, item.resourceVersion) < 0;
    if (unseen && !this.get(keyOf(item))) this.overtake(item);
  }

  /** A guarded delete. The object stays in the store until the watch tells of it, so a repeat does nothing and is false. */
  async delete(seen: Item): Promise<boolean> {
    if (this.deleted.has(seen)) return false;
    await this.context.client.delete(this.options.resource, seen);
    this.deleted.add(seen);
    return true;
  }

  setWanted(wanted: boolean): void {
    if (wanted === this.wanted) return;
    this.wanted = wanted;
    if (!wanted) return this.interrupt.abort();
    this.onWanted();
  }

  /** Takes in a newer state of a stored object, from a reply. */
  accept(raw: Raw): void {
    const item = this.options.transform(raw);
    if (item) this.written(item);
  }

  /** Resolves once the store holds everything that happened before this call. */
  refresh(): Promise<void> {
    if (this.state === 'absent') return Promise.resolve();
    this.interrupt.abort();
    return new Promise((resolve) => this.awaitingList.push(resolve));
  }

  /** Resolves after the first list, or after the first failure of an optional kind. */
  start(): Promise<void> {
    return new Promise((resolve) => {
      this.awaitingList.push(resolve);
      if (this.options.optional) this.onBroken = resolve;
      void this.run();
    });
  }

  stop(): void {
    this.stopped = true;
    this.interrupt.abort();
  }

  private async run(): Promise<void> {
    const { clock } = this.context;
    for (let failures = 0; !this.stopped;) {
      if (!this.wanted) {
        this.state = 'absent';
        this.empty();
        await new Promise<void>((resolve) => (this.onWanted = resolve));
        this.state = 'loading';
      }
      const began = clock.monotonic();
      this.interrupt = new AbortController();
      let failure: unknown;
      try {
        if (this.version === undefined || this.awaitingList.length > 0 || (await this.isRestored())) await this.list();
        if (this.awaitingList.length > 0 || !this.wanted) continue;
        await this.watch();
      } catch (error) {
        if (this.interrupt.signal.aborted && this.state === 'watching' && this.version !== undefined) continue;
        failure = error;
        await this.recover(error);
      }
      // A watch that ends at once, even cleanly, counts as a failure, or we would spin on it.
      const lasted = clock.monotonic() - began > 1000;
      failures = lasted && this.state !== 'broken' ? 0 : failures + 1;
      if (failure === undefined && lasted) continue;
      await new Promise<void>((resolve) => clock.after(backoff(failures, LONGEST_BACKOFF, failure), resolve));
    }
  }

  /** A watch from a resource version in the server's future gets no events and no error, so we have to ask. */
  private async isRestored(): Promise<boolean> {
    if (!this.cutShort) return false;
    const version = await this.context.client.version(this.options.resource, this.options);
    return compareVersions(version, this.version ?? '') < 0;
  }

  private async list(): Promise<void> {
    const { resource, transform } = this.options;
    const served = this.awaitingList.length;
    const items: Item[] = [];
    let version = '';
    this.version = undefined;
    this.listing();
    for await (const page of this.context.client.pages(resource, this.options)) {
      for (const raw of page.items) {
        const item = transform(raw);
        if (item) items.push(item);
      }
      version = page.metadata.resourceVersion;
    }
    this.enter('watching');
    this.listed(items, version);
    this.version = version;
    this.cutShort = false;
    for (const resolve of this.awaitingList.splice(0, served)) resolve();
  }

  private async watch(): Promise<void> {
    const { resource, transform } = this.options;
    const { client, clock, watchTimeout } = this.context;
    const seconds = Math.ceil((watchTimeout / 1000) * (0.75 + Math.random() / 4));
    const due = clock.monotonic() + 1000 * seconds;
    this.cutShort = true;
    const changes = await client.watch(resource, this.options, {
      resourceVersion: this.version ?? '',
      seconds,
      signal: this.interrupt.signal,
    });
    this.enter('watching');
    for await (const { type, object } of changes) {
      const seen = identityOf(object);
      if (type !== 'BOOKMARK') this.observed(seen, type === 'DELETED' ? undefined : transform(object));
      this.version = seen.resourceVersion;
    }
    this.cutShort = clock.monotonic() < due;
  }

  private async recover(error: unknown): Promise<void> {
    // 410: our version is compacted away. 504: it lies in the server's future, as after a restore of etcd.
    if (failedWith(error, 404, 410, 504)) this.version = undefined;
    if (!failedWith(error, 404)) return this.enter('broken', failedWith(error, 410) ? undefined : error);
    this.enter('absent');
    this.empty();
    await this.context.installed(this.options.resource);
  }

  private empty(): void {
    this.version = undefined;
    this.listing();
    this.listed([], '');
    for (const resolve of this.awaitingList.splice(0)) resolve();
  }

  private enter(state: typeof this.state, error?: unknown): void {
    if (state === this.state) return;
    this.state = state;
    if (state === 'broken') this.onBroken();
    const fields = { resource: this.plural };
    if (error) this.context.log.warn('cannot watch, and will retry', { ...fields, error: messageOf(error) });
    else if (state === 'absent') this.context.log.info('not installed, and will be watched once it is', fields);
    else this.context.log.debug(state, fields);
  }
}
