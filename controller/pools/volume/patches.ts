// Every write to a volume. Each one sets the pool's label and removes ARC's pending-cleanup, because ARC clears
// claimRef on any Released volume that has it.
import {
  CLONED_FROM_ANNOTATION,
  CONTENTS_ANNOTATION,
  CUT_SHORT_ANNOTATION,
  DISCARD_ANNOTATION,
  DISK_ANNOTATION,
  EPOCH_ANNOTATION,
  FAILED_STARTS_ANNOTATION,
  JOB_COUNT_ANNOTATION,
  LAST_FLEET_ANNOTATION,
  LAST_NODE_ANNOTATION,
  LAST_USED_ANNOTATION,
  OFFERED_AGAIN_ANNOTATION,
  PENDING_CLEANUP_LABEL,
  POOL_LABEL,
  RESERVED_FOR_ANNOTATION,
  RESULT_ANNOTATION,
  RETIRED_ANNOTATION,
  SNAPSHOT_ANNOTATION,
  SOURCE_SNAPSHOT_ANNOTATION,
  UNUSED_ANNOTATION,
} from '../../../lib/api/labels';
import { jobAnnotationOf, type JobRecord } from '../../../lib/api/job-record';
import { formatReport } from '../../../lib/api/job-report';
import type { Patch } from '../../kube/client';
import { type Ref, TIMESTAMP_STEP } from '../../kube/resource';
import type { Claim } from '../model/claim';
import { type Contents, formatContents } from '../model/contents';
import type { Helper } from '../model/helper';
import type { Pool } from '../model/pool';
import { BOUND_BY_CONTROLLER_ANNOTATION, type JobResult, SPARE_CLAIM, type Volume } from '../model/volume';
import type { Job } from '../state/job-tracker';
import { isOfOldEpoch, purgeAfter, type Retirement } from './retirement';

const timeOf = (milliseconds: number) => new Date(milliseconds).toISOString();

export function poolLabelPatch(volume: Volume, pool: Pool): Patch {
  return change(volume, pool, stillUnused(volume), {});
}

/** Until it has our label, the lack of that shows that a disk is new. */
function stillUnused({ firstClaim, claim }: Volume) {
  return firstClaim ? { [UNUSED_ANNOTATION]: claim?.uid } : {};
}

export function resultPatch(volume: Volume, pool: Pool, result: JobResult, now: number): Patch {
  const failures = [...volume.failedStarts.slice(-1), now].map(timeOf).join();
  const annotations = {
    ...stillUnused(volume),
    [RESULT_ANNOTATION]: `${volume.claim?.uid}/${result}`,
    ...(result === 'cannot-start' && { [FAILED_STARTS_ANNOTATION]: failures }),
  };
  return change(volume, pool, annotations, {});
}

/** The write that frees or parks a disk also leaves its pod's reports on it, for `warmfleet status`. */
function recordsOf(volume: Volume, pool: Pool, { pod }: Job, record: JobRecord | undefined) {
  const { notes } = volume;
  const { disk, repositories } = pod?.progress.report ?? {};
  const purge = disk && purgeAfter(disk, volume, pool);
  return {
    ...(disk && { [DISK_ANNOTATION]: formatReport({ disk: { ...disk, purge }, repositories }) }),
    ...(record && {
      [JOB_COUNT_ANNOTATION]: `${notes.jobs + 1}`,
      [jobAnnotationOf(notes.jobs)]: JSON.stringify(record),
    }),
  };
}

/** A job that we know nothing about counts as having run. */
export function makeAvailablePatch(
  volume: Volume,
  pool: Pool,
  job: Job,
  now: number,
  lastNode?: string,
  record?: JobRecord,
): Patch {
  const { ran, cutShort, fleet, pod } = job;
  // The volume gives the second of its release, and our clock orders the jobs that ended within it.
  const ended = Math.min(now, volume.since + TIMESTAMP_STEP - 1);
  const prepared = pod?.progress.prepared;
  const empty = prepared === 'blank' || prepared === 'emptied' || (volume.unused && prepared !== 'warm');
  const afterNoJob = {
    [LAST_USED_ANNOTATION]: timeOf(volume.lastJob ?? ended),
    [UNUSED_ANNOTATION]: empty ? 'true' : null,
    ...(pod?.progress.started && removed(FAILED_STARTS_ANNOTATION, CUT_SHORT_ANNOTATION)),
  };
  const afterJob = {
    [LAST_USED_ANNOTATION]: timeOf(ended),
    [LAST_FLEET_ANNOTATION]: fleet,
    [CUT_SHORT_ANNOTATION]: cutShort ? 'true' : null,
    ...removed(UNUSED_ANNOTATION, FAILED_STARTS_ANNOTATION, SOURCE_SNAPSHOT_ANNOTATION, CLONED_FROM_ANNOTATION),
  };
  const annotations = {
    ...(ran === false || !volume.claim?.uid ? afterNoJob : afterJob),
    ...recordsOf(volume, pool, job, record),
    [LAST_NODE_ANNOTATION]: lastNode ?? null,
    ...removed(BOUND_BY_CONTROLLER_ANNOTATION, RESERVED_FOR_ANNOTATION, RETIRED_ANNOTATION, RESULT_ANNOTATION),
  };
  return change(volume, pool, annotations, { claimRef: null });
}

