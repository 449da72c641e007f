export { ArcController, type ArcControllerProps } from './options/arc-controller';
export { CloudIdentity, type TokenOptions } from './options/cloud-identity';
export {
  ContainerMode,
  type ContainerModeName,
  type DockerInRunnerOptions,
  type DockerOptions,
  type DockerSidecarOptions,
  type WorkVolumeOptions,
} from './options/container-mode';
export {
  type CaCertificate,
  GitHub,
  type GitHubGroupOptions,
  type GitHubOptions,
  type HttpProxy,
} from './options/github';
export type { Environment } from './pod/parts';
export type { LegacyRunnerProps, RunnerProps } from './props';
export { RunnerDeployment } from './runner-deployment';
export { RunnerScaleSet, type RunnerScaleSetProps } from './runner-scale-set';
export { RunnerSet } from './runner-set';
export { Scaling, type ScalingMode } from './options/scaling';
export type {
  AutoscalingOptions,
  BusyRunnersOptions,
  QueuedRunsOptions,
  QueueOptions,
  ScalingBounds,
  ScalingStep,
  ScheduledMinimum,
  WebhookOptions,
} from './options/scaling-options';
