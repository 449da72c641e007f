const LEGACY = 'actions.summerwind.dev/v1alpha1';

export const RUNNER_SET = { apiVersion: LEGACY, kind: 'RunnerSet', plural: 'runnersets' } as const;
export const RUNNER_DEPLOYMENT = { apiVersion: LEGACY, kind: 'RunnerDeployment', plural: 'runnerdeployments' } as const;

export const AUTOSCALER = {
  apiVersion: LEGACY,
  kind: 'HorizontalRunnerAutoscaler',
  plural: 'horizontalrunnerautoscalers',
} as const;

export const SCALE_SET = {
  apiVersion: 'actions.github.com/v1alpha1',
  kind: 'AutoscalingRunnerSet',
  plural: 'autoscalingrunnersets',
} as const;
