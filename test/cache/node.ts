import { Size } from 'cdk8s';
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { type CachePool, type CachePoolProps, ContainerMode, DiskType, type LegacyRunnerProps } from '../../constructs';
import { Cluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { exportsOf, push } from '../support/job-events';
import { importImage, nodeRootFilesystem } from '../support/node-image';
import { scratchFolder } from '../support/processes';
import { NOTES } from '../../lib/api/disk';
import { parseReport } from '../../lib/api/job-report';
import { named, poolIn, runnerOn } from './fleet';

export const IMAGE = 'localhost/busybox:1';
export const cluster = new Cluster();

/** BusyBox with a runner's folder, which has Node and a stand-in for the worker. The second lacks Node. */
export const RUNNER_IMAGE = 'localhost/runner:1';
export const NO_NODE_IMAGE = 'localhost/no-node:1';

export function importRunnerImages() {
  const script = `mkdir -p bin actions-runner/bin home/runner; mkdir -m 777 actions-runner/_diag; chown 1001 home/runner
    cp "$(command -v busybox)" bin/; for applet in $(busybox --list); do [ -e bin/$applet ] || ln -s busybox bin/$applet; done
    install -m 755 ${join(__dirname, 'worker.sh')} actions-runner/bin/Runner.Worker
    [ ! -d nodejs ] || { mkdir actions-runner/externals; mv nodejs actions-runner/externals/node24; }`;
  const filled = (root: string) => (execFileSync('sh', ['-ec', `chmod 755 .; ${script}`], { cwd: root }), root);
  importImage(RUNNER_IMAGE, () => filled(nodeRootFilesystem()), { Env: ['PATH=/bin', 'HOME=/home/runner'] });
  importImage(NO_NODE_IMAGE, () => filled(scratchFolder()), { Env: ['PATH=/bin'] });
}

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

/** The pod template of a RunnerSet on the node's own runner image. */
export function localRunner(pool: CachePool, keep, props: Partial<LegacyRunnerProps> = {}) {
  return runnerOn(pool, keep, {
    image: RUNNER_IMAGE,
    imagePullPolicy: 'Never',
    containerMode: ContainerMode.none(),
    ...props,
    // The stock images say this themselves.
    containerSecurityContext: { runAsUser: 1001, runAsGroup: 1001, ...props.containerSecurityContext },
  });
}

/** Runs a job of one step in a pod made from the template, and deletes the pod. `before` stands in for an entry point. */
export async function runJob(key: string, template, step: string, { event = push(), before = '' } = {}) {
  const [namespace, name] = key.split('/');
  const [runner, ...others] = template.spec.containers;
  const worker = ['sh', '-ec', `${before}\nexec /actions-runner/bin/Runner.Worker "$@"`, 'sh', exportsOf(event), step];
  const containers = [{ ...runner, command: worker.map((word) => word.split('$').join('$$')) }, ...others];
  const spec = { restartPolicy: 'Never', terminationGracePeriodSeconds: 5, ...template.spec, containers };
  const metadata = { ...template.metadata, namespace, name, finalizers: ['example.com/test'] };
  await cluster.create({ kind: 'Pod', metadata, spec });
  const statusWhen = (holds: (status) => unknown) =>
    eventually(
      async () => {
        const { status } = await cluster.get('Pod', key);
        assert.ok(/Succeeded|Failed/.test(status.phase) || holds(status), JSON.stringify(status));
        return status;
      },
      { within: 180_000, every: 250 },
    );
  // As ARC does, it deletes the pod when the runner has exited.
  await statusWhen(({ containerStatuses = [] }) => named(containerStatuses, 'runner')?.state.terminated);
  const logs: Record<string, string> = {};
  for (const container of [...spec.initContainers, ...containers]) {
    const path = `/api/v1/namespaces/${namespace}/pods/${name}/log?container=${container.name}`;
    logs[container.name] = (await cluster.request('GET', path).catch(String)).trim();
  }
  const { volumeName } = (await cluster.get('PersistentVolumeClaim', `${key}-cache`)).spec;
  await cluster.delete('Pod', key);
  const { initContainerStatuses, containerStatuses } = await statusWhen(() => false);
  await cluster.patch('Pod', key, { metadata: { finalizers: null } });
  const statuses = [...initContainerStatuses, ...containerStatuses];
  const reports = Object.fromEntries(statuses.map(({ name, state }) => [name, parseReport(state.terminated?.message)]));
  const passed = named(containerStatuses, 'runner').state.terminated?.exitCode === 0;
  const [line, output] = [/^warmfleet: .*\n?/gm].flatMap((ours) => [
    logs.runner.match(ours)?.join('').trim(),
    logs.runner.replace(ours, '').trim(),
  ]);
  return { passed, line, output, logs, reports, job: reports.runner.job, volumeName };
}

export const PAUSE = 'touch /warmfleet/state/paused; while [ -e /warmfleet/state/paused ]; do sleep 0.1; done';

/** A namespace with one disk, which each job gets through a volume of its own, so that no controller is needed. */
export async function diskIn(namespace: string, { level = 'privileged', ...props } = {}) {
  importRunnerImages();
  const labels = { 'pod-security.kubernetes.io/enforce': level };
  const disk = newDisk(namespace);
  const { pool } = localPool(namespace, props);
  await cluster.apply([{ kind: 'Namespace', metadata: { name: namespace, labels } }, pool.storageClass.toJson()]);
  let jobs = 0;
  async function job(template, step: string, { passes = true, ...options } = {}) {
    const name = `${namespace}-${++jobs}`;
    await cluster.apply(
      pool.node.children.filter(({ kind }) => kind === 'ConfigMap').map((program) => program.toJson()),
    );
    await cluster.create(localVolume(pool, name, disk.path));
    const result = await runJob(`${namespace}/${name}`, template, step, options);
    await cluster.delete('PersistentVolume', name);
    assert.equal(result.passed, passes, JSON.stringify(result.logs));
    return result;
  }
  /** A step with `PAUSE` in it waits there while this is done. */
  async function duringPause(work: () => unknown, notes = NOTES) {
    await eventually(() => existsSync(join(disk.path, notes, 'paused')), { within: 180_000 });
    await work();
    disk.run(`rm ${notes}/paused`);
  }
  return { disk, pool, job, duringPause };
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
