import type { IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { Counter, type Registry } from 'prom-client';
import { ApiError, failedWith } from './errors';
import type { Clock } from './clock';
import type { Connection } from './connection';
import type { ApiObject, Identity, Ref, Resource } from './resource';

/** The server gives a request up after this long, so a write cannot land much later than we stopped waiting for it. */
const SERVER_TIMEOUT = '10s';
const DEADLINE = 15_000;
const WATCH_GRACE = 5000;
const PAGE_SIZE = 250;

/** A page is in memory twice over while it is parsed, and these hold their whole Pipeline or Task, often twice. */
const PAGE_SIZES: Partial<Record<string, number>> = { pipelineruns: 20, taskruns: 20 };

/** No object has such a name. In a path it would mean a list or a subresource, and the answer would not be 404. */
const IMPOSSIBLE_NAME = /^\.{0,2}$|[/%]/;

const METHODS = { get: 'GET', list: 'GET', watch: 'GET', create: 'POST', patch: 'PATCH', delete: 'DELETE' } as const;

export interface Query {
  /** @default all namespaces */
  readonly namespace?: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
  /** The server sends nothing but `metadata`. */
  readonly metadataOnly?: boolean;
}

export interface Page<Raw> {
  readonly items: readonly Raw[];
  readonly metadata: { readonly resourceVersion: string; readonly continue?: string };
}

export interface Change<Raw> {
  readonly type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  readonly object: Raw;
}

interface StreamError {
  readonly type: 'ERROR';
  readonly object: { readonly code: number; readonly message: string };
}

/** A JSON merge patch: null removes a field, and a list is replaced whole. */
export interface Patch {
  readonly metadata?: object;
  readonly spec?: object;
  readonly status?: object;
}

export interface WatchOptions {
  readonly resourceVersion: string;
  /** After this long the server ends the watch. If it does not, the connection is dead. */
  readonly seconds: number;
  readonly signal: AbortSignal;
}

interface Call {
  readonly target: Partial<Ref>;
  readonly subresource?: 'status';
  readonly params?: Record<string, string | undefined>;
  readonly accept?: string;
  readonly body?: object;
  readonly deadline?: number;
  readonly signal?: AbortSignal;
}

/** The Kubernetes API as plain JSON. It never retries: whoever calls decides again from the present state. */
export class Client {
  private readonly requests;

  constructor(
    private readonly connection: Connection,
    private readonly clock: Clock,
    metrics: Registry,
  ) {
    this.requests = new Counter({
      name: 'warmfleet_api_requests_total',
      help: 'Requests to the API server. The code is "none" when no answer came.',
      labelNames: ['verb', 'resource', 'code'],
      registers: [metrics],
    });
  }

  /** The object as it is now, past every cache, or undefined if there is none. */
  async get<Raw extends ApiObject>(resource: Resource<Raw>, target: Ref): Promise<Raw | undefined> {
    if (IMPOSSIBLE_NAME.test(target.name)) return undefined;
    try {
      return await read<Raw>(await this.call('get', resource, { target }));
    } catch (error) {
      if (failedWith(error, 404)) return undefined;
      throw error;
    }
  }

  /** The objects as they are now, past every cache. All pages show the same moment. */
  async *pages<Raw extends ApiObject>(resource: Resource<Raw>, query: Query = {}): AsyncGenerator<Page<Raw>> {
    const { namespace, labelSelector, fieldSelector, metadataOnly } = query;
    const accept = metadataOnly ? acceptAs('PartialObjectMetadataList') : undefined;
    let next: string | undefined;
    do {
      const params = {
        labelSelector,
        fieldSelector,
        limit: String(PAGE_SIZES[resource.plural] ?? PAGE_SIZE),
        continue: next,
      };
      const response = await this.call('list', resource, { target: { namespace }, params, accept });
      const page = await read<Pick<Page<Raw>, 'metadata'> & { items: Raw[] | null }>(response);
      next = page.metadata.continue;
      // An empty list of metadata comes as null.
      yield { ...page, items: page.items ?? [] };
    } while (next);
  }

  /** The resource version that the server has reached. */
  async version(resource: Resource<ApiObject>, { namespace }: Query): Promise<string> {
    const call = { target: { namespace }, params: { limit: '1' }, accept: acceptAs('PartialObjectMetadataList') };
    return (await read<Page<ApiObject>>(await this.call('list', resource, call))).metadata.resourceVersion;
  }

  /** Resolves once the watch is open, to its changes. */
  async watch<Raw extends ApiObject>(resource: Resource<Raw>, query: Query, options: WatchOptions) {
    const { namespace, labelSelector, fieldSelector, metadataOnly } = query;
    const { resourceVersion, seconds, signal } = options;
    const response = await this.call('watch', resource, {
      target: { namespace },
      params: {
        watch: 'true',
        allowWatchBookmarks: 'true',
        timeoutSeconds: String(seconds),
        resourceVersion,
        labelSelector,
        fieldSelector,
      },
      accept: metadataOnly ? acceptAs('PartialObjectMetadata') : undefined,
      deadline: 1000 * seconds + WATCH_GRACE,
      signal,
    });
    return changes<Raw>(response);
  }

  async create<Raw extends ApiObject>(resource: Resource<Raw>, object: Raw): Promise<Raw> {
    const body = { apiVersion: resource.apiVersion, kind: resource.kind, ...object };
    return read(await this.call('create', resource, { target: { namespace: object.metadata?.namespace }, body }));
  }

  /** Fails with 409 unless the object is still as it was `seen`. There is no unguarded patch. */
  async patch<Raw extends ApiObject>(resource: Resource<Raw>, seen: Identity, patch: Patch): Promise<Raw> {
    const body = { ...patch, metadata: { ...patch.metadata, resourceVersion: guard(seen) } };
    const subresource = patch.status ? 'status' : undefined;
    return read(await this.call('patch', resource, { target: seen, subresource, body }));
  }

  /** Fails with 409 unless the object is still as it was `seen`. */
  async delete(resource: Resource<ApiObject>, seen: Identity, gracePeriodSeconds?: number): Promise<void> {
    const body = { preconditions: { uid: seen.uid, resourceVersion: guard(seen) }, gracePeriodSeconds };
    await text(await this.call('delete', resource, { target: seen, body }));
  }

  private async call(verb: keyof typeof METHODS, resource: Resource<ApiObject>, call: Call): Promise<IncomingMessage> {
    const { target, subresource, params = {}, accept = 'application/json', body, deadline = DEADLINE, signal } = call;
    const search = new URLSearchParams(verb === 'watch' ? {} : { timeout: SERVER_TIMEOUT });
    for (const [name, value] of Object.entries(params)) if (value) search.set(name, value);
    const count = (code: number | string = 'none') => this.requests.inc({ verb, resource: resource.plural, code });
    const sent = this.clock.monotonic();
    try {
      const response = await this.connection.send({
        method: METHODS[verb],
        path: `${pathOf(resource, target, subresource)}?${search.toString()}`,
        headers: {
          accept,
          'content-type': verb === 'patch' ? 'application/merge-patch+json' : 'application/json',
          // The server also takes the field manager's name from this.
          'user-agent': 'warmfleet',
        },
        body: body && JSON.stringify(body),
        deadline,
        signal,
      });
      count(response.statusCode);
      this.clock.correct(Date.parse(response.headers.date ?? ''), sent);
      return response;
    } catch (error) {
      count(error instanceof ApiError ? error.code : undefined);
      throw error;
    }
  }
}

function pathOf({ apiVersion, plural }: Resource<ApiObject>, { namespace, name }: Partial<Ref>, subresource?: string) {
  const parts = [namespace && 'namespaces', namespace, plural, name, subresource].flatMap((part) => part || []);
  return `/${apiVersion.includes('/') ? 'apis' : 'api'}/${apiVersion}/${parts.map(encodeURIComponent).join('/')}`;
}

function acceptAs(kind: string): string {
  return `application/json;as=${kind};g=meta.k8s.io;v=v1`;
}

function guard({ name, resourceVersion }: Identity): string {
  // The server reads an empty version as "whatever it is now".
  if (!resourceVersion) throw new Error(`refusing to write to ${name} without its resource version`);
  return resourceVersion;
}

/** The one place where we take the API server's word for a type: it has validated what it stores. */
const parse: <T>(json: string) => T = JSON.parse;

async function read<T>(response: IncomingMessage): Promise<T> {
  return parse(await text(response));
}

/** Not readline, which would end a cut stream with half a line instead of its error. */
async function* changes<Raw>(response: IncomingMessage): AsyncGenerator<Change<Raw>> {
  let rest = '';
  for await (const chunk of response.setEncoding('utf8')) {
    const lines = `${rest}${String(chunk)}`.split('\n');
    rest = lines.pop() ?? '';
    for (const line of lines) {
      const change = parse<Change<Raw> | StreamError>(line);
      if (change.type === 'ERROR') throw new ApiError(change.object.code, change.object.message);
      yield change;
    }
  }
}
