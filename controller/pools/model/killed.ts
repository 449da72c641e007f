import type { V1ContainerStatus, V1Pod } from '@kubernetes/client-node';
import type { Wire } from '../../kube/resource';

/** Tekton's other containers are sidecars, which it kills when the steps are done. */
const STEP_PREFIX = 'step-';

const SIGKILLED = 128 + 9;

/**
 * Whether a Tekton pod's steps were lost or killed, and so may have left files half written. A step that fails was not,
 * and neither was one that ended when a cancel asked it to.
 */
export function stepsWereKilled({ metadata = {}, status = {} }: Wire<V1Pod>): boolean {
  const { phase, conditions = [], containerStatuses = [] } = status;
  const steps = containerStatuses.filter(({ name }) => name.startsWith(STEP_PREFIX));
  const disrupted = conditions.some((each) => each.type === 'DisruptionTarget' && each.status === 'True');
  // After a graceful deletion the kubelet does this too, but only once it has reported that the steps have ended.
  const forced = metadata.deletionGracePeriodSeconds === 0;
  const running = steps.some(({ state }) => state?.running);
  return phase !== 'Succeeded' && (((disrupted || forced) && running) || steps.some(wasKilled));
}

function wasKilled({ state, lastState }: Wire<V1ContainerStatus>): boolean {
  const { reason, exitCode } = state?.terminated ?? {};
  // The kubelet says this of a container that it has lost, but also of one that it never started.
  if (reason === 'ContainerStatusUnknown') return lastState?.terminated !== undefined;
  // "Unknown" is containerd's word after the node has restarted.
  return reason === 'OOMKilled' || reason === 'Unknown' || exitCode === SIGKILLED;
}
