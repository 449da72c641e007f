import { readFileSync } from 'node:fs';
import { Manifest } from '../../core/manifest';
import { fromTokens } from '../../core/tokens';
import type { CachePool } from './cache-pool';

/** The folder on the disk in which the scripts leave notes for each other. */
export const STATE_FOLDER = 'warmfleet';

/** The file behind each key of the ConfigMap. Pod templates name the keys, so those never change. */
const FILES = {
  'prepare.sh': 'prepare.sh',
  'job-started.sh': 'job-hook.sh',
  'job-completed.sh': 'job-hook.sh',
  'record-job.sh': 'record-job.sh',
  'dockerd.sh': 'dockerd.sh',
  'docker.sh': 'docker.sh',
};

const scripts = new Map<string, string>();

export function readScript(file: string): string {
  const script = scripts.get(file) ?? readFileSync(require.resolve(`#cache-scripts/${file}`), 'utf8');
  scripts.set(file, script);
  return script;
}

/**
 * Gives the pool a ConfigMap with the scripts in this namespace, and returns its name. The name does not follow the
 * content, so a release that mends a script changes no pod template, which would cancel a RunnerSet's running jobs.
 */
export function scriptsIn(pool: CachePool, namespace: string): string {
  const [id, name] = [`scripts-in-${namespace}`, `warmfleet-scripts-${pool.name}`];
  if (pool.node.tryFindChild(id)) return name;
  // One fleet may give its namespace as a token, and another as text.
  const served = pool.node.children.flatMap((child) =>
    child instanceof Manifest && child.kind === 'ConfigMap' ? (child.metadata.namespace ?? []) : [],
  );
  if (fromTokens(pool, (read) => served.map(read).includes(read(namespace)))) return name;
  // Flux would otherwise take the scripts' variables for its own.
  const annotations = { 'kustomize.toolkit.fluxcd.io/substitute': 'disabled' };
  const data = Object.fromEntries(Object.entries(FILES).map(([key, file]) => [key, readScript(file)]));
  new Manifest(pool, id, { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace, annotations }, data });
  return name;
}
