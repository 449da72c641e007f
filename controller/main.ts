import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { enforceConcurrency } from './concurrency/enforce';
import { parseFlags, USAGE } from './flags';
import { Connection } from './kube/connection';
import { endpoints } from './kube/endpoints';
import { jsonLog, messageOf } from './kube/log';
import { Runtime } from './kube/runtime';
import { loadKubeconfig } from './kubeconfig';
import { managePools } from './volumes/manage';

/** Past this, the API server is not answering, and the Leases expire by themselves. */
const STOP_WITHIN = 10_000;

// V8 lets the heap grow to several times what is live before it collects. NODE_OPTIONS does not take this flag.
setFlagsFromString('--heap-growing-percent=30');

async function main(args: string[]): Promise<void> {
  const flags = parseFlags(args);
  if (flags.help) return console.log(USAGE);
  const stopping = Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]);

  const server = loadKubeconfig().getCurrentCluster()?.server;
  const log = jsonLog(flags.logLevel);
  const identity = `${hostname()}_${randomUUID().slice(0, 8)}`;
  const runtime = new Runtime({ ...flags, connection: new Connection(loadKubeconfig), log, identity });
  managePools(runtime, { tekton: flags.concurrency });
  if (flags.concurrency) enforceConcurrency(runtime);

  const http = endpoints(runtime).listen(flags.listen);
  await once(http, 'listening');
  log.info('starting', { server, identity, listen: http.address() });
  void runtime.start().then(() => log.info('ready'));

  await stopping;
  await Promise.race([runtime.stop(), sleep(STOP_WITHIN)]);
  log.info('stopped');
}

main(process.argv.slice(2)).then(
  () => process.exit(0),
  (error: unknown) => {
    console.error(`warmfleet controller: ${messageOf(error)}`);
    process.exit(2);
  },
);
