import { createServer, type Server } from 'node:http';
import type { Runtime } from './runtime';

type Answer = [code: number, body: string];

/** `/healthz`, `/readyz` and `/metrics`. */
export function endpoints(runtime: Pick<Runtime, 'wedged' | 'ready' | 'metrics'>): Server {
  async function answer(path: string | undefined): Promise<Answer> {
    switch (path) {
      case '/healthz':
        return runtime.wedged ? [500, `the ${runtime.wedged} queue is stuck\n`] : [200, 'ok\n'];
      case '/readyz':
        return runtime.ready ? [200, 'ok\n'] : [503, 'starting or stopping\n'];
      case '/metrics':
        return [200, await runtime.metrics.metrics()];
      default:
        return [404, 'not found\n'];
    }
  }

  return createServer((request, response) => {
    void answer(request.url?.split('?')[0]).then(([code, body]) =>
      response.writeHead(code, { 'content-type': runtime.metrics.contentType }).end(body),
    );
  });
}
