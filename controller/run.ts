import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { setUpConcurrency } from './concurrency/setup';
import { parseFlags, USAGE } from '../lib/controller-flags';
import { createSharedInformers } from './informers';
import { Connection, type CredentialSource } from './kube/connection';
import { endpoints } from './kube/endpoints';
import { jsonLog, type Log, messageOf } from './kube/log';
import { Runtime } from './kube/runtime';
import { setUpPools } from './pools/setup';

/** Past this, the API server is not answering, and the Leases expire by themselves. */
const STOP_WITHIN = 10_000;

// V8 lets the heap grow to several times what is live before it collects. NODE_OPTIONS does not take this flag.
setFlagsFromString('--heap-growing-percent=30');

async function main(args: string[], credentials: CredentialSource): Promise<void> {
  // Node would print warnings as plain text. Those from loading the libraries are emitted after this tick.
  process.removeAllListeners('warning');
  const flags = parseFlags(args);
  if (flags.help) return console.log(USAGE);
  const stopping = Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]);

  const server = credentials.server();
  const log = jsonLog(flags.logLevel);
  logProcessErrors(log);
  const identity = `${hostname()}_${randomUUID().slice(0, 8)}`;
  const runtime = new Runtime({ ...flags, connection: new Connection(credentials), log, identity });
  const shared = createSharedInformers(runtime, { tekton: flags.concurrency });
  setUpPools(runtime, shared);
  if (shared.runs) setUpConcurrency(runtime, shared.runs);

  const http = endpoints(runtime).listen(flags.listen);
  await once(http, 'listening');
  log.info('starting', { server, identity, listen: http.address() });
  void runtime.start().then(() => log.info('ready'));

  await stopping;
  await Promise.race([runtime.stop(), sleep(STOP_WITHIN)]);
  log.info('stopped');
}

/** What Node itself has to say goes into the log too, so that every line is JSON. */
function logProcessErrors(log: Log): void {
  // A user can do nothing about a deprecated call in a library.
  process.on('warning', ({ name, message }) =>
    log[name === 'DeprecationWarning' ? 'debug' : 'warn'](message, { name }),
  );
  process.on('uncaughtException', (error) => {
    log.error('crashed', { error: messageOf(error), stack: error.stack });
    process.exit(1);
  });
}

/** Runs the controller with the process's arguments, and ends the process when it stops. */
export function runController(credentials: CredentialSource): void {
  main(process.argv.slice(2), credentials).then(
    () => process.exit(0),
    (error: unknown) => {
      console.error(`warmfleet controller: ${messageOf(error)}`);
      process.exit(2);
    },
  );
}
