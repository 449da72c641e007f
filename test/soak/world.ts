import { App, Chart, Size } from 'cdk8s';
import { CachePool, DiskType, WarmfleetController } from '../../constructs';
import { POOL_LABEL } from '../../lib/api/labels';
import type { Cluster } from '../support/cluster';
import { claimTemplate, poolObjects } from '../support/pools';
import { ATTACHING_DRIVER, DRIVER } from '../support/provisioner';
import { FOREIGN } from './checker';

export const MAX_IDLE = 4;

/** Few idle disks are kept, so retirements race with reuse throughout. */
export const POOLS = [
  poolObjects('plain', { maxIdle: MAX_IDLE }),
  poolObjects(
    'gated',
    { maxIdle: MAX_IDLE, placement: 'WarmestFirst', detachWait: '1s' },
    { driver: ATTACHING_DRIVER },
  ),
  poolObjects('legacy', { maxIdle: MAX_IDLE }),
  poolObjects('main', {
    maxIdle: MAX_IDLE,
    afterJob: 'ReuseIfPassed',
    snapshots: { className: 'any', every: '3s', keep: 1, allowedPools: ['pulls'] },
  }),
  poolObjects('pulls', {
    maxIdle: MAX_IDLE,
    size: '1Gi',
    cloneFrom: 'main',
    afterJob: 'Discard',
    spares: 1,
    cloneTimeout: '5s',
  }),
];

/** The work classes that the construct makes for the two pools with snapshots. */
function workClasses() {
  const chart = new Chart(new App(), 'pools');
  const controller = WarmfleetController.existing({ admissionPolicies: false });
  const props = { controller, disk: DiskType.custom({ provisioner: DRIVER }), size: Size.gibibytes(1), snapshots: {} };
  for (const name of ['main', 'pulls']) new CachePool(chart, name, { ...props, name, namespace: name });
  return chart.toJson().filter(({ metadata }) => metadata.name.endsWith('.work'));
}

export const WORK_CLASSES = workClasses();

const control = (name: string, strategy: string, limit: number) => ({
  kind: 'ConcurrencyControl',
  metadata: { name, namespace: 'runs' },
  spec: { params: [{ name: 'env' }], key: '$(params.env)', strategy, limit },
});

export const CONTROLS = [control('one', 'Queue', 1), control('two', 'Queue', 2), control('newest', 'Cancel', 1)];

/** A run's name begins with that of its control, where no fault can change it. */
export function groupOf({ metadata, spec }) {
  const {
    metadata: { name },
    spec: { limit },
  } = CONTROLS.find((each) => metadata.name.startsWith(each.metadata.name)) ?? CONTROLS[0];
  return { group: `${name}/${spec.params?.[0].value}`, limit };
}

export function pendingRun(name: string, env: string, labels?) {
  const spec = {
    status: 'PipelineRunPending',
    params: [{ name: 'env', value: env }],
    pipelineSpec: { tasks: [{ retries: 1 }] },
  };
  return { kind: 'PipelineRun', metadata: { name, namespace: 'runs', labels }, spec };
}

function released(
  name: string,
  storageClassName: string,
  { namespace = 'plain', policy = 'Retain', labels = undefined } = {},
) {
  return {
    kind: 'PersistentVolume',
    metadata: { name: `${FOREIGN}-${name}`, labels },
    spec: {
      storageClassName,
      persistentVolumeReclaimPolicy: policy,
      accessModes: ['ReadWriteOnce'],
      capacity: { storage: '1Gi' },
      csi: { driver: 'other.test', volumeHandle: name },
      claimRef: { namespace, name, uid: name },
    },
  };
}

/** Each is one step away from being ours. */
const FOREIGN_OBJECTS = [
  { kind: 'StorageClass', metadata: { name: 'other' }, provisioner: DRIVER, reclaimPolicy: 'Retain' },
  released('class', 'other'),
  released('stamped', 'other', { labels: { [POOL_LABEL]: 'plain' } }),
  released('namespace', 'plain', { namespace: 'default' }),
  released('policy', 'plain', { policy: 'Delete' }),
  {
    kind: 'PersistentVolumeClaim',
    metadata: { name: `${FOREIGN}-by-hand`, namespace: 'legacy' },
    spec: claimTemplate('legacy').spec,
  },
  pendingRun(`${FOREIGN}-held`, 'prod'),
];

export async function populate(cluster: Cluster) {
  await cluster.apply([
    { kind: 'Namespace', metadata: { name: 'runs' } },
    ...WORK_CLASSES,
    ...POOLS.flatMap(Object.values),
    ...CONTROLS,
  ]);
  await cluster.apply(FOREIGN_OBJECTS);
}
