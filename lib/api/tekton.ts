// The parts of Tekton's objects that warmfleet reads.

export const PIPELINE_KIND = { apiVersion: 'tekton.dev/v1', kind: 'Pipeline', plural: 'pipelines' } as const;
export const TASK_RUN_KIND = { apiVersion: 'tekton.dev/v1', kind: 'TaskRun', plural: 'taskruns' } as const;

/** The `spec.status` of a run that Tekton does not start. */
export const PENDING = 'PipelineRunPending';

/** The values of `spec.status` that end a run, from the mildest to the hardest. */
export const CANCELS = ['StoppedRunFinally', 'CancelledRunFinally', 'Cancelled'] as const;

export type Cancel = (typeof CANCELS)[number];

export interface PipelineSpec {
  readonly params?: readonly { readonly name: string; readonly default?: unknown }[];
  readonly tasks?: readonly { readonly retries?: number }[];
  readonly finally?: readonly { readonly retries?: number }[];
}

export interface PipelineRunSpec {
  readonly status?: string;
  readonly params?: readonly { readonly name: string; readonly value?: unknown }[];
  readonly pipelineRef?: { readonly name?: string; readonly resolver?: string };
  readonly pipelineSpec?: PipelineSpec;
  readonly timeouts?: { readonly pipeline?: string };
}

export interface PipelineRunStatus {
  readonly conditions?: readonly { readonly type: string; readonly status: string; readonly reason?: string }[];
  readonly startTime?: string;
  readonly completionTime?: string;
  readonly pipelineSpec?: PipelineSpec;
  readonly childReferences?: readonly { readonly name?: string }[];
}

// The words of a ConcurrencyControl. They are not beside its schema, which would pull TypeBox into the controller.

export const STRATEGIES = ['Cancel', 'GracefullyCancel', 'GracefullyStop', 'Queue'] as const;
export const DEFAULT_STRATEGY = 'GracefullyCancel';
export const OPERATORS = ['In', 'NotIn', 'Exists', 'DoesNotExist'] as const;

export type Strategy = (typeof STRATEGIES)[number];

/** Every `$(...)` in a key. */
export const KEY_VARIABLE = /[$][(][^)]*[)]/g;
