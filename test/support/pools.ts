import { CACHE_GATE, POOL_LABEL } from '../../lib/api/labels';
import type { Cluster } from './cluster';
import { eventually } from './eventually';
import { DRIVER, HOSTNAME, ZONE } from './provisioner';

/** A node with no kubelet: pods are scheduled to it and disks attached, and nothing starts. */
export async function addNode(cluster: Cluster, name: string, zone: string, { labels = {}, taints = [] } = {}) {
  const capacity = { cpu: '1000', memory: '1000Gi', pods: '20000' };
  await cluster.create({
    kind: 'Node',
    metadata: {
      name,
      labels: { [HOSTNAME]: name, [ZONE]: zone, ...labels },
      annotations: { 'volumes.kubernetes.io/controller-managed-attach-detach': 'true' },
    },
    status: { capacity, allocatable: capacity, conditions: [{ type: 'Ready', status: 'True' }] },
  });
  // Admission has tainted it as not ready.
  await cluster.patch('Node', name, { spec: { taints } });
}

/** `node-a` in zone `a`, and so on. */
export const addZones = (cluster: Cluster, zones = ['a', 'b', 'c']) =>
  Promise.all(zones.map((zone) => addNode(cluster, `node-${zone}`, zone)));

/** A hand-written pool. Its namespace, class and binding all have its name. */
export function poolObjects(name: string, spec = {}, { driver = DRIVER, parameters = undefined } = {}) {
  return {
    namespace: { kind: 'Namespace', metadata: { name } },
    binding: {
      kind: 'RoleBinding',
      metadata: { name, namespace: name },
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'warmfleet-controller-pool' },
      subjects: [{ kind: 'ServiceAccount', name: 'controller', namespace: 'warmfleet' }],
    },
    storageClass: {
      kind: 'StorageClass',
      metadata: { name, labels: { [POOL_LABEL]: name } },
      provisioner: driver,
      parameters,
      reclaimPolicy: 'Retain',
      volumeBindingMode: 'WaitForFirstConsumer',
    },
    pool: { kind: 'CachePool', metadata: { name }, spec: { storageClassName: name, namespaces: [name], ...spec } },
  };
}

export const addPool = (cluster: Cluster, ...args: Parameters<typeof poolObjects>) =>
  cluster.apply(Object.values(poolObjects(...args)));

export function claimTemplate(pool: string, { size = '1Gi', accessMode = 'ReadWriteOnce', clone = false } = {}) {
  const dataSourceRef = clone ? { apiGroup: 'warmfleet.dev', kind: 'CachePool', name: pool } : undefined;
  return {
    metadata: { labels: { [POOL_LABEL]: pool } },
    spec: {
      storageClassName: pool,
      accessModes: [accessMode],
      resources: { requests: { storage: size } },
      dataSourceRef,
    },
  };
}

let jobs = 0;

/** A pod with one disk from a pool. Its claim is `<name>-cache`, and `spec` overrides fields of the pod's. */
export function jobPod(
  pool: string,
  { name = `job-${++jobs}`, namespace = pool, gated = false, zone = '', claim = {}, spec = {}, fleet = '' } = {},
) {
  return {
    kind: 'Pod',
    metadata: { name, namespace, ...(fleet && { labels: { 'actions.github.com/scale-set-name': fleet } }) },
    spec: {
      containers: [{ name: 'runner', image: 'warmfleet.test/job' }],
      volumes: [{ name: 'cache', ephemeral: { volumeClaimTemplate: claimTemplate(pool, claim) } }],
      ...(gated && { schedulingGates: [{ name: CACHE_GATE }] }),
      ...(zone && { nodeSelector: { [ZONE]: zone } }),
      ...spec,
    },
  };
}

/** Resolves once the pod is running, with the name of its volume. With `runs: false` it only gets a node. */
export async function startJob(cluster: Cluster, pool: string, { runs = true, ...options } = {}) {
  const { name, namespace } = (await cluster.create(jobPod(pool, options))).metadata;
  const job = await scheduledJob(cluster, `${namespace}/${name}`);
  if (runs) await report(cluster, job.key);
  return job;
}

export async function scheduledJob(cluster: Cluster, key: string, claim = `${key}-cache`) {
  const node: string = await eventually(async () => (await cluster.get('Pod', key)).spec.nodeName ?? false);
  const volume: string = (await cluster.get('PersistentVolumeClaim', claim)).spec.volumeName;
  /** The Pod object goes, whatever its containers are doing. */
  const force = () => cluster.delete('Pod', key, { gracePeriodSeconds: 0 });
  const end = () => stopContainers(cluster, key).then(force);
  /** The runner exits with its hooks' report, or with none if it never got a job. */
  const finish = (job: string) => report(cluster, key, { prepare: 'warm', job }).then(force);
  return { key, claim, node, volume, end, force, finish };
}

/** What a kubelet reports once it has stopped a running pod. Its first report still has the phase Running. */
export async function stopContainers(cluster: Cluster, key: string, next = 'Succeeded') {
  const { phase, containerStatuses, initContainerStatuses } = (await cluster.get('Pod', key))?.status ?? {};
  if (phase !== 'Running') return;
  const stopped = (status) => (status.state.running ? { ...status, state: { terminated: { exitCode: 0 } } } : status);
  const statuses = {
    containerStatuses: containerStatuses?.map(stopped),
    initContainerStatuses: initContainerStatuses?.map(stopped),
  };
  await cluster.patch('Pod', key, { status: { phase: next, ...statuses } });
}

/**
 * What a kubelet writes of a pod. `prepare` is prepare-cache's report or 'failed', and `job` is the report of a runner
 * that has exited, or '' for none. With neither, the pod is running and has no hooks.
 */
export function podStatus({ prepare = undefined, job = undefined } = {}) {
  const container = (name: string, state) => ({
    name,
    image: 'job',
    imageID: '',
    ready: false,
    restartCount: 0,
    state,
  });
  const exit = (word: string, exitCode = 0) => ({ terminated: { exitCode, message: word && `warmfleet: ${word}` } });
  const failed = prepare === 'failed';
  return {
    phase: failed ? 'Failed' : job === undefined ? 'Running' : 'Succeeded',
    initContainerStatuses: prepare && [container('prepare-cache', failed ? exit('', 1) : exit(prepare))],
    containerStatuses: [
      container('runner', failed ? { waiting: {} } : job === undefined ? { running: {} } : exit(job)),
    ],
  };
}

export const report = (cluster: Cluster, key: string, progress = {}) =>
  cluster.patch('Pod', key, { status: podStatus(progress) });

/** Kubernetes detaches a disk that failed to attach only once the node's kubelet has reported that it is not mounted. */
export const heartbeat = (cluster: Cluster, node: string) =>
  cluster.patch('Node', node, {
    status: { conditions: [{ type: 'Ready', status: 'True', lastHeartbeatTime: new Date().toISOString() }] },
  });
