// Which snapshots a pool may take and clone. This is the one place that checks the consent of another pool's owner.
import { POOL_LABEL } from '../../../lib/api/labels';
import { RESTORE_CLASS_SUFFIX } from '../../../lib/api/pool-defaults';
import { LONGHORN_DRIVER } from '../../../lib/drivers';
import { keyOf } from '../../kube/resource';
import type { Runtime } from '../../kube/runtime';
import { setAside } from '../clone/blame';
import type { PoolInformers } from '../informers';
import type { Pool, StorageClass } from '../model/pool';
import type { Snapshot } from '../model/snapshot';
import type { NotReady } from './ownership';
import type { PoolIndex } from './pool-index';

export interface CloneSource {
  readonly pool: Pool;
  /** The snapshots of that pool that this one can clone, newest first. */
  readonly snapshots: readonly Snapshot[];
}

interface SourceDeps {
  readonly runtime: Pick<Runtime, 'namespace'>;
  readonly informers: PoolInformers;
  readonly index: PoolIndex;
}

export function cloneSourceOf(deps: SourceDeps, pool: Pool): CloneSource | undefined {
  const source = deps.informers.pools.get(pool.cloneFrom ?? '');
  if (!source || consentProblem(pool, source) || namespaceProblem(pool, deps.runtime.namespace)) return undefined;
  return { pool: source, snapshots: usableSnapshots(deps, source, pool) };
}

/**
 * The snapshots of `source` that are of use to a pool, newest first. Each pool sets snapshots aside for itself, so the
 * pods of one that is less trusted cannot take a snapshot from another.
 */
export function usableSnapshots({ informers, index }: SourceDeps, source: Pool, pool = source): Snapshot[] {
  const aside = setAside(index.of(pool).failedStarts);
  const grows = informers.classes.get(pool.className)?.provisioner !== LONGHORN_DRIVER;
  return informers.snapshots
    .find('pool', source.name)
    .filter(({ ready, deleted, discarded, epoch }) => ready && !deleted && !discarded && epoch === source.epoch)
    .filter(({ name, bytes }) => !aside.includes(name) && (grows || (bytes || Infinity) >= pool.bytes))
    .sort(newestFirst);
}

/** While the snapshots cannot be listed, any may. */
export function snapshotExists(
  { runtime: { namespace }, informers: { snapshots } }: SourceDeps,
  name: string,
): boolean {
  return snapshots.state !== 'watching' || snapshots.get(keyOf({ namespace, name })) !== undefined;
}

export function newestFirst(a: Snapshot, b: Snapshot): number {
  return b.created - a.created || (a.name < b.name ? 1 : -1);
}

/** Whether a pool is set up to take snapshots, and is not being deleted. */
export function canSnapshot(informers: PoolInformers, pool: Pool, namespace: string): boolean {
  return pool.snapshots !== undefined && !pool.deleted && !snapshotProblem(informers, pool, namespace);
}

/** The class on which a new disk is made, blank or from a snapshot. */
export function classForHelper(
  { classes }: PoolInformers,
  pool: Pool,
  snapshot: Snapshot | undefined,
): StorageClass | undefined {
  const restoreClass = snapshot && classes.get(pool.className + RESTORE_CLASS_SUFFIX);
  return suitsHelpers(restoreClass, pool) ? restoreClass : classes.get(pool.workClassName);
}

function suitsHelpers(storageClass: StorageClass | undefined, { name }: Pool): boolean {
  return storageClass?.pool === name && storageClass.reclaimPolicy === 'Delete' && storageClass.waitsForConsumer;
}

/** What keeps a pool from taking or cloning snapshots, if it is set up to. Its disks are recycled all the same. */
export function snapshotProblem(informers: PoolInformers, pool: Pool, namespace: string): NotReady | undefined {
  if (pool.cloneFrom === undefined) return undefined;
  const { name, workClassName } = pool;
  if (!suitsHelpers(informers.classes.get(workClassName), pool)) {
    const message = `Clones need a StorageClass ${workClassName} with the label ${POOL_LABEL}=${name}, reclaim policy Delete and WaitForFirstConsumer. Create it, as the CachePool construct does.`;
    return { reason: 'WorkClassMissing', message };
  }
  if (informers.snapshots.state === 'absent') {
    const message =
      'The cluster has no VolumeSnapshot CRD, so no snapshot is taken and new disks are blank. Install the CSI snapshot CRDs and the snapshot controller.';
    return { reason: 'SnapshotCrdsMissing', message };
  }
  return namespaceProblem(pool, namespace) ?? consentProblem(pool, informers.pools.get(pool.cloneFrom));
}

function namespaceProblem({ namespaces }: Pool, namespace: string): NotReady | undefined {
  if (!namespaces.includes(namespace)) return undefined;
  const message = `The pool serves the controller's namespace ${namespace}, where any claim can restore any pool's snapshots. Run its jobs in another namespace.`;
  return { reason: 'NamespaceShared', message };
}

function consentProblem({ name, cloneFrom }: Pool, source: Pool | undefined): NotReady | undefined {
  if (!source?.snapshots || source.deleted) {
    const message = `cloneFrom names pool ${cloneFrom}, which does not exist or takes no snapshots, so new disks are blank.`;
    return { reason: 'CloneSourceMissing', message };
  }
  if (source.name === name || source.snapshots.allowedPools.includes(name)) return undefined;
  const message = `Pool ${cloneFrom} does not let this pool clone its snapshots, so new disks are blank. Its owner can add ${name} to its snapshots.allowedPools.`;
  return { reason: 'CloneNotAllowed', message };
}
