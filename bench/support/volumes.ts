import { EventEmitter, once } from 'node:events';
import { POOL_LABEL } from '../../lib/api/labels';
import type { Cluster } from '../../test/support/cluster';
import { startControlPlane } from '../../test/support/control-plane';
import { installController } from '../../test/support/controller';
import { addZones, claimTemplate, jobPod, poolObjects } from '../../test/support/pools';
import { ATTACHING_DRIVER, DRIVER, startProvisioner, ZONE } from '../../test/support/provisioner';

/** Runs `measure` on a control plane with three zones, the test driver, and the controller's rights. */
export async function onCluster(measure) {
  const cluster = await startControlPlane();
  await Promise.all([installController(cluster, { admissionPolicies: false }), addZones(cluster)]);
  const provisioner = await startProvisioner(cluster);
  try {
    return await measure(cluster, provisioner);
  } finally {
    provisioner.stop();
    await cluster.stop();
  }
}

/** Calls `task(0)` to `task(count - 1)`, so many at a time. */
export async function inParallel(
  count: number,
  workers: number,
  task: (index: number, worker: number) => Promise<unknown>,
) {
  let next = 0;
  const work = async (_, worker: number) => {
    while (next < count) await task(next++, worker);
  };
  await Promise.all(Array.from({ length: workers }, work));
}

/** A pool with the constructs' limits, or with `managed: false` only its namespace and an unlabelled class. */
export function addClass(cluster: Cluster, name: string, { managed = true, spec = {} } = {}) {
  const objects = poolObjects(name, { idleTimeout: '96h', maxAge: '720h', ...spec });
  const unlabelled = { ...objects.storageClass, metadata: { name } };
  return cluster.apply(managed ? Object.values(objects) : [objects.namespace, unlabelled]);
}

/** A stamped volume as a CSI driver would have made it. */
export const addVolume = (
  cluster: Cluster,
  pool: string,
  name: string,
  { claimRef = undefined, annotations = {}, driver = DRIVER } = {},
) =>
  cluster.create({
    kind: 'PersistentVolume',
    metadata: {
      name,
      labels: { [POOL_LABEL]: pool },
      annotations: { 'pv.kubernetes.io/provisioned-by': driver, ...annotations },
    },
    spec: {
      storageClassName: pool,
      accessModes: ['ReadWriteOnce'],
      capacity: { storage: '1Gi' },
      claimRef,
      csi: { driver, volumeHandle: name, fsType: 'ext4' },
      nodeAffinity: {
        required: { nodeSelectorTerms: [{ matchExpressions: [{ key: ZONE, operator: 'In', values: ['a'] }] }] },
      },
    },
  });

/** A detached volume whose claim is gone. One that never attaches would be held, in case its unseen pod was forced away. */
export const addReleased = (cluster: Cluster, pool: string, name: string) =>
  addVolume(cluster, pool, name, { claimRef: { namespace: pool, name, uid: name }, driver: ATTACHING_DRIVER });

/** A pod that goes past the scheduler, straight to a node and to this volume. */
export function podOn(pool: string, volumeName: string) {
  const { metadata, spec } = claimTemplate(pool);
  const volumes = [{ name: 'cache', ephemeral: { volumeClaimTemplate: { metadata, spec: { ...spec, volumeName } } } }];
  return jobPod(pool, { spec: { nodeName: 'node-a', volumes } });
}

/** Follows every volume's phase. */
export async function watchPhases(cluster: Cluster) {
  const changes = new EventEmitter().setMaxListeners(0);
  const phases = new Map<string, string>();
  const stop = await cluster.watch('PersistentVolume', ({ metadata: { name }, status: { phase } }) => {
    phases.set(name, phase);
    changes.emit(`${name} ${phase}`, performance.now());
  });
  const next = async (name: string, phase: string): Promise<number> => (await once(changes, `${name} ${phase}`))[0];
  const reached = async (name: string, phase: string) => phases.get(name) === phase || next(name, phase);

  /** Runs one job on an idle volume. Resolves to the milliseconds that it then took from Released to Available. */
  async function reuse(pool: string, volume: string) {
    await reached(volume, 'Available');
    const [, pod] = await Promise.all([next(volume, 'Bound'), cluster.create(podOn(pool, volume))]);
    const [released, available] = await Promise.all([
      next(volume, 'Released'),
      next(volume, 'Available'),
      cluster.delete('Pod', `${pool}/${pod.metadata.name}`, { gracePeriodSeconds: 0 }),
    ]);
    return available - released;
  }
  return { next, reached, reuse, stop };
}
