import type { V1NodeSelectorTerm, V1PersistentVolume } from '@kubernetes/client-node';
import {
  DISCARD_ANNOTATION,
  EPOCH_ANNOTATION,
  LAST_USED_ANNOTATION,
  PENDING_CLEANUP_LABEL,
  POOL_LABEL,
  RESERVED_FOR_ANNOTATION,
  RETIRED_ANNOTATION,
} from '../../../lib/api/labels';
import { parseQuantity } from '../../../lib/quantity';
import { type Identity, identityOf, keyOf, type Resource, type Wire } from '../../kube/resource';

export const VOLUMES: Resource<Wire<V1PersistentVolume>> = {
  apiVersion: 'v1',
  kind: 'PersistentVolume',
  plural: 'persistentvolumes',
};

/** The binder sets this when it chooses a volume, and undoes such a choice if the claim ends up elsewhere. */
export const BOUND_BY_CONTROLLER_ANNOTATION = 'pv.kubernetes.io/bound-by-controller';

const CLOCK_SKEW = 60_000;

/** What a disk offers, or a claim asks for. */
export interface VolumeTraits {
  readonly bytes: number;
  readonly accessModes: readonly string[];
  readonly block: boolean;
  readonly attributesClass: string | undefined;
}

export interface ClaimRef {
  readonly namespace: string;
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
  readonly lastUsed: number;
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

export function toVolume(raw: Wire<V1PersistentVolume>, seen: number): Volume | undefined {
  const { metadata = {}, spec = {}, status = {} } = raw;
  if (!spec.storageClassName) return undefined;
  const { name, uid, resourceVersion } = identityOf(raw);
  const { annotations = {}, labels = {} } = metadata;
  const { claimRef } = spec;
  const namespace = claimRef?.namespace ?? '';
  const created = Date.parse(metadata.creationTimestamp ?? '');
  const since = Date.parse(status.lastPhaseTransitionTime ?? '') || created;
  const noted = Date.parse(annotations[LAST_USED_ANNOTATION] ?? '');
  // We remove bound-by-controller whenever we write last-used. If it is back, the volume was bound again and ARC
  // cleared its claimRef, so last-used is stale.
  const usedSince = claimRef?.uid ?? annotations[BOUND_BY_CONTROLLER_ANNOTATION];
  const current = !usedSince && noted >= created - CLOCK_SKEW && noted < since + CLOCK_SKEW;
  return {
    name,
    uid,
    resourceVersion,
    className: spec.storageClassName,
    phase: status.phase ?? 'Pending',
    since,
    created,
    lastUsed: current ? noted : since,
    seen,
    claim: claimRef && { namespace, key: keyOf({ namespace, name: claimRef.name ?? '' }), uid: claimRef.uid },
    claimExisted: Boolean(claimRef?.resourceVersion),
    retained: spec.persistentVolumeReclaimPolicy === 'Retain',
    terminating: Boolean(metadata.deletionTimestamp),
    bytes: parseQuantity(spec.capacity?.storage ?? '') ?? Infinity,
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

/** Whether the binder would accept this disk for such a claim. It does not check a reservation, and the pod hangs. */
export function fits(disk: VolumeTraits, wanted: VolumeTraits): boolean {
  return (
    disk.bytes >= wanted.bytes &&
    disk.block === wanted.block &&
    disk.attributesClass === wanted.attributesClass &&
    wanted.accessModes.every((mode) => disk.accessModes.includes(mode))
  );
}
