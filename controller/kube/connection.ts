import type { KubeConfig } from '@kubernetes/client-node';
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { urlToHttpOptions } from 'node:url';
import { ApiError } from './api-error';

const CREDENTIALS_LIFETIME = 30_000;

type BaseOptions = Omit<https.RequestOptions, 'headers'> & { path: string; headers: http.OutgoingHttpHeaders };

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
  private credentials?: { readonly options: BaseOptions; readonly expires: number };

  constructor(private readonly loadConfig: () => KubeConfig) {}

  /** Resolves once a successful answer begins. */
  async send({ method, path, headers, body, deadline, signal }: Request): Promise<http.IncomingMessage> {
    const base = await this.baseOptions();
    const options = { ...base, method, path: base.path + path, headers: { ...base.headers, ...headers }, signal };
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const request = (base.protocol === 'http:' ? http : https).request(options, resolve);
      const timer = setTimeout(() => {
        request.destroy(new Error(`no complete answer from the API server in ${deadline / 1000} s`));
        if (base.agent === this.agent) this.distrustConnections();
      }, deadline);
      request.on('close', () => clearTimeout(timer));
      request.on('error', reject);
      // Node would send a DELETE's body without a length, and the server would not see its preconditions.
      if (body) request.setHeader('content-length', Buffer.byteLength(body));
      request.end(body);
    });
    const code = response.statusCode ?? 0;
    if (code < 300) return response;
    if (code === 401) this.credentials = undefined;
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
    this.credentials = undefined;
  }

  /** Loaded anew from time to time, and after a 401, because tokens and certificates rotate. */
  private async baseOptions(): Promise<BaseOptions> {
    if (this.credentials && performance.now() < this.credentials.expires) return this.credentials.options;
    const config = this.loadConfig();
    const cluster = config.getCurrentCluster();
    if (!cluster) throw new Error('the kubeconfig has no current context');
    const server = new URL(cluster.server);
    const options: BaseOptions = { ...urlToHttpOptions(server), path: server.pathname.replace(/\/$/, ''), headers: {} };
    await config.applyToHTTPSOptions(options);
    if (server.protocol === 'https:' && !cluster.proxyUrl) options.agent = this.agent;
    this.credentials = { options, expires: performance.now() + CREDENTIALS_LIFETIME };
    return options;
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
