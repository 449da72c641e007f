import type { V1PersistentVolumeClaim } from '@kubernetes/client-node';
import { POOL_LABEL, RUN_NAME_LABEL, RUNNER_SET_NAME_LABEL, STATEFUL_SET_LABEL } from '../../../lib/api/labels';
import { parseQuantity } from '../../../lib/quantity';
import { type Identity, identityOf, type Metadata, type Resource, type Wire } from '../../kube/resource';
import { isAffinityAssistant } from '../../runs';
import type { VolumeTraits } from './volume';

export const CLAIMS: Resource<Wire<V1PersistentVolumeClaim>> = {
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  plural: 'persistentvolumeclaims',
};

/** What a claim was made for. A claim with none of these is a person's. */
export type ClaimOrigin =
  | { readonly kind: 'Pod'; readonly uid: string }
  | { readonly kind: 'RunnerSet'; readonly statefulSet: string | undefined }
  | { readonly kind: 'PipelineRun'; readonly name: string; readonly uid?: string; readonly pool: string };

export interface Claim extends Identity {
  readonly namespace: string;
  readonly className: string;
  readonly volumeName: string | undefined;
  readonly bound: boolean;
  readonly origin: ClaimOrigin | undefined;
  /** Only while it is unbound, and if any disk of this shape will do. */
  readonly wants: VolumeTraits | undefined;
  /** Only once it is being deleted: what still holds it. */
  readonly heldBy: readonly string[] | undefined;
}

export function toClaim(raw: Wire<V1PersistentVolumeClaim>): Claim {
  const { metadata = {}, spec = {}, status = {} } = raw;
  const { name, namespace = '', uid, resourceVersion } = identityOf(raw);
  const particular = spec.volumeName || spec.selector || spec.dataSource || spec.dataSourceRef;
  return {
    name,
    namespace,
    uid,
    resourceVersion,
    className: metadata.annotations?.['volume.beta.kubernetes.io/storage-class'] ?? spec.storageClassName ?? '',
    volumeName: spec.volumeName,
    bound: status.phase === 'Bound',
    origin: originOf(metadata),
    wants: particular
      ? undefined
      : {
          bytes: parseQuantity(spec.resources?.requests?.storage ?? '') ?? Infinity,
          accessModes: spec.accessModes ?? [],
          block: spec.volumeMode === 'Block',
          attributesClass: spec.volumeAttributesClassName || undefined,
        },
    heldBy: metadata.deletionTimestamp ? (metadata.finalizers ?? []) : undefined,
  };
}

function originOf(metadata: Metadata): ClaimOrigin | undefined {
  const { name = '', labels = {}, ownerReferences = [] } = metadata;
  const owner = ownerReferences.find(({ controller }) => controller);
  const pool = labels[POOL_LABEL];
  if (owner?.kind === 'Pod') return { kind: 'Pod', uid: owner.uid };
  if (pool && owner?.kind === 'PipelineRun' && owner.apiVersion.startsWith('tekton.dev/')) {
    return { kind: 'PipelineRun', name: owner.name, uid: owner.uid, pool };
  }
  // What follows are claims of StatefulSets with one replica, which have no owner.
  if (!name.endsWith('-0')) return undefined;
  if (copiedFromSelector(metadata, RUNNER_SET_NAME_LABEL) && labels['runner-template-hash']) {
    return { kind: 'RunnerSet', statefulSet: labels[STATEFUL_SET_LABEL] };
  }
  const run = labels[RUN_NAME_LABEL];
  if (pool && run && isAffinityAssistant(labels) && copiedFromSelector(metadata, RUN_NAME_LABEL)) {
    return { kind: 'PipelineRun', name: run, pool };
  }
  return undefined;
}

/** Whether Kubernetes itself wrote this label. A person who copies a runner's claim copies its labels too. */
function copiedFromSelector({ labels = {}, managedFields = [] }: Metadata, label: string): boolean {
  return (
    label in labels &&
    managedFields.some(
      ({ manager, fieldsV1 = {} }) =>
        manager === 'kube-controller-manager' && JSON.stringify(fieldsV1).includes(`"f:${label}"`),
    )
  );
}
