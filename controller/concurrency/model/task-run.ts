// TaskRuns are not watched. They are listed only for a run that ended while they may go on.
import { RUN_UID_LABEL } from '../../../lib/api/labels';
import { type PipelineRunStatus, TASK_RUN_KIND } from '../../../lib/api/tekton';
import type { ApiObject, Resource } from '../../kube/resource';
import { outcomeOf } from '../../runs';
import type { Run } from './run';

type RawTaskRun = ApiObject & { readonly status?: Pick<PipelineRunStatus, 'conditions'> };

export const TASK_RUNS: Resource<RawTaskRun> = TASK_RUN_KIND;

/** Whether this is the run's, and may yet start a pod: its first, or a retry. Tekton leaves one that is being deleted alone. */
export function mayStartPod(run: Run, taskRun: RawTaskRun): boolean {
  const { labels = {}, deletionTimestamp } = taskRun.metadata ?? {};
  return (labels[RUN_UID_LABEL] ?? run.uid) === run.uid && !deletionTimestamp && !outcomeOf(taskRun);
}
