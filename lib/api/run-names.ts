/** Label on a PipelineRun: the name of the control that it opts in to. */
export const CONTROL = 'tekton.dev/concurrency';

/** What Tekton's experimental controller wrote in that label to mark a run as handled. It names no control. */
export const NO_CONTROL = 'true';

/** Label on a run: its key, shortened if need be. It is for people, and decides nothing. */
export const KEY = 'tekton.dev/concurrency-key';

/** Annotation on a run whose key does not fit in a label: the key in full. */
export const FULL_KEY = 'warmfleet.dev/concurrency-key';

/** Annotation on a run: why it waits or was cancelled, and behind which run. */
export const REASON = 'warmfleet.dev/concurrency-reason';

/** Annotation on a run: its groups and its place in line. Only the controller writes it. */
export const RECORD = 'warmfleet.dev/concurrency-record';

/** Label on a Pending run that a selector covers: it is ours to start, and not kept Pending by its author. */
export const QUEUED = 'warmfleet.dev/queued';

/** The label with which Tekton's experimental webhook said the same. */
export const OK_TO_START = 'tekton.dev/ok-to-start';

/** Label that Tekton puts on a run when it first looks at it, which is after admission. */
export const PIPELINE = 'tekton.dev/pipeline';

/** Labels that Tekton puts on a run's pods. Older releases set only the name. */
export const RUN_NAME = 'tekton.dev/pipelineRun';
export const RUN_UID = 'tekton.dev/pipelineRunUID';
export const TASK_RUN = 'tekton.dev/taskRun';
