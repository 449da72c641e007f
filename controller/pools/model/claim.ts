import type { V1PersistentVolumeClaim } from '@kubernetes/client-node';
import { POOL_LABEL, RUN_NAME_LABEL, RUNNER_SET_NAME_LABEL, STATEFUL_SET_LABEL } from '../../../lib/api/labels';
import { CLONE_SOURCE } from '../../../lib/api/pool-defaults';
import { parseQuantity } from '../../../lib/quantity';
import { type Identity, identityOf, type Metadata, type Resource, type Wire } from '../../kube/resource';
import { isAffinityAssistant } from '../../runs';
import { type Helper, SELECTED_NODE_ANNOTATION, toHelper } from './helper';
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
  readonly created: number;
  readonly bound: boolean;
  /** Its volume is gone, or has passed to another claim. */
  readonly lost: boolean;
  /** Only until it is bound: the node beside which it needs a new disk. */
  readonly selectedNode: string | undefined;
  /** The scheduler chose a node for it before it had a volume. */
  readonly hadNode: boolean;
  /** It is not bound, and its dataSourceRef names a pool, so the driver leaves it to us. */
  readonly wantsClone: boolean;
  readonly helper: Helper | undefined;
  readonly origin: ClaimOrigin | undefined;
  /** Only while it is unbound, and if any disk of this shape will do. */
  readonly wants: VolumeTraits | undefined;
  /** Only once it is being deleted: what still holds it. */
  readonly heldBy: readonly string[] | undefined;
}

/** @param ownNamespace the controller's, which is the only one where a claim can be a helper */
export function toClaim(raw: Wire<V1PersistentVolumeClaim>, ownNamespace: string): Claim {
  const { metadata = {}, spec = {}, status = {} } = raw;
  const { name, namespace = '', uid, resourceVersion } = identityOf(raw);
  const source = spec.dataSourceRef ?? spec.dataSource;
  const fromPool = source?.apiGroup === CLONE_SOURCE.apiGroup && source.kind === CLONE_SOURCE.kind;
  const particular = spec.volumeName || spec.selector || (source && !fromPool);
  return {
    name,
    namespace,
    uid,
    resourceVersion,
    className: metadata.annotations?.['volume.beta.kubernetes.io/storage-class'] ?? spec.storageClassName ?? '',
    volumeName: spec.volumeName,
    created: Date.parse(metadata.creationTimestamp ?? ''),
    bound: status.phase === 'Bound',
    lost: status.phase === 'Lost',
    selectedNode: spec.volumeName ? undefined : metadata.annotations?.[SELECTED_NODE_ANNOTATION],
    hadNode: metadata.annotations?.[SELECTED_NODE_ANNOTATION] !== undefined,
    wantsClone: fromPool && !particular,
    helper: namespace === ownNamespace ? toHelper(raw) : undefined,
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

/** A field manager is named after its program, and k3s and MicroK8s run the controller manager inside their own. */
const CONTROLLER_MANAGERS = ['kube-controller-manager', 'k3s', 'kubelite'];

/** Whether Kubernetes itself wrote this label. A person who copies a runner's claim copies its labels too. */
function copiedFromSelector({ labels = {}, managedFields = [] }: Metadata, label: string): boolean {
  const wrote = (field: string) =>
    managedFields.filter(({ fieldsV1 = {} }) => JSON.stringify(fieldsV1).includes(`"f:${field}"`));
  // Whatever its name, the controller manager is also the program that made the claim Bound.
  const isKubernetes = (name = '') =>
    CONTROLLER_MANAGERS.includes(name) ||
    wrote('phase').some(({ manager, subresource }) => manager === name && subresource === 'status');
  return label in labels && wrote(label).some(({ manager }) => isKubernetes(manager));
}