export function offerAgainPatch(volume: Volume, pool: Pool, now: number): Patch {
  return change(volume, pool, { [OFFERED_AGAIN_ANNOTATION]: timeOf(now) }, {});
}

/**
 * Sets claimRef.uid so that the PV controller binds at once, and bound-by-controller so that it unbinds the volume if
 * the claim gets another.
 */
export function reservePatch(volume: Volume, pool: Pool, claim: Claim): Patch {
  const annotations = { [BOUND_BY_CONTROLLER_ANNOTATION]: 'yes', [RESERVED_FOR_ANNOTATION]: claim.uid };
  return change(volume, pool, annotations, { claimRef: claimRef(claim, claim.uid) });
}

/**
 * A driver deletes only a Released volume, so an idle one gets a claim that cannot exist. That claim is in one of the
 * pool's namespaces, or the isolation policy would refuse the write.
 */
export function retirePatch(volume: Volume, pool: Pool, reason: Retirement): Patch {
  const nobody = claimRef({ namespace: pool.namespaces[0], name: 'warmfleet-retired' }, volume.uid);
  const spec = { persistentVolumeReclaimPolicy: 'Delete', ...(!volume.claim?.uid && { claimRef: nobody }) };
  return change(volume, pool, volume.retained ? { [RETIRED_ANNOTATION]: reason } : {}, spec);
}

/**
 * Moves a disk out of the jobs' reach, and sets it aside for the claim that its snapshot will be taken of. The policy
 * stays Retain until that claim is bound: the driver deletes whatever is Released with Delete, whichever claim it names.
 */
export function parkPatch(
  volume: Volume,
  pool: Pool,
  claim: Ref,
  contents: Contents,
  job: Job = {},
  record?: JobRecord,
): Patch {
  const annotations = {
    ...recordsOf(volume, pool, job, record),
    [CONTENTS_ANNOTATION]: formatContents(contents) || null,
    ...removed(SNAPSHOT_ANNOTATION, BOUND_BY_CONTROLLER_ANNOTATION, RESERVED_FOR_ANNOTATION, RESULT_ANNOTATION),
  };
  return change(volume, pool, annotations, { storageClassName: pool.workClassName, claimRef: claimRef(claim, null) });
}

/** From now on the disk goes when the claim that it is parked in does. */
export const DELETE_WITH_CLAIM: Patch = { spec: { persistentVolumeReclaimPolicy: 'Delete' } };

/**
 * Moves a disk from the work class into the pool, for a claim that waits or else as a spare. A spare gets a claim that
 * cannot exist, because its helper claim would take it back if it were Available.
 */
export function handOverPatch(volume: Volume, pool: Pool, helper: Helper | undefined, claim: Claim | undefined): Patch {
  const uid = claim?.uid ?? volume.uid;
  const annotations = {
    [BOUND_BY_CONTROLLER_ANNOTATION]: 'yes',
    [SOURCE_SNAPSHOT_ANNOTATION]: helper?.clone?.snapshot,
    [CLONED_FROM_ANNOTATION]: helper?.clone?.taken,
    ...(helper && !helper.clone && { [UNUSED_ANNOTATION]: uid }),
    ...(!claim && { [RESULT_ANNOTATION]: `${uid}/no-job` }),
  };
  return change(volume, pool, annotations, {
    storageClassName: pool.className,
    persistentVolumeReclaimPolicy: 'Retain',
    claimRef: claimRef(claim ?? { namespace: pool.namespaces[0], name: SPARE_CLAIM }, uid),
  });
}

function change(volume: Volume, pool: Pool, annotations: object, spec: object): Patch {
  const labels = { [POOL_LABEL]: pool.name, [PENDING_CLEANUP_LABEL]: null };
  const epoch = isOfOldEpoch(volume, pool) ? { [DISCARD_ANNOTATION]: 'true' } : { [EPOCH_ANNOTATION]: pool.epoch };
  return { metadata: { labels, annotations: { ...epoch, ...annotations } }, spec };
}

function removed(...annotations: string[]) {
  return Object.fromEntries(annotations.map((annotation) => [annotation, null]));
}

function claimRef({ namespace, name }: Ref, uid: string | null) {
  return { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name, uid, resourceVersion: null };
}
