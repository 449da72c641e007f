// What pools and concurrency limits both need to know of Tekton.
import { PIPELINE_RUN } from '../lib/api/kinds';
import type { PipelineRunSpec, PipelineRunStatus } from '../lib/api/tekton';
import type { Labels } from '../lib/selector';
import type { ApiObject, Resource } from './kube/resource';

export interface RawRun extends ApiObject {
  readonly spec?: PipelineRunSpec;
  readonly status?: PipelineRunStatus;
}

export const RUNS: Resource<RawRun> = PIPELINE_RUN;

/** How a run ended, if it is done. Its pods may still be running. */
export function outcomeOf({ status }: RawRun): 'succeeded' | 'failed' | 'cut short' | undefined {
  const condition = status?.conditions?.find(({ type }) => type === 'Succeeded');
  if (condition?.status === 'True') return 'succeeded';
  if (condition?.status !== 'False') return undefined;
  return condition.reason === 'Failed' ? 'failed' : 'cut short';
}

/** Whether these are the labels of the pod that only sleeps, to draw a run's other pods to one node, or of its claim. */
export function isAffinityAssistant(labels: Labels): boolean {
  return labels['app.kubernetes.io/component'] === 'affinity-assistant';
}
