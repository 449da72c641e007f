import { type Cluster, keyOf } from './cluster';
import type { Provisioner } from './provisioner';
import { installCrds, SNAPSHOT_KINDS } from './upstream-crds';

const HOLDS_CLAIM = 'snapshot.storage.kubernetes.io/pvc-as-source-protection';
const HOLDS_SNAPSHOT = 'snapshot.storage.kubernetes.io/volumesnapshot-bound-protection';

/** A file on which prepare-cache crashes. */
export const DAMAGE = 'damage';

/** Stands in for the snapshot controller and a driver's snapshotter, and follows their rules. */
export async function startSnapshotter(cluster: Cluster, provisioner: Provisioner) {
  await installCrds(cluster, SNAPSHOT_KINDS);
  const { job, snapshots, files, setFinalizer } = provisioner;
  /** By a snapshot's pool label: 'down' answers nothing, and any other text is an error that it keeps retrying. */
  const faults = new Map<string, string>();
  /** The pools whose next snapshot gets DAMAGE. */
  const damages = new Set<string>();
  const faultOf = ({ metadata }) => faults.get(metadata.labels?.['warmfleet.dev/pool']);

  async function take(key: string) {
    const snapshot = await cluster.get('VolumeSnapshot', key);
    if (!snapshot || snapshot.metadata.deletionTimestamp) return true;
    const { namespace, name, uid } = snapshot.metadata;
    const claimKey = `${namespace}/${snapshot.spec.source.persistentVolumeClaimName}`;
    const claim = await cluster.get('PersistentVolumeClaim', claimKey);
    const volume = claim?.spec.volumeName && (await cluster.get('PersistentVolume', claim.spec.volumeName));
    const boundBothWays = claim?.status.phase === 'Bound' && volume?.spec.claimRef?.uid === claim.metadata.uid;
    if (!boundBothWays || claim.metadata.deletionTimestamp || faultOf(snapshot) === 'down') return false;

    await setFinalizer('PersistentVolumeClaim', claimKey, HOLDS_CLAIM, true);
    await setFinalizer('VolumeSnapshot', key, HOLDS_SNAPSHOT, true);
    const message = faultOf(snapshot);
    if (message)
      return cluster
        .patch('VolumeSnapshot', key, { status: { readyToUse: false, error: { message } } })
        .then(() => false);

    const { driver } = volume.spec.csi;
    const content = `snapcontent-${uid}`;
    const damage = damages.delete(snapshot.metadata.labels?.['warmfleet.dev/pool']) ? [DAMAGE] : [];
    if (!snapshots.has(content))
      snapshots.set(content, { driver, files: [...files.get(volume.metadata.name), ...damage] });
    const volumeSnapshotRef = { name, namespace, uid };
    const spec = {
      driver,
      deletionPolicy: 'Delete',
      source: { volumeHandle: volume.metadata.name },
      volumeSnapshotRef,
    };
    await cluster.apply([{ kind: 'VolumeSnapshotContent', metadata: { name: content }, spec }]);
    const restoreSize = volume.spec.capacity.storage;
    await cluster.patch('VolumeSnapshot', key, {
      status: { boundVolumeSnapshotContentName: content, restoreSize, readyToUse: true, error: null },
    });
    await setFinalizer('PersistentVolumeClaim', claimKey, HOLDS_CLAIM, false);
    return true;
  }

  /** Any Pending claim that names the snapshot delays this, even one that will never get a disk. */
  async function remove(snapshot) {
    const { namespace, name, uid } = snapshot.metadata;
    const claims = await cluster.list('PersistentVolumeClaim', namespace);
    const restoring = claims.some(({ spec, status }) => spec.dataSource?.name === name && status.phase === 'Pending');
    if (restoring || faultOf(snapshot) === 'down') return false;
    snapshots.delete(`snapcontent-${uid}`);
    await cluster.delete('VolumeSnapshotContent', `snapcontent-${uid}`);
    const claimKey = `${namespace}/${snapshot.spec.source.persistentVolumeClaimName}`;
    await setFinalizer('PersistentVolumeClaim', claimKey, HOLDS_CLAIM, false);
    await setFinalizer('VolumeSnapshot', `${namespace}/${name}`, HOLDS_SNAPSHOT, false);
    return true;
  }

  const taking = new Map<string, Promise<unknown>>();
  const stop = await cluster.watch('VolumeSnapshot', (snapshot, type) => {
    const { uid, deletionTimestamp } = snapshot.metadata;
    const key = keyOf({ ...snapshot, kind: 'VolumeSnapshot' });
    // A snapshot is removed only once its creation has been answered.
    if (deletionTimestamp || type === 'DELETED') {
      job(`remove ${uid}`, () => Promise.allSettled([taking.get(uid)]).then(() => remove(snapshot)));
    } else if (!snapshot.status?.readyToUse) job(`take ${uid}`, () => taking.set(uid, take(key)).get(uid));
  });
  return { faults, damages, stop };
}
