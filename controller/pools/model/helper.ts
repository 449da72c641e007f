// Helper claims live in the controller's namespace, beside the snapshots, on a pool's work class.
import { createHash } from 'node:crypto';
import {
  CLONED_FROM_ANNOTATION,
  EPOCH_ANNOTATION,
  FOR_CLAIM_ANNOTATION,
  POOL_LABEL,
  SOURCE_SNAPSHOT_ANNOTATION,
} from '../../../lib/api/labels';
import { helperClassesOf } from '../../../lib/api/pool-defaults';
import type { V1PersistentVolumeClaim } from '@kubernetes/client-node';
import type { Ref, Wire } from '../../kube/resource';
import { ownerReferenceTo, type Pool, STORAGE_CLASSES, type StorageClass } from './pool';
import { type Snapshot, SNAPSHOT_GROUP, SNAPSHOTS } from './snapshot';
import { type Clone, cloneIn, type VolumeTraits } from './volume';

/** The scheduler writes this on a claim that needs a new disk, and the provisioner makes the disk beside that node. */
export const SELECTED_NODE_ANNOTATION = 'volume.kubernetes.io/selected-node';

/** `snapshot` holds a parked disk. The others each have a new disk made: `clone` and `blank` for a waiting claim. */
const ROLES = ['snapshot', 'clone', 'blank', 'spare'] as const;

export interface Helper {
  readonly role: (typeof ROLES)[number];
  readonly pool: string;
  /** The key of the claim that it was made for. */
  readonly forClaim: string | undefined;
  readonly clone: Clone | undefined;
  /** The epoch of the snapshot that it restores. */
  readonly epoch: string | undefined;
  /** The uids of its owners. */
  readonly owners: readonly string[];
  /** The garbage collector deletes it with its snapshot. */
  readonly ownedBySnapshot: boolean;
}

/** The same purpose gives the same name, so a second leader, or a retry after a lost reply, makes no second disk. */
export function helperName(role: Helper['role'], pool: Pool, ...purpose: unknown[]): string {
  return `${role}-${pool.name}-${createHash('sha256')
    .update([pool.uid, ...purpose].join())
    .digest('hex')
    .slice(0, 16)}`;
}

export function roleIn(name: string): Helper['role'] | undefined {
  return ROLES.find((role) => name.startsWith(`${role}-`));
}

export function toHelper({ metadata = {}, spec = {} }: Wire<V1PersistentVolumeClaim>): Helper | undefined {
  const { name = '', labels = {}, annotations = {}, ownerReferences = [] } = metadata;
  const [role, pool] = [roleIn(name), labels[POOL_LABEL]];
  if (!role || !pool || !helperClassesOf('').some((suffix) => spec.storageClassName?.endsWith(suffix)))
    return undefined;
  return {
    role,
    pool,
    forClaim: annotations[FOR_CLAIM_ANNOTATION],
    clone: cloneIn(annotations),
    epoch: annotations[EPOCH_ANNOTATION],
    owners: ownerReferences.map(({ uid }) => uid),
    ownedBySnapshot: ownerReferences.some(({ kind }) => kind === SNAPSHOTS.kind),
  };
}

interface HelperOptions {
  readonly traits: VolumeTraits;
  /** For a new disk: the class that makes it, and the node beside which it is made. */
  readonly workClass?: StorageClass;
  readonly node?: string;
  readonly snapshot?: Snapshot;
  readonly forClaim?: string;
  /** An existing disk to hold, in place of a new one. */
  readonly volumeName?: string;
}

/**
 * The pool owns it, so it goes with the pool even if our RBAC goes first. One that makes a disk has the work class as
 * a second owner. Argo CD and Pulumi delete a pool in the foreground, and its dependents would go in mid-restore.
 */
export function ownersOfHelper(pool: Pool, workClass: StorageClass | undefined) {
  const { apiVersion, kind } = STORAGE_CLASSES;
  const second = workClass ? [{ apiVersion, kind, name: workClass.name, uid: workClass.uid }] : [];
  return [ownerReferenceTo(pool), ...second];
}

/** No driver restores into a smaller disk, so a clone has at least its snapshot's size. */
export function helperClaim(
  { name, namespace }: Ref,
  pool: Pool,
  options: HelperOptions,
): Wire<V1PersistentVolumeClaim> {
  const { traits, workClass, node, snapshot, forClaim, volumeName } = options;
  const annotations = {
    ...(node && { [SELECTED_NODE_ANNOTATION]: node }),
    ...(forClaim && { [FOR_CLAIM_ANNOTATION]: forClaim }),
    ...(snapshot && {
      [SOURCE_SNAPSHOT_ANNOTATION]: snapshot.name,
      [CLONED_FROM_ANNOTATION]: new Date(snapshot.created).toISOString().replace('.000', ''),
      [EPOCH_ANNOTATION]: snapshot.epoch ?? '',
    }),
  };
  return {
    metadata: {
      name,
      namespace,
      labels: { [POOL_LABEL]: pool.name },
      annotations,
      ownerReferences: ownersOfHelper(pool, workClass),
    },
    spec: {
      storageClassName: workClass?.name ?? pool.workClassName,
      accessModes: [...traits.accessModes],
      volumeMode: traits.block ? 'Block' : 'Filesystem',
      volumeAttributesClassName: traits.attributesClass,
      resources: { requests: { storage: String(Math.ceil(Math.max(traits.bytes, snapshot?.bytes ?? 0))) } },
      volumeName,
      dataSource: snapshot && { apiGroup: SNAPSHOT_GROUP, kind: SNAPSHOTS.kind, name: snapshot.name },
    },
  };
}
