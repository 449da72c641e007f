import { setTimeout as sleep } from 'node:timers/promises';
import { backoff, failedWith } from './errors';
import type { Client, Patch, Query } from './client';
import { type Log, messageOf } from './log';
import { type ApiObject, type Identity, identityOf, type Resource } from './resource';
import { type Indexes, Store } from './store';

const LONGEST_BACKOFF = 5000;

export interface InformerOptions<Raw extends ApiObject, Item, Index extends string> extends Query {
  readonly resource: Resource<Raw>;
  /** Keeps the fields in use, or returns undefined for an object of no interest. It must not throw. */
  readonly transform: (raw: Raw) => Item | undefined;
  readonly indexes?: Indexes<Item, Index>;
  /** The queues start even if this kind cannot be listed. Whoever reads it must not take an empty store for a fact. */
  readonly optional?: boolean;
}

export interface InformerContext {
  readonly client: Client;
  readonly log: Log;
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
  /** `absent` means that the kind is not installed. When `broken`, the store holds what was last seen. */
  state: 'loading' | 'watching' | 'absent' | 'broken' = 'loading';

  private version: string | undefined;
  private interrupt = new AbortController();
  private readonly awaitingList: (() => void)[] = [];
  private stopped = false;
  private onBroken = () => {};

  constructor(
    private readonly context: InformerContext,
    private readonly options: InformerOptions<Raw, Item, Index>,
  ) {
    super(options.indexes);
  }

  get plural(): string {
    return this.options.resource.plural;
  }

  /** A guarded write whose result is in the store at once, so that the next decision does not wait for the watch. */
  async patch(seen: Identity, patch: Patch): Promise<void> {
    this.accept(await this.context.client.patch(this.options.resource, seen, patch));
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
    for (let failures = 0; !this.stopped;) {
      const began = performance.now();
      this.interrupt = new AbortController();
      let failure: unknown;
      try {
        if (this.version === undefined || this.awaitingList.length > 0) await this.list();
        if (this.awaitingList.length > 0) continue;
        await this.watch();
      } catch (error) {
        if (this.interrupt.signal.aborted && this.state === 'watching' && this.version !== undefined) continue;
        failure = error;
        await this.recover(error);
      }
      // A watch that ends at once, even cleanly, counts as a failure, or we would spin on it.
      const lasted = performance.now() - began > 1000;
      failures = lasted && this.state !== 'broken' ? 0 : failures + 1;
      if (failure !== undefined || !lasted) await sleep(backoff(failures, LONGEST_BACKOFF, failure));
    }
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
    for (const resolve of this.awaitingList.splice(0, served)) resolve();
  }

  private async watch(): Promise<void> {
    const { resource, transform } = this.options;
    const changes = await this.context.client.watch(resource, this.options, {
      resourceVersion: this.version ?? '',
      seconds: Math.ceil((this.context.watchTimeout / 1000) * (0.75 + Math.random() / 4)),
      signal: this.interrupt.signal,
    });
    this.enter('watching');
    for await (const { type, object } of changes) {
      const seen = identityOf(object);
      if (type !== 'BOOKMARK') this.observed(seen, type === 'DELETED' ? undefined : transform(object));
      this.version = seen.resourceVersion;
    }
  }

  private async recover(error: unknown): Promise<void> {
    // 410: our version is compacted away. 504: it lies in the server's future, as after a restore of etcd.
    if (failedWith(error, 404, 410, 504)) this.version = undefined;
    if (!failedWith(error, 404)) return this.enter('broken', failedWith(error, 410) ? undefined : error);
    this.enter('absent');
    this.listing();
    this.listed([], '');
    for (const resolve of this.awaitingList.splice(0)) resolve();
    await this.context.installed(this.options.resource);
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
