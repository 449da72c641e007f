import { INDEXES, RunIndex } from '../../controller/concurrency/state/run-index';
import { RunReconciler } from '../../controller/concurrency/reconcile';
import { toControl } from '../../controller/concurrency/model/control';
import { toTaskPod } from '../../controller/concurrency/model/pod';
import { toRun } from '../../controller/concurrency/model/run';
import { ApiError } from '../../controller/kube/errors';
import { identityOf } from '../../controller/kube/resource';
import { Store } from '../../controller/kube/store';
import { RUN_NAME_LABEL } from '../../lib/api/labels';

function merge(target, patch) {
  if (typeof patch !== 'object' || Array.isArray(patch)) return patch;
  const result = { ...target };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else if (value !== undefined) result[key] = merge(result[key], value);
  }
  return result;
}

/** An API server in memory, where the test decides when each request lands and what becomes of its reply. */
export class ModelCluster {
  now = Date.parse('2030-01-01T00:00:00Z');
  version = 0;
  leader: Replica;
  readonly objects = {
    pipelineruns: new Map(),
    pipelines: new Map(),
    taskruns: new Map(),
    pods: new Map(),
    concurrencycontrols: new Map(),
  };
  readonly history = { pipelineruns: [], pipelines: [], taskruns: [], pods: [], concurrencycontrols: [] };
  /** Sent and not yet carried out. One that the sender has given up on `expires`. */
  readonly requests = new Set<{ land; reply; fail; sender; expires?: number }>();
  /** Runs whose every update is refused. */
  readonly frozen = new Set<string>();
  /** Names whose every read fails. */
  readonly unreadable = new Set<string>();
  /** A mutating webhook, which may change each patch of the controller's. */
  mutate = (patch) => patch;
  /** Runs that may have lost their turn, as by refusing a write. */
  readonly passedOver = new Set<string>();
  /** Runs that a replica first saw in a list, which hides their order within a second. */
  readonly listedFirst = new Set<string>();
  /** Called just before a write of the controller's lands, with the names of the runs that its sender knew. */
  onWrite = (_run, _patch, _known: Set<string>) => {};

  put(kind: string, name: string, patch) {
    const before = this.objects[kind].get(name) ?? {
      metadata: { name, namespace: 'ci', uid: `uid-${name}`, creationTimestamp: this.timestamp },
    };
    const object = merge(merge(before, patch), { metadata: { resourceVersion: String(++this.version) } });
    this.objects[kind].set(name, object);
    this.history[kind].push({ object });
    return object;
  }

  delete(kind: string, name: string) {
    this.put(kind, name, {});
    this.history[kind].at(-1).deleted = true;
    this.objects[kind].delete(name);
  }

  get timestamp() {
    return new Date(this.now - (this.now % 1000)).toISOString();
  }

  send(sender, land, about = {}) {
    return new Promise((reply, fail) => this.requests.add({ land, reply, fail, sender, ...about }));
  }
}

/** The real store, fed by hand. */
class ModelCache extends Store<never, never> {
  readonly state = 'watching';
  frozen = false;
  private cursor = Infinity;

  constructor(
    private readonly cluster: ModelCluster,
    private readonly replica: Replica,
    private readonly kind: string,
    private readonly trim,
    indexes?,
  ) {
    super(indexes);
  }

  get behind() {
    return this.cursor < this.cluster.history[this.kind].length;
  }

  deliver() {
    const { object, deleted } = this.cluster.history[this.kind][this.cursor++];
    this.observed(identityOf(object), deleted ? undefined : this.trim(object));
  }

  list() {
    const objects = [...this.cluster.objects[this.kind].values()].sort((a, b) =>
      a.metadata.name.localeCompare(b.metadata.name),
    );
    for (const { metadata } of objects)
      if (!this.get(`ci/${metadata.name}`)) this.cluster.listedFirst.add(metadata.name);
    this.cursor = this.cluster.history[this.kind].length;
    this.listing();
    this.listed(objects.map(this.trim), String(this.cluster.version));
  }

  /** An informer keeps trying until it has its list. */
  refresh() {
    return this.cluster.send(this.replica, () => this.list()).catch(() => this.refresh());
  }

  accept(raw) {
    this.written(this.trim(raw));
  }
}

/** The real index and reconciler, with work queues that the test turns by hand. */
export class Replica {
  readonly caches;
  readonly index: RunIndex;
  readonly reconciler: RunReconciler;
  /** When each key is due. */
  readonly queue = new Map<string, number>();
  readonly active = new Set<string>();

  constructor(private readonly cluster: ModelCluster) {
    const caches = (this.caches = {
      runs: new ModelCache(cluster, this, 'pipelineruns', toRun),
      pods: new ModelCache(cluster, this, 'pods', toTaskPod, INDEXES.pods),
      controls: new ModelCache(cluster, this, 'concurrencycontrols', toControl, INDEXES.controls),
    });
    const now = () => cluster.now;
    const enqueue = {
      run: (uid) => this.add(`run ${uid}`, 0),
      group: (key) => this.add(`group ${key}`, 0),
      control() {},
    };
    const read = (query) => cluster.send(this, query);
    const client = {
      get: ({ plural }, { name }) =>
        read(() => {
          if (cluster.unreadable.has(name)) throw new ApiError(500, 'unreadable');
          return cluster.objects[plural].get(name);
        }),
      patch: (_resource, seen, patch) => this.patch(seen, patch),
      async *pages({ plural }, { labelSelector }) {
        const matches = ({ metadata }) =>
          !labelSelector || labelSelector === `${RUN_NAME_LABEL}=${metadata.labels[RUN_NAME_LABEL]}`;
        yield await read(() => ({ items: [...cluster.objects[plural].values()].filter(matches) }));
      },
    };
    this.index = new RunIndex(Object(caches), enqueue, now);
    this.reconciler = new RunReconciler(
      this.index,
      Object({ ...caches, client, now, holdsLease: () => cluster.leader === this, recordEvent() {}, countWrite() {} }),
    );
  }

  private patch({ name, resourceVersion }, patch) {
    const { cluster } = this;
    const known = new Set<string>(this.caches.runs.all().map((run) => run.name));
    const land = () => {
      const run = cluster.objects.pipelineruns.get(name);
      if (run?.metadata.resourceVersion !== resourceVersion) throw new ApiError(run ? 409 : 404, 'changed');
      if (cluster.frozen.has(name)) {
        cluster.passedOver.add(name);
        throw new ApiError(400, 'frozen');
      }
      const mutated = cluster.mutate(patch);
      if (mutated === patch) cluster.onWrite(run, patch, known);
      return cluster.put('pipelineruns', name, mutated);
    };
    return cluster.send(this, land, { name, patch });
  }

  get due() {
    return [...this.queue].flatMap(([key, at]) => (at <= this.cluster.now && !this.active.has(key) ? [key] : []));
  }

  work(item: string) {
    const [kind, key] = item.split(' ');
    this.queue.delete(item);
    this.active.add(item);
    const failed = (error) => {
      // Anything else is a bug in the controller, and fails the test.
      if (!(error instanceof ApiError)) throw error;
      return { until: this.cluster.now + 50 };
    };
    void (kind === 'run' ? this.reconciler.reconcileRun(key) : this.reconciler.reconcileGroup(key))
      .catch(failed)
      .then(({ until }) => {
        this.active.delete(item);
        if (until !== Infinity) this.add(item, Math.max(0, until - this.cluster.now));
      });
  }

  private add(key: string, delay: number) {
    this.queue.set(key, Math.min(this.queue.get(key) ?? Infinity, this.cluster.now + delay));
  }
}
