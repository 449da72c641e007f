import { Gauge, Registry } from 'prom-client';
import { Client } from './client';
import { type Clock, SystemClock } from './clock';
import type { Connection } from './connection';
import { Events } from './events';
import { Informer, type InformerOptions } from './informer';
import { Leases } from './leases';
import type { Log } from './log';
import { type ApiObject, type Identity, identityOf, type Resource } from './resource';
import { type Reconcile, WorkQueue } from './work-queue';

const DEFINITIONS: Resource<ApiObject> = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  plural: 'customresourcedefinitions',
};

const LONGEST_BACKOFF = 30_000;

/** Every request has a deadline of seconds, so an API server that is away never keeps a reconcile this long. */
const WEDGED_AFTER = 5 * 60_000;

/** Times are in milliseconds. */
export interface RuntimeOptions {
  readonly connection: Connection;
  readonly log: Log;
  /** @default the system's */
  readonly clock?: Clock;
  /** Where the Leases are. */
  readonly namespace: string;
  readonly identity: string;
  readonly workers: number;
  readonly resync: number;
  readonly leaseDuration: number;
  readonly watchTimeout: number;
}

/** What reconcilers share. They declare their informers and queues, and then `start` runs them all. */
export class Runtime {
  readonly metrics = new Registry();
  readonly log: Log;
  readonly clock: Clock;
  /** The controller's own. */
  readonly namespace: string;
  readonly client: Client;
  readonly events: Events;
  readonly leases: Leases;
  /** The caches are full, and the queues are running. */
  ready = false;

  private readonly informers: Pick<Informer<ApiObject, Identity>, 'start' | 'stop' | 'state' | 'plural'>[] = [];
  private readonly queues: { readonly queue: WorkQueue; readonly keys: () => Iterable<string> }[] = [];
  private readonly definitions;
  private readonly awaited = new Map<() => void, string>();
  private stopped = false;

  constructor(private readonly options: RuntimeOptions) {
    const { connection, log, clock = new SystemClock(), namespace, identity, leaseDuration: duration } = options;
    this.log = log;
    this.clock = clock;
    this.namespace = namespace;
    const client = (this.client = new Client(connection, clock, this.metrics));
    this.events = new Events(client, log, clock);
    this.leases = new Leases({
      client,
      log,
      clock,
      namespace,
      identity,
      duration,
      informer: (of) => this.informer(of),
    });
    this.definitions = this.informer({ resource: DEFINITIONS, metadataOnly: true, transform: identityOf });
    this.definitions.onChange(({ name }) => {
      for (const [resolve, awaited] of this.awaited) if (awaited === name && this.awaited.delete(resolve)) resolve();
    });
    this.measure();
  }

  /** The name of a queue with a reconcile that will never finish, if there is one. */
  get wedged(): string | undefined {
    return this.allQueues.find((queue) => queue.longestRunning > WEDGED_AFTER)?.name;
  }

  informer<Raw extends ApiObject, Item extends Identity, Index extends string = never>(
    options: InformerOptions<Raw, Item, Index>,
  ): Informer<Raw, Item, Index> {
    const { client, log, clock } = this;
    const installed = (resource: Resource<ApiObject>) => this.installed(resource);
    const informer = new Informer({ client, log, clock, watchTimeout: this.options.watchTimeout, installed }, options);
    this.informers.push(informer);
    return informer;
  }

  /** A queue that runs on every replica, leading or not. At each resync it gets all of `keys` again. */
  queue(name: string, reconcile: Reconcile, keys: () => Iterable<string>): WorkQueue {
    const { workers, log } = this.options;
    const queue = new WorkQueue({ name, reconcile, workers, longestBackoff: LONGEST_BACKOFF, log, clock: this.clock });
    this.queues.push({ queue, keys });
    return queue;
  }

  /** No reconciler runs before the caches are full, so none mistakes "not loaded" for "not there". */
  async start(): Promise<void> {
    await Promise.all(this.informers.map((informer) => informer.start()));
    if (this.stopped) return;
    for (const queue of this.allQueues) queue.start();
    setInterval(() => {
      for (const { queue, keys } of this.queues) for (const key of keys()) queue.add(key);
    }, this.options.resync).unref();
    this.ready = true;
  }

  /** Finishes the writes under way, and only then hands the Leases over. */
  async stop(): Promise<void> {
    this.stopped = true;
    this.ready = false;
    await Promise.all(this.queues.map(({ queue }) => queue.stop()));
    await Promise.all([this.leases.handOver(), this.events.queue.stop()]);
    for (const informer of this.informers) informer.stop();
  }

  private get allQueues(): WorkQueue[] {
    return [this.leases.queue, this.events.queue, ...this.queues.map(({ queue }) => queue)];
  }

  private installed({ apiVersion, plural }: Resource<ApiObject>): Promise<void> {
    const name = `${plural}.${apiVersion.split('/')[0]}`;
    return new Promise((resolve) => (this.definitions.get(name) ? resolve() : this.awaited.set(resolve, name)));
  }

  /** A gauge whose samples are computed at each scrape, so a label that is gone leaves no stale series. */
  gauge(name: string, help: string, labelNames: string[], samples: () => Iterable<[string[], number]>): void {
    const gauge: Gauge = new Gauge({
      name,
      help,
      labelNames,
      registers: [this.metrics],
      collect: () => {
        gauge.reset();
        for (const [labels, value] of samples()) gauge.labels(...labels).set(value);
      },
    });
  }

  private measure(): void {
    this.gauge('warmfleet_queue_depth', 'Keys that wait for a worker.', ['queue'], () =>
      this.allQueues.map(({ name, depth }) => [[name], depth]),
    );
    this.gauge('warmfleet_queue_failing', 'Keys whose last reconcile failed.', ['queue'], () =>
      this.allQueues.map(({ name, failing }) => [[name], failing]),
    );
    this.gauge('warmfleet_watch_up', 'Whether this replica sees changes to the resource.', ['resource'], () => {
      const down = this.informers.filter(({ state }) => state === 'loading' || state === 'broken');
      return this.informers.map(({ plural }) => [[plural], Number(!down.some((other) => other.plural === plural))]);
    });
    this.gauge('warmfleet_leader', 'Whether this replica holds the Lease.', ['lease'], () =>
      this.leases.names.map((name) => [[name], Number(this.leases.holds(name))]),
    );
  }
}
