import { EPOCH_ANNOTATION, POOL_LABEL } from '../../../lib/api/labels';
import { parseQuantity } from '../../../lib/quantity';
import { type ApiObject, type Identity, identityOf, type Resource } from '../../kube/resource';

export interface RawSnapshot extends ApiObject {
  readonly spec?: {
    readonly volumeSnapshotClassName?: string;
    readonly source: { readonly persistentVolumeClaimName?: string };
  };
  readonly status?: {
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
  readonly ready: boolean;
  /** The snapshotter's last error. It keeps trying. */
  readonly error: string | undefined;
  /** The smallest disk that it can be restored to. */
  readonly bytes: number;
  readonly terminating: boolean;
  /** The provisioner refuses a snapshot that is being deleted, unless it had begun to restore it. */
  readonly refused: boolean;
  /** The uid of the pool with which the garbage collector deletes it. */
  readonly owner: string | undefined;
}

export function toSnapshot(raw: RawSnapshot): Snapshot | undefined {
  const { metadata = {}, status = {} } = raw;
  const pool = metadata.labels?.[POOL_LABEL];
  if (!pool) return undefined;
  return {
    ...identityOf(raw),
    pool,
    epoch: metadata.annotations?.[EPOCH_ANNOTATION],
    created: Date.parse(metadata.creationTimestamp ?? ''),
    ready: status.readyToUse === true,
    error: status.error?.message,
    bytes: parseQuantity(status.restoreSize ?? '') ?? 0,
    terminating: Boolean(metadata.deletionTimestamp),
    refused: Boolean(metadata.deletionTimestamp) && !metadata.finalizers?.includes(RESTORING_FINALIZER),
    owner: metadata.ownerReferences?.[0]?.uid,
  };
}

/** Cloud drivers round a size such as 100G up to a whole GiB, and the disk's snapshot then has that size. */
export function restoresTo(snapshot: Snapshot, bytes: number): boolean {
  return snapshot.bytes <= GIBIBYTE * Math.ceil(bytes / GIBIBYTE);
}
