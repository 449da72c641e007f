import {
  EPOCH_ANNOTATION,
  LAST_USED_ANNOTATION,
  PENDING_CLEANUP_LABEL,
  POOL_LABEL,
  RESERVED_FOR_ANNOTATION,
  RETIRED_ANNOTATION,
} from '../../../lib/api/labels';
import type { Patch } from '../../kube/client';
import type { Claim } from '../model/claim';
import type { Pool } from '../model/pool';
import { isOfOldEpoch, type Retirement } from './retirement';
import { BOUND_BY_CONTROLLER_ANNOTATION, type Volume } from '../model/volume';

// Every write to a volume. Each one sets the pool's label and removes ARC's pending-cleanup, because ARC clears
// claimRef on any Released volume that has it.

export function poolLabelPatch(volume: Volume, pool: Pool): Patch {
  return change(volume, pool, {}, {});
}

export function makeAvailablePatch(volume: Volume, pool: Pool, now: number): Patch {
  // The volume gives the second of its release, and our clock orders the jobs that ended within it.
  const ended = new Date(Math.min(now, volume.since + 999)).toISOString();
  const annotations = {
    [LAST_USED_ANNOTATION]: ended,
    [BOUND_BY_CONTROLLER_ANNOTATION]: null,
    [RESERVED_FOR_ANNOTATION]: null,
    [RETIRED_ANNOTATION]: null,
  };
  return change(volume, pool, annotations, { claimRef: null });
}

/**
 * Sets claimRef.uid so that the PV controller binds at once, and bound-by-controller so that it unbinds the volume if
 * the claim gets another.
 */
export function reservePatch(volume: Volume, pool: Pool, { namespace, name, uid }: Claim): Patch {
  const annotations = { [BOUND_BY_CONTROLLER_ANNOTATION]: 'yes', [RESERVED_FOR_ANNOTATION]: uid };
  return change(volume, pool, annotations, { claimRef: claimRef(namespace, name, uid) });
}

/**
 * A driver deletes only a Released volume, so an idle one gets a claim that cannot exist. That claim is in one of the
 * pool's namespaces, or the isolation policy would refuse the write.
 */
export function retirePatch(volume: Volume, pool: Pool, reason: Retirement): Patch {
  const nobody = claimRef(pool.namespaces[0], 'warmfleet-retired', volume.uid);
  const spec = { persistentVolumeReclaimPolicy: 'Delete', ...(!volume.claim?.uid && { claimRef: nobody }) };
  return change(volume, pool, volume.retained ? { [RETIRED_ANNOTATION]: reason } : {}, spec);
}

function change(volume: Volume, pool: Pool, annotations: object, spec: object): Patch {
  const labels = { [POOL_LABEL]: pool.name, [PENDING_CLEANUP_LABEL]: null };
  const epoch = isOfOldEpoch(volume, pool) ? {} : { [EPOCH_ANNOTATION]: pool.epoch };
  return { metadata: { labels, annotations: { ...epoch, ...annotations } }, spec };
}

function claimRef(namespace: string | undefined, name: string, uid: string) {
  return { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name, uid };
}
