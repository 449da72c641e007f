import type { V1Pod, V1PreferredSchedulingTerm } from '@kubernetes/client-node';
import { CACHE_GATE, CLONED_FROM_ANNOTATION, PIPELINE_LABEL, RUNNER_SET_NAME_LABEL } from '../../../lib/api/labels';
import { type Identity, identityOf, keyOf, type Wire } from '../../kube/resource';
import { graceOf, hasEnded, haveAllExited } from './containers';
import { stepsWereKilled } from './killed';
import { constraintsOf, type NodeConstraints } from './node';
import { type Progress, progressOf } from './progress';
import { requestsOf, type Resources } from './resources';

/** Field selector for the pods that have not ended. One that is terminating may still write to its disk. */
export const LIVE_PODS = 'status.phase!=Succeeded,status.phase!=Failed';

const FLEET_LABELS = [
  'actions.github.com/scale-set-name',
  RUNNER_SET_NAME_LABEL,
  'runner-deployment-name',
  PIPELINE_LABEL,
];

export interface ClaimMount {
  /** The claim's key. */
  readonly claim: string;
  /** For an ephemeral volume, which only ever uses a claim that this pod owns: the class in its template. */
  readonly ephemeral: string | undefined;
}

export interface Gate {
  /** The pod's other gates. */
  readonly others: readonly { readonly name: string }[];
  /** Its preferred node affinity, which may be changed only while it has a gate. */
  readonly preferred: readonly V1PreferredSchedulingTerm[];
}

/**
 * A pod that names a claim, has our gate, or takes room on a node. Times are milliseconds since 1970, rounded down to
 * a second.
 */
export interface Pod extends Identity {
  readonly namespace: string;
  readonly created: number;
  /** The runner fleet or Tekton Pipeline that it belongs to, as `namespace/name`. */
  readonly fleet: string | undefined;
  readonly mounts: readonly ClaimMount[];
  readonly node: string | undefined;
  readonly requests: Resources | undefined;
  /** Only before it has a node, and once it has exited. */
  readonly constraints: NodeConstraints | undefined;
  readonly scheduledAt: number | undefined;
  readonly unschedulableSince: number | undefined;
  /** It has a native sidecar, which the kubelet stops once the other containers have exited. */
  readonly hasSidecar: boolean;
  readonly terminating: boolean;
  /** It has Succeeded or Failed, and is kept only for what its containers reported. */
  readonly ended: boolean;
  /** It is a Tekton pod whose steps were lost or killed. */
  readonly killed: boolean;
  /** The kubelet has reported the exit of all its containers. */
  readonly exited: boolean;
  /** It has exited, and is being deleted with a grace period that only the kubelet has yet to end. */
  readonly stopped: boolean;
  /** Only while its containers may be running: how long they go on once it is deleted. */
  readonly grace: number | undefined;
  /** It was deleted by force while they may have been running. */
  readonly forced: boolean;
  readonly gate: Gate | undefined;
  readonly progress: Progress;
  readonly clonedFrom: string | undefined;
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
  const ended = hasEnded(raw);
  const killed = stepsWereKilled(raw);
  const requests = ended ? undefined : requestsOf(spec);
  const concernsADisk = mounts.some(({ ephemeral }) => !ended || killed || ephemeral !== undefined);
  if (!concernsADisk && (ended || !(gate ?? (spec?.nodeName && requests)))) return undefined;
  const exited = haveAllExited(raw);
  const grace = exited ? undefined : graceOf(raw);

  const created = Date.parse(metadata.creationTimestamp ?? '');
  const scheduling = status.conditions?.find(({ type }) => type === 'PodScheduled');
  const since = Date.parse(scheduling?.lastTransitionTime ?? '') || created;
  const fleet = FLEET_LABELS.map((label) => metadata.labels?.[label]).find(Boolean);
  return {
    name,
    namespace,
    uid,
    resourceVersion,
    created,
    fleet: fleet && keyOf({ namespace, name: fleet }),
    mounts,
    node: spec?.nodeName,
    requests,
    constraints: exited || !spec?.nodeName ? constraintsOf(raw) : undefined,
    scheduledAt: spec?.nodeName ? since : undefined,
    unschedulableSince: scheduling?.reason === 'Unschedulable' ? since : undefined,
    hasSidecar: spec?.initContainers?.some(({ restartPolicy }) => restartPolicy === 'Always') === true,
    terminating: Boolean(metadata.deletionTimestamp),
    ended,
    killed,
    exited,
    stopped: exited && Boolean(metadata.deletionGracePeriodSeconds),
    grace,
    forced: grace !== undefined && metadata.deletionGracePeriodSeconds === 0,
    gate: ended ? undefined : gate,
    progress: progressOf(raw),
    clonedFrom: metadata.annotations?.[CLONED_FROM_ANNOTATION],
  };
}

function gateOf({ spec }: Wire<V1Pod>): Gate | undefined {
  if (!spec?.schedulingGates?.some(({ name }) => name === CACHE_GATE)) return undefined;
  return {
    others: spec.schedulingGates.filter(({ name }) => name !== CACHE_GATE),
    preferred: spec.affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? [],
  };
}
