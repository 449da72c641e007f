import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { urlToHttpOptions } from 'node:url';
import { ApiError } from './errors';

/** Credentials are loaded anew this often, and after a 401, because tokens and certificates rotate. */
const RELOAD_EVERY = 30_000;

export interface Credentials {
  readonly server: string;
  /** With an agent only where a direct TLS connection will not do, as behind a proxy. */
  readonly options: Omit<https.RequestOptions, 'headers'> & { headers: http.OutgoingHttpHeaders };
  /** By the wall clock, if it is known. */
  readonly expiresAt?: number;
  readonly onUnauthorized?: () => void;
}

export interface CredentialSource {
  /** The API server's address. Throws if there is no cluster to work on. */
  server(): string;
  load(): Promise<Credentials>;
}

export interface Request {
  readonly method: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  readonly path: string;
  readonly headers: Record<string, string>;
  readonly body?: string;
  /** Milliseconds until the answer must be complete. */
  readonly deadline: number;
  readonly signal?: AbortSignal;
}

/** Authenticated HTTP to the API server over shared connections. client-node would open one for each request. */
export class Connection {
  private agent = new https.Agent({ keepAlive: true });
  private current?: { readonly credentials: Credentials; readonly reloadAt: number };
  private loading?: Promise<Credentials>;

  constructor(private readonly source: CredentialSource) {}

  /** Resolves once a successful answer begins. */
  async send({ method, path, headers, body, deadline, signal }: Request): Promise<http.IncomingMessage> {
    const credentials = await this.credentials();
    const server = new URL(credentials.server);
    const options = {
      ...urlToHttpOptions(server),
      agent: this.agent,
      ...credentials.options,
      method,
      path: server.pathname.replace(/\/$/, '') + path,
      headers: { ...credentials.options.headers, ...headers },
      signal,
    };
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const request = (server.protocol === 'http:' ? http : https).request(options, resolve);
      const timer = setTimeout(() => {
        request.destroy(new Error(`no complete answer from the API server in ${deadline / 1000} s`));
        if (options.agent === this.agent) this.distrustConnections();
      }, deadline);
      request.on('close', () => clearTimeout(timer));
      request.on('error', reject);
      // Node would send a DELETE's body without a length, and the server would not see its preconditions.
      if (body) request.setHeader('content-length', Buffer.byteLength(body));
      request.end(body);
    });
    const code = response.statusCode ?? 0;
    if (code < 300) return response;
    if (code === 401) {
      credentials.onUnauthorized?.();
      if (this.current?.credentials === credentials) this.current = undefined;
    }
    throw new ApiError(code, explain(code, await text(response)), 1000 * Number(response.headers['retry-after']) || 0);
  }

  /**
   * Whatever swallowed one request may have swallowed the idle connections too. Busy ones are left to their own
   * deadlines: cutting them would answer an overloaded server with a storm of new watches.
   */
  private distrustConnections(): void {
    const old = this.agent;
    old.maxFreeSockets = 0;
    for (const socket of Object.values(old.freeSockets).flat()) socket?.destroy();
    this.agent = new https.Agent({ keepAlive: true });
    this.current = undefined;
  }

  /** Requests that come during a load share it, so that a credential plugin runs once for all of them. */
  private async credentials(): Promise<Credentials> {
    if (this.current && performance.now() < this.current.reloadAt) {
      const { credentials } = this.current;
      if (Date.now() < (credentials.expiresAt ?? Infinity)) return credentials;
    }
    return (this.loading ??= this.load().finally(() => (this.loading = undefined)));
  }

  private async load(): Promise<Credentials> {
    const credentials = await this.source.load();
    this.current = { credentials, reloadAt: performance.now() + RELOAD_EVERY };
    return credentials;
  }
}

/** The message of a Status, or the start of whatever a proxy said instead. */
function explain(code: number, body: string): string {
  try {
    const status: unknown = JSON.parse(body);
    if (status instanceof Object && 'message' in status) return String(status.message);
  } catch {
    // Not JSON.
  }
  return `HTTP ${code} ${body.slice(0, 200)}`.trim();
}
