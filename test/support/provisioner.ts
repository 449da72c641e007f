import { setTimeout as sleep } from 'node:timers/promises';
import { type Cluster, keyOf } from './cluster';
import { eventually } from './eventually';

/** A driver whose disks need no attaching, and one for which Kubernetes makes VolumeAttachments. */
export const DRIVER = 'disks.warmfleet.test';
export const ATTACHING_DRIVER = 'attached-disks.warmfleet.test';

export const ZONE = 'topology.kubernetes.io/zone';
export const HOSTNAME = 'kubernetes.io/hostname';

const PROVISIONED_BY = 'pv.kubernetes.io/provisioned-by';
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
  const busy = new Set<string>();
  let stopped = false;

  /** Retries until it works, so it outlasts the API server. */
  function job(key: string, work: () => Promise<boolean | void>) {
    if (busy.has(key)) return;
    busy.add(key);
    void eventually(() => stopped || work(), { within: Infinity, every: 100 }).then(() => busy.delete(key));
  }

  async function provision(claim) {
    const { name: claimName, namespace, uid, resourceVersion, annotations } = claim.metadata;
    const name = `pvc-${uid}`;
    const className = claim.spec.storageClassName;
    const [storageClass, node] = await Promise.all([
      cluster.get('StorageClass', className),
      cluster.get('Node', annotations['volume.kubernetes.io/selected-node']),
    ]);
    if (!storageClass || !node || !isOurs(storageClass.provisioner) || deleted.includes(name)) return;
    if (!disks.has(name)) made.push({ name, className });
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
    await eventually(() => stopped || create(), { within: Infinity });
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
    await patch({ status: { attached: true } });
    return true;
  }

  const watches = await Promise.all([
    cluster.watch('PersistentVolumeClaim', (claim, type) => {
      const { annotations, uid, deletionTimestamp } = claim.metadata;
      if (type === 'DELETED' || deletionTimestamp || claim.spec.volumeName || disks.has(`pvc-${uid}`)) return;
      if (annotations?.['volume.kubernetes.io/selected-node']) job(keyOf(claim) + uid, () => provision(claim));
    }),
    cluster.watch('PersistentVolume', ({ metadata, spec, status }, type) => {
      if (type === 'DELETED' || metadata.deletionTimestamp || !isOurs(metadata.annotations?.[PROVISIONED_BY])) return;
      if (status.phase !== 'Released' || spec.persistentVolumeReclaimPolicy !== 'Delete') return;
      job(metadata.name, () => destroy(metadata.name));
    }),
    cluster.watch('VolumeAttachment', ({ metadata, spec, status }, type) => {
      if (type === 'DELETED' || !isOurs(spec.attacher) || (status?.attached && !metadata.deletionTimestamp)) return;
      job(`${metadata.uid} ${metadata.deletionTimestamp}`, () => attachOrDetach(metadata.name));
    }),
  ]);

  return {
    /** The disks that exist now. */
    disks,
    /** Every disk that was deleted, in order. */
    deleted,
    stuck,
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
