import { Size } from 'cdk8s';
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { type CachePool, type CachePoolProps, ContainerMode, DiskType, type LegacyRunnerProps } from '../../constructs';
import { Cluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { poolIn, runnerOn } from './fleet';

export const IMAGE = 'localhost/busybox:1';
export const cluster = new Cluster();

/** A folder on the node that goes with the cluster. */
export function nodeFolder(name: string) {
  const folder = join(process.env.CLUSTER_DIR, 'cache', name);
  mkdirSync(folder, { recursive: true });
  return folder;
}

/** A new ext4 filesystem, as a driver would hand it over. `run` is a root shell on it. */
export function newDisk(name: string, { size = '32M', inodes = 512 } = {}) {
  const path = nodeFolder(name);
  execFileSync('mkfs.ext4', ['-q', '-m0', `-N${inodes}`, `${path}.img`, size]);
  execFileSync('mount', ['-o', 'loop', `${path}.img`, path]);
  const run = (script: string) => execFileSync('sh', ['-ec', script], { cwd: path, encoding: 'utf8' }).trim();
  return { path, run };
}

export function localPool(namespace: string, props: Partial<CachePoolProps> = {}) {
  const disk = DiskType.custom({ provisioner: 'kubernetes.io/no-provisioner' });
  return poolIn(namespace, { disk, size: Size.mebibytes(32), ...props });
}

export function localVolume(pool: CachePool, name: string, path: string) {
  const here = { key: 'kubernetes.io/hostname', operator: 'In', values: ['node-1'] };
  return {
    kind: 'PersistentVolume',
    metadata: { name },
    spec: {
      accessModes: ['ReadWriteOnce'],
      capacity: { storage: '32Mi' },
      storageClassName: pool.name,
      persistentVolumeReclaimPolicy: 'Retain',
      local: { path },
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [here] }] } },
    },
  };
}

/** The pod template of a RunnerSet on the one image that the node has. */
export function localRunner(pool: CachePool, keep, props: Partial<LegacyRunnerProps> = {}) {
  return runnerOn(pool, keep, {
    image: IMAGE,
    imagePullPolicy: 'Never',
    containerMode: ContainerMode.none(),
    ...props,
    // The stock images say this themselves.
    containerSecurityContext: { runAsUser: 1001, runAsGroup: 1001, ...props.containerSecurityContext },
  });
}

/** Runs a script as the runner of a pod made from the template, and deletes the pod. Logs are by container. */
export async function runJob(key: string, template, script: string) {
  const [namespace, name] = key.split('/');
  const [runner, ...others] = template.spec.containers;
  const containers = [{ ...runner, command: ['sh', '-ec', script] }, ...others];
  const spec = { restartPolicy: 'Never', ...template.spec, containers };
  await cluster.create({ kind: 'Pod', metadata: { ...template.metadata, namespace, name }, spec });
  const { status } = await eventually(
    async () => {
      const pod = await cluster.get('Pod', key);
      assert.match(pod.status.phase, /Succeeded|Failed/, JSON.stringify(pod.status));
      return pod;
    },
    { within: 180_000, every: 250 },
  );
  const logs: Record<string, string> = {};
  for (const container of [...spec.initContainers, ...containers]) {
    const path = `/api/v1/namespaces/${namespace}/pods/${name}/log?container=${container.name}`;
    logs[container.name] = (await cluster.request('GET', path).catch(String)).trim();
  }
  const statuses = [...status.initContainerStatuses, ...status.containerStatuses];
  const messages = Object.fromEntries(statuses.map(({ name, state }) => [name, state.terminated?.message]));
  const { volumeName } = (await cluster.get('PersistentVolumeClaim', `${key}-cache`)).spec;
  await cluster.delete('Pod', key);
  return { phase: status.phase, logs, messages, volumeName };
}

/** A namespace with one disk, which each job gets through a volume of its own, so that no controller is needed. */
export async function diskIn(namespace: string, { level = 'privileged', ...props } = {}) {
  const labels = { 'pod-security.kubernetes.io/enforce': level };
  const disk = newDisk(namespace);
  const { pool } = localPool(namespace, props);
  await cluster.apply([{ kind: 'Namespace', metadata: { name: namespace, labels } }, pool.storageClass.toJson()]);
  let jobs = 0;
  async function job(template, script: string, phase = 'Succeeded') {
    const name = `${namespace}-${++jobs}`;
    await cluster.apply(
      pool.node.children.filter(({ kind }) => kind === 'ConfigMap').map((scripts) => scripts.toJson()),
    );
    await cluster.create(localVolume(pool, name, disk.path));
    const result = await runJob(`${namespace}/${name}`, template, script);
    await cluster.delete('PersistentVolume', name);
    assert.equal(result.phase, phase, JSON.stringify(result.logs));
    // By container: each log under its name, and the termination messages.
    return { ...result.logs, messages: result.messages };
  }
  return { disk, pool, job };
}

/** The stock runner images have dash and GNU coreutils, as the node does. */
export function withCoreutils(template, folders = {}) {
  const system = ['/usr', '/lib', '/lib64'].filter((path) => existsSync(path)).map((path) => [path, path]);
  return withNodeFolders(template, { ...Object.fromEntries(system), ...folders }, '/usr/bin');
}

/** The template with the node's folders mounted in every container, in place of what an image would hold. */
export function withNodeFolders(template, folders: Record<string, string>, path = '/bin') {
  const entries = Object.entries(folders).map(([mountPath, from], index) => ({ name: `n${index}`, mountPath, from }));
  const mounts = entries.map(({ name, mountPath }) => ({ name, mountPath, readOnly: true }));
  const extend = (container) => ({
    ...container,
    env: [...(container.env ?? []), { name: 'PATH', value: path }],
    volumeMounts: [...mounts, ...container.volumeMounts],
  });
  const { initContainers, containers, volumes } = template.spec;
  const spec = {
    ...template.spec,
    initContainers: initContainers.map(extend),
    containers: containers.map(extend),
    volumes: [...volumes, ...entries.map(({ name, from }) => ({ name, hostPath: { path: from } }))],
  };
  return { ...template, spec };
}
