import { appendFileSync, openSync } from 'node:fs';
import { basename, join } from 'node:path';
import { after } from 'node:test';
import { Cluster } from '../../support/cluster';
import { launch } from '../../support/processes';

if (!process.env.CLUSTER_DIR) throw new Error('This needs the one-node cluster. Name the scenario *.node.ts.');

/** The one-node cluster that this scenario runs in. */
export const cluster = new Cluster();

/** A path in the folder that goes with the cluster. Every program's log is there. */
export const inClusterDir = (...parts: string[]) => join(process.env.CLUSTER_DIR, ...parts);

/** The node's second address, for servers that pods must reach. Pods send their DNS queries there. */
export const SERVER_ADDRESS = '10.96.0.2';

const stops: (() => unknown)[] = [() => cluster.agent.destroy()];
after(async () => {
  for (const stop of stops.reverse()) await stop();
});

/** Calls `stop` once the scenario's last test has ended. */
export const atEnd = (stop: () => unknown) => void stops.push(stop);

/** Runs a program on the node until the scenario ends, with its output in `<program>.log`. */
export function startOnNode(program: string, args: string[], env = process.env) {
  const file = inClusterDir(`${basename(program)}.log`);
  const log = openSync(file, 'a');
  const child = launch(program, args, { env, stdio: ['ignore', log, log] });
  child.on('exit', (code) => appendFileSync(file, `exited with ${code}\n`));
  atEnd(() => child.kill('SIGKILL'));
  return child;
}
