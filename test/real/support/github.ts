import { execFileSync } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { restRoutes, type Routes, runnerRoutes, scaleSetRoutes, webhookRoutes } from './github-routes';
import { JobQueue } from './jobs';
import { atEnd, inClusterDir, SERVER_ADDRESS } from './node';

const HOSTS = ['github.com', 'api.github.com'];

/** A mock that both of ARC's controllers take for github.com. Pods find it by that name, and it checks no token. */
export function startGitHub() {
  const queue = new JobQueue();
  const handler = handlerFor({
    ...restRoutes(queue),
    ...scaleSetRoutes(queue),
    ...runnerRoutes(queue),
    ...webhookRoutes,
  });
  const { key, cert } = selfSignedCertificate();
  const servers = [
    https.createServer({ key, cert }, handler).listen(443, SERVER_ADDRESS),
    http.createServer(handler).listen(80, SERVER_ADDRESS),
  ];
  const dns = createSocket('udp4').bind(53, SERVER_ADDRESS);
  dns.on('message', (query, { port, address }) => dns.send(dnsAnswer(query), port, address));
  atEnd(() => {
    for (const server of servers) server.close().closeAllConnections();
    dns.close();
  });
  return Object.assign(queue, { certificate: cert });
}

function handlerFor(routes: Routes): http.RequestListener {
  const answer = async (request: http.IncomingMessage, response: http.ServerResponse) => {
    const { pathname, searchParams } = new URL(request.url, 'http://github.com');
    const line = `${request.method} ${pathname.replace(/\/+$/, '')}`;
    for (const [pattern, route] of Object.entries(routes)) {
      const params = new RegExp(`^${pattern}$`).exec(line)?.slice(1);
      if (!params) continue;
      const closed = once(response, 'close');
      const query = Object.fromEntries(searchParams);
      const [status, body = ''] = await route({
        params,
        query,
        headers: request.headers,
        body: await text(request),
        closed,
      });
      response.writeHead(status, { 'content-type': 'application/json' });
      return response.end(typeof body === 'string' ? body : JSON.stringify(body));
    }
    console.error(`The mock GitHub has no route for ${line}`);
    response.writeHead(404).end();
  };
  return (request, response) => void answer(request, response);
}

function selfSignedCertificate() {
  const [key, cert] = [inClusterDir('github.key'), inClusterDir('github.crt')];
  const names = [...HOSTS.map((host) => `DNS:${host}`), `IP:${SERVER_ADDRESS}`].join();
  const flags = `req -x509 -newkey rsa:2048 -nodes -subj /CN=mock -addext subjectAltName=${names}`.split(' ');
  execFileSync('openssl', [...flags, '-keyout', key, '-out', cert], { stdio: 'ignore' });
  return { key: readFileSync(key, 'utf8'), cert: readFileSync(cert, 'utf8') };
}

/** Gives the mock's address for GitHub's names, and "no such domain" for any other. The format is RFC 1035's. */
function dnsAnswer(query: Buffer) {
  const labels = [];
  let end = 12;
  for (; query[end] > 0; end += query[end] + 1) labels.push(query.toString('latin1', end + 1, end + 1 + query[end]));
  const isKnown = HOSTS.includes(labels.join('.'));
  const hasAddress = isKnown && query.readUInt16BE(end + 1) === 1;
  const header = [...query.subarray(0, 2), 0x85, isKnown ? 0x80 : 0x83, 0, 1, 0, Number(hasAddress), 0, 0, 0, 0];
  const record = [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4, ...SERVER_ADDRESS.split('.').map(Number)];
  return Buffer.from([...header, ...query.subarray(12, end + 5), ...(hasAddress ? record : [])]);
}
