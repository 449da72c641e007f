// Whether a pod's containers can still write to its disks. Its phase does not say: when a node is lost, Kubernetes
// marks its pods Failed and leaves their containers as the kubelet last reported them.
import type { V1ContainerStatus, V1Pod } from '@kubernetes/client-node';
import { DEFAULT_GRACE_SECONDS } from '../../../lib/duration';
import type { Wire } from '../../kube/resource';

/** The kubelet also reports a container as terminated when it cannot find it, or never started it. */
export function exitOf(container: Wire<V1ContainerStatus> | undefined) {
  const exit = container?.state?.terminated;
  return exit?.reason === 'ContainerStatusUnknown' ? undefined : exit;
}

export function hasEnded({ status }: Wire<V1Pod>): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed';
}

function statusesOf({ status = {} }: Wire<V1Pod>): Wire<V1ContainerStatus>[] {
  const { initContainerStatuses = [], containerStatuses = [], ephemeralContainerStatuses = [] } = status;
  return [...initContainerStatuses, ...containerStatuses, ...ephemeralContainerStatuses];
}

/** The kubelet has reported the exit of every container, init, sidecar and ephemeral ones too, and will restart none. */
export function haveAllExited(raw: Wire<V1Pod>): boolean {
  if (!raw.spec) return false;
  const { initContainers = [], containers, ephemeralContainers = [], restartPolicy } = raw.spec;
  // The phase follows a second after the last exit.
  const mayRestart = restartPolicy !== 'Never' || containers.some((container) => container.restartPolicy);
  if (mayRestart && !hasEnded(raw)) return false;
  const exited = statusesOf(raw).filter(exitOf);
  return [...initContainers, ...containers, ...ephemeralContainers].every(({ name }) =>
    exited.some((status) => status.name === name),
  );
}

/**
 * For a pod that has not been seen to exit, and only while its containers may be running: its grace period, in
 * milliseconds. If it is deleted by force, the Pod object goes at once, and the kubelet still gives them that long.
 */
export function graceOf(raw: Wire<V1Pod>): number | undefined {
  const mayRun = statusesOf(raw).some(({ state }) => !hasEnded(raw) || state?.running);
  return mayRun ? 1000 * (raw.spec?.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS) : undefined;
}
