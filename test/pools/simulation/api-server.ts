import { PassThrough, Readable } from 'node:stream';
import { setImmediate as settle } from 'node:timers/promises';
import { ApiError } from '../../../controller/kube/errors';

/** A clock that moves only when the test says so. */
export class ModelClock {
  private time = Date.parse('2030-06-01T00:00:00Z');
  private readonly timers = new Set<{ due: number; callback: () => void }>();

  now = () => this.time;
  monotonic = () => this.time;
  correct() {}

  after(delay: number, callback: () => void) {
    const timer = { due: this.time + Math.ceil(delay), callback };
    this.timers.add(timer);
    return () => void this.timers.delete(timer);
  }

  sleep = (delay: number) => new Promise<void>((resolve) => this.after(delay, resolve));

  /** Fires each timer that is due within this time, and lets what it starts come to rest before the next. */
  async pass(milliseconds: number) {
    const end = this.time + milliseconds;
    for (let fired = 0; ; fired++) {
      await settle();
      const due = Math.min(...[...this.timers].map((timer) => timer.due));
      if (due > end) break;
      if (due > this.time) fired = 0;
      if (fired > 10_000) throw new Error('The controller never comes to rest.');
      this.time = due;
      for (const timer of [...this.timers].filter((each) => each.due === due)) {
        if (this.timers.delete(timer)) timer.callback();
      }
    }
    this.time = end;
  }

  /** The same in one step, for long idle spells: a timer that is due in between fires at the end. */
  async skip(milliseconds: number) {
    this.time += milliseconds;
    for (const timer of this.timers) timer.due = Math.max(timer.due, this.time);
    await this.pass(1000);
  }
}

const merge = (target, patch) => {
  if (!(patch instanceof Object) || Array.isArray(patch)) return patch;
  const merged = { ...target };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete merged[key];
    else if (value !== undefined) merged[key] = merge(merged[key], value);
  }
  return merged;
};

export const keyOf = ({ metadata: { namespace, name } }) => (namespace ? `${namespace}/${name}` : name);

/** A model of the API server: objects with versions and finalizers, guarded writes, and watches that may lag. */
export class ModelApiServer {
  /** Hears of every write: the plural, the object before and after, and whether a controller made it. */
  readonly listeners = [];
  /** How late each watch event and each request is, in milliseconds. */
  lag = (_what: string, _request?: string) => 0;
  /** Decides whether a request fails before it lands, or loses its reply. */
  fault = (_method: string, _plural: string): 'refuse' | 'forbid' | 'lose-reply' | undefined => undefined;
  private readonly objects = new Map<string, Map<string, object>>();
  private readonly history = [];
  private readonly watches = new Set<(event) => void>();
  private version = 0;

  constructor(readonly clock: ModelClock) {}

  get timestamp() {
    return new Date(this.clock.now()).toISOString().replace(/\.\d+/, '');
  }

  private of(plural: string) {
    return this.objects.get(plural) ?? this.objects.set(plural, new Map()).get(plural);
  }

  get = (plural: string, key: string) => this.of(plural).get(key);
  all = (plural: string) => [...this.of(plural).values()];

  create(plural: string, object, ours = false) {
    if (this.get(plural, keyOf(object))) throw new ApiError(409, 'already exists');
    const metadata = { uid: `uid-${this.version + 1}`, creationTimestamp: this.timestamp, generation: 1 };
    return this.store(plural, undefined, merge({ metadata, status: {} }, object), ours);
  }

  patch(plural: string, key: string, patch, ours = false) {
    const before = this.guarded(plural, key, patch.metadata?.resourceVersion);
    const after = merge(before, patch);
    if (patch.spec) after.metadata = { ...after.metadata, generation: before.metadata.generation + 1 };
    return this.store(plural, before, after, ours);
  }

