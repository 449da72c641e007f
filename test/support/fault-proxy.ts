import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import https from 'node:https';
import { join } from 'node:path';
import type { ControlPlane } from './control-plane';

/** What happens to one request. `lose-reply` lets the server carry it out, and then cuts the connection. */
export type Fault = 'lose-reply' | { code: number; retryAfter?: number } | undefined;

/** Stands between a client and the real API server, and misbehaves on demand. */
export async function startFaultProxy(cluster: ControlPlane) {
  const [cert, key] = ['crt', 'key'].map((end) => readFileSync(join(cluster.folder, `certs/apiserver.${end}`)));
  const agent = new https.Agent({ keepAlive: true, ca: cert });
  const open = new Set<{ url: string; silence: () => void }>();

  const server = https.createServer({ cert, key, keepAliveTimeout: 0 }, (request, response) => {
    const { method, url, headers } = request;
    const fault = proxy.fault(request);
    proxy.requests.push({ method, url, fault, at: performance.now() });
    if (typeof fault === 'object') {
      response.writeHead(fault.code, fault.retryAfter ? { 'retry-after': fault.retryAfter } : {});
      return void response.end(JSON.stringify({ kind: 'Status', code: fault.code, message: 'injected fault' }));
    }

    let silent = false;
    const cut = () => silent || response.destroy();
    const upstream = https.request(cluster.server + url, { method, headers, agent }, (answer) => {
      if (fault === 'lose-reply') return void cut();
      if (!silent) response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.on('data', (chunk) => silent || response.write(chunk));
      answer.on('end', () => silent || response.end()).on('error', cut);
    });
    request.pipe(upstream.on('error', cut));
    const exchange = { url, silence: () => (silent = true) };
    open.add(exchange);
    response.on('close', () => {
      open.delete(exchange);
      if (!response.writableFinished) upstream.destroy();
    });
    if (proxy.frozen(url)) exchange.silence();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const proxy = {
    server: `https://127.0.0.1:${Object(server.address()).port}`,
    requests: [],
    /** Replace it to choose each request's fate. */
    fault: (_request: IncomingMessage): Fault => undefined,
    frozen: (_url: string) => false,
    /**
     * Matching requests, open and new, hear nothing more while their connections stay up, as behind a stuck load
     * balancer. Returns a function after which new requests work again. The silenced ones never do.
     */
    freeze(pattern = /./) {
      proxy.frozen = (url) => pattern.test(url);
      for (const exchange of open) if (pattern.test(exchange.url)) exchange.silence();
      return () => void (proxy.frozen = () => false);
    },
    stop() {
      server.close().closeAllConnections();
      agent.destroy();
    },
  };
  return proxy;
}

/** Throws away etcd's history, so that a watch from any earlier version gets 410. */
export async function compactEtcd(cluster: ControlPlane) {
  const call = async (path: string, body) =>
    (await fetch(`${cluster.etcd}/v3/kv/${path}`, { method: 'POST', body: JSON.stringify(body) })).json();
  const { header } = await call('put', { key: btoa('compacted'), value: btoa('') });
  await call('compaction', { revision: header.revision });
}
