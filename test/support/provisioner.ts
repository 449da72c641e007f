import { setTimeout as sleep } from 'node:timers/promises';
import { parseQuantity } from '../../lib/quantity';
import { type Cluster, keyOf } from './cluster';
import { eventually } from './eventually';

/** A driver whose disks need no attaching, and one for which Kubernetes makes VolumeAttachments. */
export const DRIVER = 'disks.warmfleet.test';
export const ATTACHING_DRIVER = 'attached-disks.warmfleet.test';

export const ZONE = 'topology.kubernetes.io/zone';
export const HOSTNAME = 'kubernetes.io/hostname';

const PROVISIONED_BY = 'pv.kubernetes.io/provisioned-by';
const SELECTED_NODE = 'volume.kubernetes.io/selected-node';
const RESTORING = 'provisioner.storage.kubernetes.io/volumesnapshot-as-source-protection';
const ATTACHER = 'external-attacher/warmfleet-test';

const isOurs = (driver: string) => driver === DRIVER || driver === ATTACHING_DRIVER;

/**
 * Stands in for a CSI driver with its provisioner and attacher, and follows their rules. A disk is confined to the
 * zone of the node that the scheduler chose, or to whichever node label the class's parameter `topology` names.
 * A disk has its volume's name.
 */
export async function startProvisioner(cluster: Cluster, { detachAfter = (): number => 0 } = {}) {
  await cluster.apply([
    { kind: 'CSIDriver', metadata: { name: DRIVER }, spec: { attachRequired: false } },
    { kind: 'CSIDriver', metadata: { name: ATTACHING_DRIVER }, spec: { attachRequired: true } },
  ]);
  const disks = new Set<string>();
  const made: { name: string; className: string }[] = [];
  const deleted: string[] = [];
  /** Volumes whose attachment does not go while they are in this set, as on a dead node. */
  const stuck = new Set<string>();
  /** Volumes that cannot be attached, as when their disk was deleted in the cloud's console. */
  const dead = new Set<string>();
  /** What jobs have left on each disk. */
  const files = new Map<string, string[]>();
  /** The snapshots that exist now, by the name of their VolumeSnapshotContent. */
  const snapshots = new Map<string, { driver: string; files: string[] }>();
  /** By StorageClass: awaited while a disk is being made. If it resolves to false, that try fails. */
  const making = new Map<string, (claim) => unknown>();
  const busy = new Set<string>();
  let stopped = false;

  /** Retries until it works, so it outlasts the API server. */
  function job(key: string, work: () => Promise<unknown>) {
    if (busy.has(key)) return;
    busy.add(key);
    void eventually(() => stopped || work(), { within: Infinity, every: 100 }).then(() => busy.delete(key));
  }

  async function setFinalizer(kind: string, key: string, finalizer: string, present: boolean) {
    const { finalizers = [], resourceVersion } = (await cluster.get(kind, key))?.metadata ?? {};
    if (!resourceVersion || finalizers.includes(finalizer) === present) return;
    const wanted = present ? [...finalizers, finalizer] : finalizers.filter((each) => each !== finalizer);
    await cluster.patch(kind, key, { metadata: { resourceVersion, finalizers: wanted } });
  }

  /** How many restores hold each snapshot. */
  const restores = new Map<string, number>();

  /** The files of a claim's snapshot, which is looked up in the claim's own namespace. There is no blank fallback. */
  async function restore({ metadata, spec }, driver: string, make: () => unknown) {
    const key = `${metadata.namespace}/${spec.dataSourceRef.name}`;
    const snapshot = await cluster.get('VolumeSnapshot', key);
    const content = snapshots.get(snapshot?.status?.boundVolumeSnapshotContentName);
    if (!snapshot?.status?.readyToUse || content?.driver !== driver) return false;
    if (parseQuantity(snapshot.status.restoreSize) > parseQuantity(spec.resources.requests.storage)) return false;
    if (snapshot.metadata.deletionTimestamp && !snapshot.metadata.finalizers.includes(RESTORING)) return false;
    restores.set(key, (restores.get(key) ?? 0) + 1);
    try {
      await setFinalizer('VolumeSnapshot', key, RESTORING, true);
      return (await make()) !== false && [...content.files];
    } finally {
      restores.set(key, restores.get(key) - 1);
      job(
        `restored ${metadata.uid}`,
        async () => restores.get(key) > 0 || setFinalizer('VolumeSnapshot', key, RESTORING, false),
      );
    }
  }

  async function provision(claim) {
    const { name: claimName, namespace, uid, resourceVersion, annotations } = claim.metadata;
    const name = `pvc-${uid}`;
    const className = claim.spec.storageClassName;
    const [storageClass, node] = await Promise.all([
      cluster.get('StorageClass', className),
      cluster.get('Node', annotations[SELECTED_NODE]),
    ]);
    const claimKey = keyOf({ ...claim, kind: 'PersistentVolumeClaim' });
    if (!storageClass) return (await cluster.get('PersistentVolumeClaim', claimKey))?.metadata.uid !== uid;
    if (!isOurs(storageClass.provisioner) || deleted.includes(name)) return true;
    if (!node) {
      const unselect = { metadata: { annotations: { [SELECTED_NODE]: null } } };
      return cluster.patch('PersistentVolumeClaim', claimKey, unselect).catch(({ code }) => code === 404);
    }
    if (!disks.has(name)) {
      const make = () => making.get(className)?.(claim);
      const content = claim.spec.dataSourceRef
        ? await restore(claim, storageClass.provisioner, make)
        : (await make()) !== false && [];
      // A try that has begun is finished even if its claim goes, and one that failed is then not made again.
      if (!content) return (await cluster.get('PersistentVolumeClaim', claimKey))?.metadata.uid !== uid;
      files.set(name, content);
      made.push({ name, className });
    }
    disks.add(name);
    const key = storageClass.parameters?.topology ?? ZONE;
    const matchExpressions = [{ key, operator: 'In', values: [node.metadata.labels[key]] }];
    const volume = {
      kind: 'PersistentVolume',
      metadata: { name, annotations: { [PROVISIONED_BY]: storageClass.provisioner } },
      spec: {
        storageClassName: className,
        persistentVolumeReclaimPolicy: storageClass.reclaimPolicy,
        accessModes: claim.spec.accessModes,
        volumeMode: claim.spec.volumeMode,
        capacity: claim.spec.resources.requests,
        claimRef: { apiVersion: 'v1', kind: 'PersistentVolumeClaim', name: claimName, namespace, uid, resourceVersion },
        csi: { driver: storageClass.provisioner, volumeHandle: name },
        nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions }] } },
      },
    };
    // As in the real one, the disk comes first, and its volume is retried until it exists.
    const create = () => cluster.create(volume).catch((error) => error.code === 409);
    return eventually(() => stopped || create(), { within: Infinity });
  }

  /** Like the real one, it acts on the state that it saw, and never looks at `claimRef`. */
  async function destroy(name: string) {
    const attachments = await cluster.list('VolumeAttachment');
    if (attachments.some(({ spec }) => spec.source.persistentVolumeName === name)) return false;
    if (disks.delete(name)) deleted.push(name);
    await cluster.delete('PersistentVolume', name);
    return true;
  }

  async function attachOrDetach(name: string) {
    const attachment = await cluster.get('VolumeAttachment', name);
    if (!attachment) return true;
    const { deletionTimestamp, finalizers, resourceVersion } = attachment.metadata;
    const patch = (change) => cluster.patch('VolumeAttachment', name, change);
    if (deletionTimestamp) {
      await sleep(detachAfter());
      if (stuck.has(attachment.spec.source.persistentVolumeName)) return false;
      await patch({ metadata: { resourceVersion, finalizers: null } });
      return true;
    }
    if (!finalizers) await patch({ metadata: { resourceVersion, finalizers: [ATTACHER] } });
    const attachError = { message: 'rpc error: code = NotFound' };
    const isDead = dead.has(attachment.spec.source.persistentVolumeName);
    await patch({ status: isDead ? { attached: false, attachError } : { attached: true } });
    return true;
  }

  const watches = await Promise.all([
    cluster.watch('PersistentVolumeClaim', (claim, type) => {
      const { annotations, uid, deletionTimestamp } = claim.metadata;
      if (type === 'DELETED' || deletionTimestamp || claim.spec.volumeName || disks.has(`pvc-${uid}`)) return;
      if (annotations?.[SELECTED_NODE] && (claim.spec.dataSourceRef?.kind ?? 'VolumeSnapshot') === 'VolumeSnapshot') {
        // Any other source is for a populator to fill.
        job(uid, () => provision(claim));
      }
    }),
    cluster.watch('PersistentVolume', ({ metadata, spec, status }, type) => {
      if (type === 'DELETED' || metadata.deletionTimestamp || !isOurs(metadata.annotations?.[PROVISIONED_BY])) return;
      if (status.phase !== 'Released' || spec.persistentVolumeReclaimPolicy !== 'Delete') return;
      job(metadata.name, () => destroy(metadata.name));
    }),
    cluster.watch('VolumeAttachment', ({ metadata, spec, status }, type) => {
      if (
        type === 'DELETED' ||
        !isOurs(spec.attacher) ||
        ((status?.attached || status?.attachError) && !metadata.deletionTimestamp)
      )
        return;
      job(`${metadata.uid} ${metadata.deletionTimestamp}`, () => attachOrDetach(metadata.name));
    }),
  ]);

  return {
    /** The disks that exist now. */
    disks,
    /** Every disk that was deleted, in order. */
    deleted,
    stuck,
    dead,
    files,
    snapshots,
    making,
    job,
    setFinalizer,
    /** Every disk that was made for a class, in order. */
    made: (className: string) => made.filter((disk) => disk.className === className).map(({ name }) => name),
    /** Disks that have no volume. One that is just being made counts too, so ask with `eventually`. */
    async orphans() {
      const before = [...disks];
      const volumes = new Set((await cluster.list('PersistentVolume')).map(({ metadata }) => metadata.name));
      return before.filter((name) => disks.has(name) && !volumes.has(name));
    },
    stop() {
      stopped = true;
      for (const stop of watches) stop();
    },
  };
}

export type Provisioner = Awaited<ReturnType<typeof startProvisioner>>;
