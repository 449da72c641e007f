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

export function claimTemplate(pool: string, { size = '1Gi', accessMode = 'ReadWriteOnce' } = {}) {
  return {
    metadata: { labels: { [POOL_LABEL]: pool } },
    spec: { storageClassName: pool, accessModes: [accessMode], resources: { requests: { storage: size } } },
  };
}

let jobs = 0;

/** A pod with one disk from a pool. Its claim is `<name>-cache`, and `spec` overrides fields of the pod's. */
export function jobPod(
  pool: string,
  { name = `job-${++jobs}`, namespace = pool, gated = false, zone = '', claim = {}, spec = {} } = {},
) {
  return {
    kind: 'Pod',
    metadata: { name, namespace },
    spec: {
      containers: [{ name: 'job', image: 'warmfleet.test/job' }],
      volumes: [{ name: 'cache', ephemeral: { volumeClaimTemplate: claimTemplate(pool, claim) } }],
      ...(gated && { schedulingGates: [{ name: CACHE_GATE }] }),
      ...(zone && { nodeSelector: { [ZONE]: zone } }),
      ...spec,
    },
  };
}

/** Resolves once the pod is on a node, with the name of its volume. */
export async function startJob(cluster: Cluster, ...args: Parameters<typeof jobPod>) {
  const { name, namespace } = (await cluster.create(jobPod(...args))).metadata;
  return scheduledJob(cluster, `${namespace}/${name}`);
}

export async function scheduledJob(cluster: Cluster, key: string, claim = `${key}-cache`) {
  const node: string = await eventually(async () => (await cluster.get('Pod', key)).spec.nodeName ?? false);
  const volume: string = (await cluster.get('PersistentVolumeClaim', claim)).spec.volumeName;
  return { key, claim, node, volume, end: () => cluster.delete('Pod', key, { gracePeriodSeconds: 0 }) };
}
