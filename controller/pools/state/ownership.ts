import { POOL_LABEL } from '../../../lib/api/labels';
import type { PoolInformers } from '../informers';
import { isDraining, type Pool, type StorageClass } from '../model/pool';
import type { Volume } from '../model/volume';

/** Why a pool is not Ready. */
export interface NotReady {
  readonly reason: string;
  readonly message: string;
}

/** A pool that may act on the volumes of its class. */
export interface ClassOwner {
  readonly pool: Pool;
  /** The class names the pool. Otherwise it was deleted along with the pool, and only labels show what is ours. */
  readonly confirmed: boolean;
}

/** `rivals` are all pools that name this class. The one that its label names is not held up by the others. */
export function classProblem(
  { name, className }: Pool,
  storageClass: StorageClass | undefined,
  rivals: readonly Pool[],
): NotReady | undefined {
  const rival = rivals.find((other) => other.name !== name);
  if (!storageClass) {
    return { reason: 'ClassMissing', message: `StorageClass ${className} does not exist. Create it.` };
  }
  if (storageClass.pool !== name && rival) {
    const message = `StorageClass ${className} is also named by pool ${rival.name}, and its label ${POOL_LABEL} does not name this one. Give each pool its own class.`;
    return { reason: 'ClassShared', message };
  }
  if (storageClass.pool !== name) {
    const message = `StorageClass ${className} is not handed to this pool. Give it the label ${POOL_LABEL}=${name}.`;
    return { reason: 'ClassNotLabelled', message };
  }
  if (storageClass.reclaimPolicy !== 'Retain') {
    const message = `StorageClass ${className} has reclaim policy ${storageClass.reclaimPolicy}, so each disk goes with its job. Create it again with Retain.`;
    return { reason: 'ClassNotRetain', message };
  }
  return undefined;
}

/** The pool of a StorageClass, or of the class whose work class it is. */
export function ownerOf(
  { pools, classes }: Pick<PoolInformers, 'pools' | 'classes'>,
  className: string,
): ClassOwner | undefined {
  const storageClass = classes.get(className);
  const candidates = pools.find('class', className);
  const pool = candidates.find(({ name }) => name === storageClass?.pool);
  if (pool && (storageClass?.reclaimPolicy === 'Retain' || isDraining(pool))) return { pool, confirmed: true };
  const draining = storageClass ? undefined : candidates.find(isDraining);
  if (draining) return { pool: draining, confirmed: false };
  const [base] = candidates.length === 0 ? pools.find('workClass', className) : [];
  const owner = base && ownerOf({ pools, classes }, base.className);
  return !storageClass || storageClass.pool === owner?.pool.name ? owner : undefined;
}

/** Why a volume of a pool's class is not the pool's to touch, if it is not. */
export function whyNotOurs(volume: Volume, { pool, confirmed }: ClassOwner): string | undefined {
  const { claim } = volume;
  const labelled = volume.poolLabel === pool.name;
  if (volume.terminating) return 'its PersistentVolume is being deleted';
  if (!volume.retained && !(labelled && volume.retired)) return 'its reclaim policy is not Retain';
  if (volume.retained && volume.phase === 'Failed') return 'Kubernetes reports it as Failed';
  if (labelled) return undefined;
  const served = claim !== undefined && pool.status.servedNamespaces?.includes(claim.namespace);
  if (claim && !served && !pool.namespaces.includes(claim.namespace)) {
    return `it was last claimed from namespace ${claim.namespace}, which the pool does not name`;
  }
  // The status lists namespaces only if the class was the pool's.
  if (!confirmed && !served) return 'its StorageClass was deleted before the volume was labelled';
  if (!claim?.uid && !volume.claimExisted) return "nothing shows that a job in the pool's namespaces ever used it";
  return undefined;
}
