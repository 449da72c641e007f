import type { Construct } from 'constructs';
import { readFileSync } from 'node:fs';
import { EPOCHS_KEY } from '../../../lib/api/disk';
import { Manifest } from '../../core/manifest';
import { fromTokens, jsonAtSynthesis } from '../../core/tokens';

/** The file behind each key of the ConfigMap. Pod templates name the keys, so those never change. */
const FILES = {
  'disk.cjs': '#disk',
  'launch.sh': '#disk-shell/launch.sh',
  'job-started.sh': '#disk-shell/job-hook.sh',
  'job-completed.sh': '#disk-shell/job-hook.sh',
  'daemon.sh': '#disk-shell/daemon.sh',
  'docker.sh': '#disk-shell/docker.sh',
  'docker-wrapper.sh': '#disk-shell/docker-wrapper.sh',
  'rm-wrapper.sh': '#disk-shell/rm-wrapper.sh',
  'sudo-wrapper.sh': '#disk-shell/sudo-wrapper.sh',
};

let files: Record<string, string> | undefined;

/**
 * Gives the pool a ConfigMap with the program and its epochs in this namespace, and returns its name. The name does not follow the
 * content, so a release that mends the program changes no pod template, which would cancel a RunnerSet's running jobs.
 */
export function programIn(pool: Construct, poolName: string, namespace: string, epochs: readonly string[]): string {
  const [id, name] = [`program-in-${namespace}`, `warmfleet-program-${poolName}`];
  if (pool.node.tryFindChild(id)) return name;
  // One fleet may give its namespace as a token, and another as text.
  const served = pool.node.children.flatMap((child) =>
    child instanceof Manifest && child.kind === 'ConfigMap' ? (child.metadata.namespace ?? []) : [],
  );
  if (fromTokens(pool, (read) => served.map(read).includes(read(namespace)))) return name;
  // Flux would otherwise take the program's variables for its own.
  const annotations = { 'kustomize.toolkit.fluxcd.io/substitute': 'disabled' };
  files ??= Object.fromEntries(
    Object.entries(FILES).map(([key, file]) => [key, readFileSync(require.resolve(file), 'utf8')]),
  );
  const data = { ...files, [EPOCHS_KEY]: jsonAtSynthesis(pool, epochs) };
  new Manifest(pool, id, { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace, annotations }, data });
  return name;
}
