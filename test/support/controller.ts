import { App, Chart } from 'cdk8s';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { WarmfleetController, type WarmfleetControllerProps } from '../../constructs/controller';
import type { Cluster } from './cluster';
import { writeKubeconfig } from './control-plane';
import { eventually } from './eventually';
import { end, launch, scratchFolder } from './processes';

/** Applies what WarmfleetController generates, less the Deployment, and returns a reference to it. */
export async function installController(cluster: Cluster, props: WarmfleetControllerProps = {}) {
  const chart = new Chart(new App(), 'warmfleet');
  new WarmfleetController(chart, 'controller', props);
  await cluster.apply(chart.toJson().filter(({ kind }) => kind !== 'Deployment'));
  return WarmfleetController.existing(props);
}

export async function controllerToken(cluster: Cluster) {
  const path = '/api/v1/namespaces/warmfleet/serviceaccounts/controller/token';
  return (await cluster.request('POST', path, { spec: { expirationSeconds: 7200 } })).status.token;
}

/**
 * Runs the built bundle under the generated service account, so a missing right fails the test.
 * `server` sends it through a proxy, and `bundle` is another release's. Set WARMFLEET_TEST_LOGS to see its log.
 */
export async function startController(
  cluster: Cluster,
  { flags = [], nodeFlags = [], server = cluster.server, bundle = require.resolve('#controller') } = {},
) {
  const kubeconfig = join(scratchFolder(), 'kubeconfig');
  writeKubeconfig(kubeconfig, server, cluster.caFile, await controllerToken(cluster));
  const child = launch(process.execPath, [...nodeFlags, bundle, '--listen=127.0.0.1:0', ...flags], {
    // As in the generated Deployment.
    env: { KUBECONFIG: kubeconfig, NODE_OPTIONS: '--max-semi-space-size=2' },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const logs = [];
  createInterface(child.stdout).on('line', (line) => {
    logs.push(JSON.parse(line));
    if (process.env.WARMFLEET_TEST_LOGS) console.error(`[${child.pid}] ${line}`);
  });
  await eventually(() => child.exitCode !== null || logs.some(({ msg }) => msg === 'ready'), { within: 120_000 }).catch(
    () => end(child),
  );
  if (!logs.some(({ msg }) => msg === 'ready'))
    throw new Error(`The controller did not start: ${JSON.stringify(logs)}`);

  const { listen, identity } = logs.find(({ msg }) => msg === 'starting');
  const get = (path: string) => fetch(`http://127.0.0.1:${listen.port}${path}`);
  return {
    child,
    identity,
    kubeconfig,
    logs,
    get,
    /** The sum of a metric's samples that have these labels. */
    async metric(name: string, labels: Record<string, string> = {}) {
      const wanted = Object.entries(labels).map(([label, value]) => `${label}="${value}"`);
      return (await (await get('/metrics')).text())
        .split('\n')
        .filter((line) => line.split(/[{ ]/)[0] === name && wanted.every((pair) => line.includes(pair)))
        .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
    },
    stop: () => end(child, 'SIGTERM'),
    kill: () => end(child),
  };
}

export type Controller = Awaited<ReturnType<typeof startController>>;
