import type { V1NodeSelectorTerm, V1PersistentVolume } from '@kubernetes/client-node';
import {
  CLONED_FROM_ANNOTATION,
  CONTENTS_ANNOTATION,
  CUT_SHORT_ANNOTATION,
  DISCARD_ANNOTATION,
  EPOCH_ANNOTATION,
  FAILED_STARTS_ANNOTATION,
  LAST_FLEET_ANNOTATION,
  LAST_NODE_ANNOTATION,
  LAST_USED_ANNOTATION,
  PENDING_CLEANUP_LABEL,
  POOL_LABEL,
  RESERVED_FOR_ANNOTATION,
  RESULT_ANNOTATION,
  RETIRED_ANNOTATION,
  SNAPSHOT_ANNOTATION,
  SOURCE_SNAPSHOT_ANNOTATION,
  UNUSED_ANNOTATION,
} from '../../../lib/api/labels';
import { parseQuantity } from '../../../lib/quantity';
import { type Identity, identityOf, keyOf, type Resource, type Wire } from '../../kube/resource';
import { type DiskNotes, notesIn } from './notes';

export const VOLUMES: Resource<Wire<V1PersistentVolume>> = {
  apiVersion: 'v1',
  kind: 'PersistentVolume',
  plural: 'persistentvolumes',
};

/** The binder sets this when it chooses a volume, and undoes such a choice if the claim ends up elsewhere. */
export const BOUND_BY_CONTROLLER_ANNOTATION = 'pv.kubernetes.io/bound-by-controller';

/** The name in the claimRef of a disk that is on its way from the work class to the idle disks. No such claim exists. */
export const SPARE_CLAIM = 'warmfleet-spare';

const CLOCK_SKEW = 60_000;

const JOB_RESULTS = ['passed', 'failed', 'killed', 'no-job', 'cannot-start'] as const;

export type JobResult = (typeof JOB_RESULTS)[number];

export interface Clone {
  /** The name of the VolumeSnapshot. */
  readonly snapshot: string;
  /** When that was taken, in RFC 3339. */
  readonly taken: string;
}

/** What a disk offers, or a claim asks for. */
export interface VolumeTraits {
  readonly bytes: number;
  readonly accessModes: readonly string[];
  readonly block: boolean;
  readonly attributesClass: string | undefined;
}

export interface ClaimRef {
  readonly namespace: string;
  readonly name: string;
  readonly key: string;
  /** Absent when the volume is only set aside for a name. */
  readonly uid: string | undefined;
}

/** Times are milliseconds since 1970. */
export interface Volume extends Identity, VolumeTraits {
  readonly className: string;
  readonly phase: string;
  /** When it entered that phase, rounded down to a second. */
  readonly since: number;
  readonly created: number;
  /** When its last job ended, or else when it entered its phase. */
  readonly lastUsed: number;
  /** When the last job before its present claim ended, if we wrote that down. */
  readonly lastJob: number | undefined;
  readonly lastFleet: string | undefined;
  /** Only if we offered it because its last pod had exited: the node to which it may still be attached. */
  readonly lastNode: string | undefined;
  /** It was made blank for its present claim. */
  readonly firstClaim: boolean;
  /** No job before its present claim has left files on it. */
  readonly unused: boolean;
  /** The last job before its present claim was cut short. */
  readonly cutShort: boolean;
  /** What it is a clone of, until a job has used it. */
  readonly clone: Clone | undefined;
  readonly spare: boolean;
  /** How the job of its present claim went, if that is on record. */
  readonly result: JobResult | undefined;
  /** When pods could not start on it since its last job, oldest first. */
  readonly failedStarts: readonly number[];
  readonly snapshotRequested: boolean;
  readonly notes: DiskNotes;
  /** Only while it is parked: what its snapshot is to be annotated with. */
  readonly contents: string | undefined;
  /** When we learned of this state, by the monotonic clock. */
  readonly seen: number;
  readonly claim: ClaimRef | undefined;
  /** A program wrote `claim` from a claim that existed. A person who sets a volume aside gives only a name. */
  readonly claimExisted: boolean;
  readonly retained: boolean;
  readonly terminating: boolean;
  /** The CSI driver, if it has one. */
  readonly driver: string | undefined;
  /** A folder or device of the node, or a share, which no VolumeAttachment ever names. */
  readonly mountedDirectly: boolean;
  readonly topology: readonly V1NodeSelectorTerm[] | undefined;
  /** The pool that its label names. */
  readonly poolLabel: string | undefined;
  readonly epoch: string | undefined;
  readonly markedByArc: boolean;
  readonly discarded: boolean;
  readonly retired: boolean;
  readonly reservedFor: string | undefined;
}

const NONE: readonly number[] = [];

