import { EPOCH, LAST_USED, POOL, RESERVED_FOR, RETIRED } from '../../lib/api/volume-names';
import type { Patch } from '../kube/client';
import type { Claim } from './claim';
import type { Pool } from './pool';
import { isOfOldEpoch, type Retirement } from './retirement';
import { BOUND_BY_CONTROLLER, PENDING_CLEANUP, type Volume } from './volume';

// Every write to a volume. Each one stamps it, and each one that changes its claim or policy drops ARC's label in the
// same write, because ARC unbinds any Released volume that has the label.

/** A volume's own times have whole seconds, too coarse to order jobs that have just ended. */
const JUST_NOW = 2000;

export function stamping(volume: Volume, pool: Pool): Patch {
  return { metadata: { labels: { [POOL]: pool.name }, annotations: epochOf(volume, pool) } };
}

export function offering(volume: Volume, pool: Pool, now: number): Patch {
  const ended = new Date(now - volume.since < JUST_NOW ? now : volume.since).toISOString();
  const annotations = { [LAST_USED]: ended, [BOUND_BY_CONTROLLER]: null, [RESERVED_FOR]: null, [RETIRED]: null };
  return change(volume, pool, annotations, { claimRef: null });
}

/** With the claim's uid the binder acts at once, and with its own mark it undoes a reservation that loses a race. */
export function reserving(volume: Volume, pool: Pool, { namespace, name, uid }: Claim): Patch {
  const annotations = { [BOUND_BY_CONTROLLER]: 'yes', [RESERVED_FOR]: uid };
  return change(volume, pool, annotations, { claimRef: claimRef(namespace, name, uid) });
}

/**
 * A driver deletes only a Released volume, so an idle one gets a claim that cannot exist. That claim is in one of the
 * pool's namespaces, or the isolation policy would refuse the write.
 */
export function retiring(volume: Volume, pool: Pool, reason: Retirement): Patch {
  const nobody = claimRef(pool.namespaces[0], 'warmfleet-retired', volume.uid);
  const spec = { persistentVolumeReclaimPolicy: 'Delete', ...(!volume.claim?.uid && { claimRef: nobody }) };
  return change(volume, pool, volume.retained ? { [RETIRED]: reason } : {}, spec);
}

function change(volume: Volume, pool: Pool, annotations: object, spec: object): Patch {
  const labels = { [POOL]: pool.name, [PENDING_CLEANUP]: null };
  return { metadata: { labels, annotations: { ...epochOf(volume, pool), ...annotations } }, spec };
}

function epochOf(volume: Volume, pool: Pool) {
  return isOfOldEpoch(volume, pool) ? {} : { [EPOCH]: pool.epoch };
}

function claimRef(namespace: string | undefined, name: string, uid: string) {
  return { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name, uid };
}
