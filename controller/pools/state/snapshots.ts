// Which snapshots a pool may take and clone. This is the one place that checks the consent of another pool's owner.
import { POOL_LABEL } from '../../../lib/api/labels';
import { keyOf } from '../../kube/resource';
import type { PoolInformers } from '../informers';
import type { Claim } from '../model/claim';
import type { Pool } from '../model/pool';
import type { Snapshot } from '../model/snapshot';
import type { NotReady } from './ownership';

export interface CloneSource {
  readonly pool: Pool;
  /** The ready snapshots of that pool's present epoch, newest first. */
  readonly snapshots: readonly Snapshot[];
}

/** @param namespace the controller's own */
export function cloneSourceOf(
  { pools, snapshots }: PoolInformers,
  pool: Pool,
  namespace: string,
): CloneSource | undefined {
  const source = pools.get(pool.cloneFrom ?? '');
  if (!source || consentProblem(pool, source) || namespaceProblem(pool, namespace)) return undefined;
  return { pool: source, snapshots: usableSnapshots(source, snapshots.find('pool', source.name)) };
}

export function usableSnapshots({ epoch }: Pool, snapshots: readonly Snapshot[]): Snapshot[] {
  return snapshots
    .filter((snapshot) => snapshot.ready && !snapshot.terminating && snapshot.epoch === epoch)
    .sort((a, b) => b.created - a.created || (a.name < b.name ? 1 : -1));
}

/** Whether a pool is set up to take snapshots, and is not being deleted. */
export function canSnapshot(informers: PoolInformers, pool: Pool, namespace: string): boolean {
  return pool.snapshots !== undefined && !pool.deleted && !snapshotProblem(informers, pool, namespace);
}

/** Whether the provisioner still has what it needs to make a helper claim's disk: its class, and its snapshot. */
export function canProvision(
  { classes, snapshots }: PoolInformers,
  { className, namespace, helper, volumeName }: Claim,
): boolean {
  if (!classes.get(className)) return false;
  if (volumeName || !helper?.clone || snapshots.state !== 'watching') return true;
  return snapshots.get(keyOf({ namespace, name: helper.clone.snapshot }))?.refused === false;
}

/** What keeps a pool from taking or cloning snapshots, if it is set up to. Its disks are recycled all the same. */
export function snapshotProblem(informers: PoolInformers, pool: Pool, namespace: string): NotReady | undefined {
  if (pool.cloneFrom === undefined) return undefined;
  const { name, workClassName } = pool;
  const work = informers.classes.get(workClassName);
  if (work?.pool !== name || work.reclaimPolicy !== 'Delete' || !work.waitsForConsumer) {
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