export function toVolume(raw: Wire<V1PersistentVolume>, seen: number): Volume | undefined {
  const { metadata = {}, spec = {}, status = {} } = raw;
  if (!spec.storageClassName) return undefined;
  const { name, uid, resourceVersion } = identityOf(raw);
  const { annotations = {}, labels = {} } = metadata;
  const { claimRef } = spec;
  const { namespace = '', name: claimName = '' } = claimRef ?? {};
  const created = Date.parse(metadata.creationTimestamp ?? '');
  const since = Date.parse(status.lastPhaseTransitionTime ?? '') || created;
  const noted = Date.parse(annotations[LAST_USED_ANNOTATION] ?? '');
  // We remove bound-by-controller whenever we write last-used. If it is back, the volume was bound again and ARC
  // cleared its claimRef, so last-used is stale.
  const usedSince = claimRef?.uid ?? annotations[BOUND_BY_CONTROLLER_ANNOTATION];
  const lastJob = noted >= created - CLOCK_SKEW && noted < since + CLOCK_SKEW ? noted : undefined;
  const claimUid = claimRef?.uid;
  const unseen = labels[POOL_LABEL] === undefined && lastJob === undefined;
  const firstClaim = claimUid !== undefined && (unseen || annotations[UNUSED_ANNOTATION] === claimUid);
  const unboundByArc = usedSince !== undefined && !claimRef;
  const bytes = parseQuantity(spec.capacity?.storage ?? '') ?? Infinity;
  return {
    name,
    uid,
    resourceVersion,
    className: spec.storageClassName,
    phase: status.phase ?? 'Pending',
    since,
    created,
    lastUsed: usedSince ? since : (lastJob ?? since),
    lastJob,
    lastFleet: annotations[LAST_FLEET_ANNOTATION],
    lastNode: usedSince ? undefined : annotations[LAST_NODE_ANNOTATION],
    firstClaim,
    unused: firstClaim || (annotations[UNUSED_ANNOTATION] === 'true' && !unboundByArc),
    cutShort: annotations[CUT_SHORT_ANNOTATION] === 'true' && !unboundByArc,
    clone: unboundByArc ? undefined : cloneIn(annotations),
    spare: claimRef?.name === SPARE_CLAIM && claimUid === uid,
    result: JOB_RESULTS.find((result) => annotations[RESULT_ANNOTATION] === `${claimUid}/${result}`),
    failedStarts: annotations[FAILED_STARTS_ANNOTATION]?.split(',').map(Date.parse).filter(Boolean).slice(-2) ?? NONE,
    snapshotRequested: annotations[SNAPSHOT_ANNOTATION] === 'true',
    notes: notesIn(annotations, bytes),
    contents: annotations[CONTENTS_ANNOTATION],
    seen,
    claim: claimRef && { namespace, name: claimName, key: keyOf({ namespace, name: claimName }), uid: claimUid },
    claimExisted: Boolean(claimRef?.resourceVersion),
    retained: spec.persistentVolumeReclaimPolicy === 'Retain',
    terminating: Boolean(metadata.deletionTimestamp),
    bytes,
    accessModes: spec.accessModes ?? [],
    block: spec.volumeMode === 'Block',
    attributesClass: spec.volumeAttributesClassName,
    driver: spec.csi?.driver,
    mountedDirectly: Boolean(spec.local ?? spec.hostPath ?? spec.nfs),
    topology: spec.nodeAffinity?.required?.nodeSelectorTerms,
    poolLabel: labels[POOL_LABEL],
    epoch: annotations[EPOCH_ANNOTATION],
    markedByArc: PENDING_CLEANUP_LABEL in labels,
    discarded: annotations[DISCARD_ANNOTATION] === 'true',
    retired: RETIRED_ANNOTATION in annotations,
    reservedFor: annotations[RESERVED_FOR_ANNOTATION],
  };
}

export function cloneIn(annotations: Readonly<Record<string, string>>): Clone | undefined {
  const { [SOURCE_SNAPSHOT_ANNOTATION]: snapshot, [CLONED_FROM_ANNOTATION]: taken } = annotations;
  return snapshot && taken ? { snapshot, taken } : undefined;
}

/** It has the files of a job that ran to its end, and no pod has failed to start on it since. */
export function isWarm({ unused, cutShort, failedStarts }: Volume): boolean {
  return !unused && !cutShort && failedStarts.length === 0;
}

/** The same for all disks that the same nodes can reach. */
export function topologyKey({ topology }: Pick<Volume, 'topology'>): string {
  return JSON.stringify(topology ?? []);
}

/** Whether the binder would accept this disk for such a claim. It does not check a reservation, and the pod hangs. */
export function fits(disk: VolumeTraits, wanted: VolumeTraits): boolean {
  return (
    disk.bytes >= wanted.bytes &&
    disk.block === wanted.block &&
    disk.attributesClass === wanted.attributesClass &&
    wanted.accessModes.every((mode) => disk.accessModes.includes(mode))
  );
}

/** Kubernetes attaches such a disk to a second node only when the first has unmounted it. */
export function isForOneNode({ accessModes }: Volume): boolean {
  return accessModes.every((mode) => mode.startsWith('ReadWriteOnce'));
}
