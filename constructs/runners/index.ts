export { ArcController, type ArcControllerProps } from './arc-controller';
export { CloudIdentity, type TokenOptions } from './cloud-identity';
export {
  ContainerMode,
  type ContainerModeName,
  type DockerInRunnerOptions,
  type DockerOptions,
  type DockerSidecarOptions,
  type WorkVolumeOptions,
} from './container-mode';
export { type CaCertificate, GitHub, type GitHubGroupOptions, type GitHubOptions, type HttpProxy } from './github';
export type { Environment } from './pod-part';
export type { LegacyRunnerProps, RunnerProps } from './props';
export { RunnerDeployment } from './runner-deployment';
export { RunnerScaleSet, type RunnerScaleSetProps } from './runner-scale-set';
export { RunnerSet } from './runner-set';
export { Scaling, type ScalingMode } from './scaling';
export type {
  AutoscalingOptions,
  BusyRunnersOptions,
  QueuedRunsOptions,
  QueueOptions,
  ScalingBounds,
  ScalingStep,
  ScheduledMinimum,
  WebhookOptions,
} from './scaling-options';
