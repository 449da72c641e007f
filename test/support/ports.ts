import { once } from 'node:events';
import { createServer } from 'node:net';

// Above the kubelet's ports, and below the range that the kernel hands out, so no outgoing connection takes one.
const [FIRST, END] = [11_000, 32_000];
const BLOCK = 4;

/** Resolves to undefined if the port is taken. */
async function listenOn(port: number) {
  const server = createServer().listen(port, '127.0.0.1').unref();
  try {
    await once(server, 'listening');
    return server;
  } catch (error) {
    if (error.code !== 'EADDRINUSE') throw error;
  }
}

async function isFree(port: number) {
  const server = await listenOn(port);
  if (server) await once(server.close(), 'close');
  return server !== undefined;
}

/**
 * Three free ports on loopback, which no other test is given while this process lives, even when their server is
 * stopped for a restart. The process listens on the port before them, as a lock.
 */
export async function reservePorts() {
  for (let lock = FIRST; lock < END; lock += BLOCK) {
    if (!(await listenOn(lock))) continue;
    const ports = [lock + 1, lock + 2, lock + 3];
    if ((await Promise.all(ports.map(isFree))).every(Boolean)) return ports;
  }
  throw new Error(`No three ports are free from ${FIRST} to ${END}.`);
}
