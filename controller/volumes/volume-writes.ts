import {
  EPOCH_ANNOTATION,
  LAST_USED_ANNOTATION,
  POOL_LABEL,
  RESERVED_FOR_ANNOTATION,
  RETIRED_ANNOTATION,
} from '../../lib/api/labels';
import type { Patch } from '../kube/client';
import type { Claim } from './claim';
import type { Pool } from './pool';
import { isOfOldEpoch, type Retirement } from './retirement';
import { BOUND_BY_CONTROLLER, PENDING_CLEANUP, type Volume } from './volume';

// Every write to a volume. Each one stamps it and drops ARC's label, because ARC unbinds any Released volume with it.

export function stamping(volume: Volume, pool: Pool): Patch {
  return change(volume, pool, {}, {});
}

export function offering(volume: Volume, pool: Pool, now: number): Patch {
  // The volume gives the second of its release, and our clock orders the jobs that ended within it.
  const ended = new Date(Math.min(now, volume.since + 999)).toISOString();
  const annotations = {
    [LAST_USED_ANNOTATION]: ended,
    [BOUND_BY_CONTROLLER]: null,
    [RESERVED_FOR_ANNOTATION]: null,
    [RETIRED_ANNOTATION]: null,
  };
  return change(volume, pool, annotations, { claimRef: null });
}

/** With the claim's uid the binder acts at once, and with its own mark it undoes a reservation that loses a race. */
export function reserving(volume: Volume, pool: Pool, { namespace, name, uid }: Claim): Patch {
  const annotations = { [BOUND_BY_CONTROLLER]: 'yes', [RESERVED_FOR_ANNOTATION]: uid };
  return change(volume, pool, annotations, { claimRef: claimRef(namespace, name, uid) });
}

/**
 * A driver deletes only a Released volume, so an idle one gets a claim that cannot exist. That claim is in one of the
 * pool's namespaces, or the isolation policy would refuse the write.
 */
export function retiring(volume: Volume, pool: Pool, reason: Retirement): Patch {
  const nobody = claimRef(pool.namespaces[0], 'warmfleet-retired', volume.uid);
  const spec = { persistentVolumeReclaimPolicy: 'Delete', ...(!volume.claim?.uid && { claimRef: nobody }) };
  return change(volume, pool, volume.retained ? { [RETIRED_ANNOTATION]: reason } : {}, spec);
}

function change(volume: Volume, pool: Pool, annotations: object, spec: object): Patch {
  const labels = { [POOL_LABEL]: pool.name, [PENDING_CLEANUP]: null };
  const epoch = isOfOldEpoch(volume, pool) ? {} : { [EPOCH_ANNOTATION]: pool.epoch };
  return { metadata: { labels, annotations: { ...epoch, ...annotations } }, spec };
}

function claimRef(namespace: string | undefined, name: string, uid: string) {
  return { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name, uid };
}
