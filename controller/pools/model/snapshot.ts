import { CONTENTS_ANNOTATION, DISCARD_ANNOTATION, EPOCH_ANNOTATION, POOL_LABEL } from '../../../lib/api/labels';
import { parseQuantity } from '../../../lib/quantity';
import { type ApiObject, type Identity, identityOf, type Resource } from '../../kube/resource';
import { type Contents, parseContents } from './contents';

export interface RawSnapshot extends ApiObject {
  readonly spec?: {
    readonly volumeSnapshotClassName?: string;
    readonly source: { readonly persistentVolumeClaimName?: string };
  };
  readonly status?: {
    readonly creationTime?: string;
    readonly readyToUse?: boolean;
    readonly restoreSize?: string;
    readonly error?: { readonly message?: string };
  };
}

export const SNAPSHOT_GROUP = 'snapshot.storage.k8s.io';

export const SNAPSHOTS: Resource<RawSnapshot> = {
  apiVersion: `${SNAPSHOT_GROUP}/v1`,
  kind: 'VolumeSnapshot',
  plural: 'volumesnapshots',
};

const RESTORING_FINALIZER = 'provisioner.storage.kubernetes.io/volumesnapshot-as-source-protection';

const GIBIBYTE = 2 ** 30;

/** A VolumeSnapshot in the controller's namespace that has a pool's label. */
export interface Snapshot extends Identity {
  readonly pool: string;
  /** The epoch of the disk that it was taken of. */
  readonly epoch: string | undefined;
  readonly created: number;
  /** The snapshot controller has given it a status, which takes seconds however long the snapshot does. */
  readonly answered: boolean;
  readonly ready: boolean;
  /** The driver has taken it, and may still be uploading it. */
  readonly cut: boolean;
  /** The snapshotter's last error. It keeps trying, and clears this only when the snapshot is ready. */
  readonly error: string | undefined;
  /** The smallest disk that it can be restored to. */
  readonly bytes: number;
  readonly contents: Contents;
  readonly discarded: boolean;
  /** When its deletion began. */
  readonly deleted: number | undefined;
  /** The provisioner refuses a snapshot that is being deleted, unless it had begun to restore it. */
  readonly refusedSince: number | undefined;
  /** The uid of the pool with which the garbage collector deletes it. */
  readonly owner: string | undefined;
}

export function toSnapshot(raw: RawSnapshot): Snapshot | undefined {
  const { metadata = {}, status = {} } = raw;
  const pool = metadata.labels?.[POOL_LABEL];
  if (!pool) return undefined;
  const deleted = Date.parse(metadata.deletionTimestamp ?? '') || undefined;
  return {
    ...identityOf(raw),
    pool,
    epoch: metadata.annotations?.[EPOCH_ANNOTATION],
    created: Date.parse(metadata.creationTimestamp ?? ''),
    answered: Object.keys(status).length > 0,
    ready: status.readyToUse === true,
    cut: Boolean(status.creationTime),
    error: status.error?.message,
    bytes: parseQuantity(status.restoreSize ?? '') ?? 0,
    contents: parseContents(metadata.annotations?.[CONTENTS_ANNOTATION]),
    discarded: metadata.annotations?.[DISCARD_ANNOTATION] === 'true',
    deleted,
    refusedSince: metadata.finalizers?.includes(RESTORING_FINALIZER) ? undefined : deleted,
    owner: metadata.ownerReferences?.[0]?.uid,
  };
}

/** Cloud drivers round a size such as 100G up to a whole GiB, and the disk's snapshot then has that size. */
export function isLargerThan(snapshot: Snapshot, bytes: number): boolean {
  return snapshot.bytes > GIBIBYTE * Math.ceil(bytes / GIBIBYTE);
}