  delete(plural: string, key: string, version?: string, ours = false) {
    const before = this.guarded(plural, key, version);
    if (before.metadata.deletionTimestamp) return before;
    const metadata = { deletionTimestamp: this.timestamp, generation: before.metadata.generation + 1 };
    return this.store(plural, before, merge(before, { metadata }), ours);
  }

  private guarded(plural: string, key: string, version?: string) {
    const object = this.get(plural, key);
    if (!object) throw new ApiError(404, `${key} not found`);
    if (version && version !== object.metadata.resourceVersion) throw new ApiError(409, 'conflict');
    return object;
  }

  private store(plural: string, before, changed, ours: boolean) {
    const object = merge(changed, { metadata: { resourceVersion: String(++this.version) } });
    const gone = object.metadata.deletionTimestamp && !object.metadata.finalizers?.length;
    if (gone) this.of(plural).delete(keyOf(object));
    else this.of(plural).set(keyOf(object), object);
    const event = { plural, type: gone ? 'DELETED' : before ? 'MODIFIED' : 'ADDED', object };
    this.history.push(event);
    for (const send of this.watches) send(event);
    for (const listener of this.listeners) listener(plural, before, gone ? undefined : object, ours);
    return object;
  }

  /** What a controller takes for its connection. Once `alive` is false, nothing that it sends arrives. */
  connect(alive: () => boolean) {
    const send = async ({ method, path, body }) => {
      const url = new URL(path, 'https://model.test');
      const [, namespace, plural, name] =
        /^\/(?:api|apis\/[^/]+)\/[^/]+\/(?:namespaces\/([^/]+)\/)?([^/]+)\/?([^/]*)/.exec(url.pathname);
      const lag = this.lag('requests', `${method} ${plural}`);
      if (lag > 0) await this.clock.sleep(lag);
      if (!alive()) return new Promise(() => {});
      if (url.searchParams.has('watch'))
        return this.watch(plural, Number(url.searchParams.get('resourceVersion')), alive);
      const fault = this.fault(method, plural);
      if (fault === 'refuse') throw new ApiError(500, 'refused');
      if (fault === 'forbid') throw new ApiError(403, 'exceeded quota');
      const key = name && keyOf({ metadata: { namespace, name } });
      const answer = this.answer(method, plural, namespace, key, url.searchParams, body && JSON.parse(body));
      if (fault) throw new Error('no reply');
      return alive() ? Object.assign(Readable.from([JSON.stringify(answer)]), { headers: {} }) : new Promise(() => {});
    };
    return { send };
  }

  private answer(method: string, plural: string, namespace: string, key: string, params: URLSearchParams, body) {
    if (plural === 'selfsubjectaccessreviews') return { status: { allowed: true } };
    if (plural === 'events') body.metadata.name = `event-${this.version}`;
    if (method === 'POST') return this.create(plural, body, true);
    if (method === 'PATCH') return this.patch(plural, key, body, true);
    if (method === 'DELETE') return this.delete(plural, key, body.preconditions.resourceVersion, true);
    if (key) return this.guarded(plural, key);
    const ended = ({ status }) => params.has('fieldSelector') && ['Succeeded', 'Failed'].includes(status.phase);
    const items = this.all(plural).filter(
      (each) => (!namespace || each.metadata.namespace === namespace) && !ended(each),
    );
    return { items, metadata: { resourceVersion: String(this.version) } };
  }

  /** Events arrive in order, however late. */
  private watch(wanted: string, from: number, alive: () => boolean) {
    const stream = Object.assign(new PassThrough(), { headers: {} });
    const pending = [];
    let due = 0;
    const send = ({ plural, type, object }) => {
      if (!alive()) this.watches.delete(send);
      if (plural !== wanted) return;
      pending.push(`${JSON.stringify({ type, object })}\n`);
      due = Math.max(due, this.clock.now() + this.lag(plural));
      this.clock.after(due - this.clock.now(), () => stream.write(pending.shift()));
    };
    this.history.slice(from).forEach(send);
    this.watches.add(send);
    return stream;
  }
}
