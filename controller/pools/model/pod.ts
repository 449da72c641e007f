import type { V1Pod } from '@kubernetes/client-node';
import { CACHE_GATE } from '../../../lib/api/labels';
import { type Identity, identityOf, keyOf, type Wire } from '../../kube/resource';
import type { NodeConstraints } from './node';

/** Field selector for the pods that have not ended. One that is terminating may still write to its disk. */
export const LIVE_PODS = 'status.phase!=Succeeded,status.phase!=Failed';

export interface ClaimMount {
  /** The claim's key. */
  readonly claim: string;
  /** For an ephemeral volume, which only ever uses a claim that this pod owns: the class in its template. */
  readonly ephemeral: string | undefined;
}

export interface Gate extends NodeConstraints {
  /** When the pod was created, rounded down to a second. */
  readonly since: number;
  /** The pod's other gates. */
  readonly others: readonly { readonly name: string }[];
}

/** A live pod that names a claim or has our gate. */
export interface Pod extends Identity {
  readonly namespace: string;
  readonly mounts: readonly ClaimMount[];
  readonly scheduled: boolean;
  readonly terminating: boolean;
  readonly gate: Gate | undefined;
  readonly unschedulableSince: number | undefined;
}

export function toPod(raw: Wire<V1Pod>): Pod | undefined {
  const { metadata = {}, spec, status = {} } = raw;
  const { name, namespace = '', uid, resourceVersion } = identityOf(raw);
  const mounts = (spec?.volumes ?? [])
    .filter(({ ephemeral, persistentVolumeClaim }) => ephemeral ?? persistentVolumeClaim)
    .map(({ name: volume, ephemeral, persistentVolumeClaim }) => ({
      claim: keyOf({ namespace, name: persistentVolumeClaim?.claimName ?? `${name}-${volume}` }),
      ephemeral: ephemeral && (ephemeral.volumeClaimTemplate?.spec.storageClassName ?? ''),
    }));
  const gate = gateOf(raw);
  if (mounts.length === 0 && !gate) return undefined;
  const refusal = status.conditions?.find(({ type, reason }) => type === 'PodScheduled' && reason === 'Unschedulable');
  return {
    name,
    namespace,
    uid,
    resourceVersion,
    mounts,
    scheduled: Boolean(spec?.nodeName),
    terminating: Boolean(metadata.deletionTimestamp),
    gate,
    unschedulableSince: refusal && (Date.parse(refusal.lastTransitionTime ?? '') || createdAt(raw)),
  };
}

function gateOf(raw: Wire<V1Pod>): Gate | undefined {
  const { spec } = raw;
  if (!spec?.schedulingGates?.some(({ name }) => name === CACHE_GATE)) return undefined;
  return {
    since: createdAt(raw),
    others: spec.schedulingGates.filter(({ name }) => name !== CACHE_GATE),
    nodeSelector: spec.nodeSelector,
    affinity: spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms,
    tolerations: spec.tolerations,
  };
}

function createdAt({ metadata }: Wire<V1Pod>): number {
  return Date.parse(metadata?.creationTimestamp ?? '');
}
