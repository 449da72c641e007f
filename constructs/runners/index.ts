export { ArcController, type ArcControllerProps } from './options/arc-controller';
export { CloudIdentity, type TokenOptions } from './options/cloud-identity';
export {
  ContainerMode,
  type ContainerModeName,
  type DockerInRunnerOptions,
  type DockerOptions,
  type DockerSidecarOptions,
  type JobPodOptions,
  type JobPodTemplate,
  type WorkVolumeOptions,
} from './options/container-mode';
export {
  type CaCertificate,
  GitHub,
  type GitHubGroupOptions,
  type GitHubOptions,
  type HttpProxy,
} from './options/github';
export type { Override, PodOverrides } from './pod/overrides';
export type { Environment } from './pod/parts';
export type { LegacyRunnerProps, RunnerProps } from './props';
export { RunnerDeployment } from './runner-deployment';
export { RunnerScaleSet, type RunnerScaleSetProps } from './runner-scale-set';
export { RunnerSet } from './runner-set';
export { Scaling, type ScalingMode } from './options/scaling';
export type {
  AssignedJobsOptions,
  AutoscalingOptions,
  BusyRunnersOptions,
  QueuedRunsOptions,
  QueueOptions,
  ScalingBounds,
  ScalingStep,
  ScheduledMinimum,
  WebhookOptions,
} from './options/scaling-options';
export type { ListenerHistogram, ListenerMetric, ListenerMetrics, ListenerOptions } from './scale-set/listener';
