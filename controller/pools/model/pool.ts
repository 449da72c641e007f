import type { V1StorageClass } from '@kubernetes/client-node';
import type { CachePoolSpec, CachePoolStatus } from '../../../lib/api/cache-pool';
import { CACHE_POOL } from '../../../lib/api/kinds';
import { POOL_LABEL, PURGE_ANNOTATION } from '../../../lib/api/labels';
import { POOL_DEFAULTS, WORK_CLASS_SUFFIX } from '../../../lib/api/pool-defaults';
import { parsePoolPurge, type PoolPurge } from '../../../lib/api/purges';
import { parseDuration } from '../../../lib/duration';
import { parseQuantity } from '../../../lib/quantity';
import { type ApiObject, type Identity, identityOf, type Resource, type Wire } from '../../kube/resource';
import type { NodeSelectorTerms } from './node';

export interface RawPool extends ApiObject {
  readonly spec?: CachePoolSpec;
  readonly status?: CachePoolStatus;
}

export const POOLS: Resource<RawPool> = CACHE_POOL;

export const STORAGE_CLASSES: Resource<Wire<V1StorageClass>> = {
  apiVersion: 'storage.k8s.io/v1',
  kind: 'StorageClass',
  plural: 'storageclasses',
};

/** Times are in milliseconds, and a limit that is not set is infinite. */
export interface Pool extends Identity {
  readonly generation: number;
  readonly created: number;
  readonly deleted: number | undefined;
  readonly finalizers: readonly string[];
  readonly className: string;
  readonly workClassName: string;
  readonly namespaces: readonly string[];
  readonly bytes: number;
  readonly warmestFirst: boolean;
  readonly detachWait: number;
  readonly scheduleTimeout: number;
  readonly maxIdle: number;
  readonly idleTimeout: number;
  readonly maxAge: number;
  readonly epoch: string;
  /** Disks made up to this time are of an earlier epoch. It is infinite until the status has noted the change. */
  readonly epochChanged: number | undefined;
  readonly purge: PoolPurge | undefined;
  readonly afterJob: NonNullable<CachePoolSpec['afterJob']>;
  readonly snapshots:
    | {
        readonly className: string;
        readonly every: number;
        readonly keep: number;
        readonly allowedPools: readonly string[];
      }
    | undefined;
  /** The pool whose snapshots it clones, which may be itself. Only a pool that has nothing to do with snapshots has none. */
  readonly cloneFrom: string | undefined;
  readonly spares: number;
  readonly cloneTimeout: number;
  readonly deletesDisks: boolean;
  readonly status: CachePoolStatus;
}

export function toPool(raw: RawPool): Pool | undefined {
  const { metadata = {}, spec, status = {} } = raw;
  if (!spec) return undefined;
  const { generation = 1, creationTimestamp = '', deletionTimestamp = '', finalizers = [] } = metadata;
  const { epoch = '', snapshots } = spec;
  // A pool that was edited before we first saw it may have had any epoch.
  const changed = status.epoch === undefined ? generation > 1 && epoch !== '' : status.epoch !== epoch;
  return {
    ...identityOf(raw),
    generation,
    created: Date.parse(creationTimestamp),
    deleted: Date.parse(deletionTimestamp) || undefined,
    finalizers,
    className: spec.storageClassName,
    workClassName: spec.storageClassName + WORK_CLASS_SUFFIX,
    namespaces: spec.namespaces,
    bytes: parseQuantity(spec.size ?? '') ?? 0,
    warmestFirst: spec.placement === 'WarmestFirst',
    detachWait: parseDuration(spec.detachWait ?? POOL_DEFAULTS.detachWait) ?? 0,
    scheduleTimeout: parseDuration(spec.scheduleTimeout ?? POOL_DEFAULTS.scheduleTimeout) ?? 0,
    maxIdle: spec.maxIdle ?? Infinity,
    idleTimeout: parseDuration(spec.idleTimeout ?? '') ?? Infinity,
    maxAge: parseDuration(spec.maxAge ?? '') ?? Infinity,
    epoch,
    epochChanged: changed ? Infinity : Date.parse(status.epochChanged ?? '') || undefined,
    purge: parsePoolPurge(metadata.annotations?.[PURGE_ANNOTATION]),
    afterJob: spec.afterJob ?? 'Reuse',
    snapshots: snapshots && {
      className: snapshots.className,
      every: parseDuration(snapshots.every ?? POOL_DEFAULTS.snapshotEvery) ?? 0,
      keep: snapshots.keep ?? POOL_DEFAULTS.snapshotsKept,
      allowedPools: snapshots.allowedPools ?? [],
    },
    cloneFrom: spec.cloneFrom ?? (snapshots && metadata.name),
    spares: spec.spares ?? 0,
    cloneTimeout: parseDuration(spec.cloneTimeout ?? POOL_DEFAULTS.cloneTimeout) ?? 0,
    deletesDisks: spec.whenDeleted === 'Delete',
    status,
  };
}

export interface StorageClass extends Identity {
  /** The pool that its label names. */
  readonly pool: string | undefined;
  readonly provisioner: string;
  readonly parameters: Readonly<Record<string, string>>;
  readonly reclaimPolicy: string | undefined;
  readonly waitsForConsumer: boolean;
  /** Where it allows disks. */
  readonly topology: NodeSelectorTerms | undefined;
}

export function toStorageClass(raw: Wire<V1StorageClass>): StorageClass {
  return {
    ...identityOf(raw),
    pool: raw.metadata?.labels?.[POOL_LABEL],
    provisioner: raw.provisioner,
    parameters: raw.parameters ?? {},
    reclaimPolicy: raw.reclaimPolicy,
    waitsForConsumer: raw.volumeBindingMode === 'WaitForFirstConsumer',
    topology: raw.allowedTopologies?.map(({ matchLabelExpressions = [] }) => ({
      matchExpressions: matchLabelExpressions.map((expression) => ({ ...expression, operator: 'In' })),
    })),
  };
}

export function leaseOf(pool: string): string {
  return `pool-${pool}`;
}

/** Whether the pool is being deleted together with its disks. */
export function isDraining(pool: Pool): boolean {
  return pool.deleted !== undefined && pool.deletesDisks;
}

export function ownerReferenceTo({ name, uid }: Pool) {
  return { apiVersion: CACHE_POOL.apiVersion, kind: CACHE_POOL.kind, name, uid };
}

/** Whether a job's result decides what happens to its disk. */
export function needsResults({ afterJob, snapshots }: Pool): boolean {
  return afterJob === 'ReuseIfPassed' || snapshots !== undefined;
}
