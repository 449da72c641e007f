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
export {
  type AutoscalingOptions,
  type BusyRunnersOptions,
  type QueuedRunsOptions,
  type QueueOptions,
  Scaling,
  type ScalingBounds,
  type ScalingMode,
  type ScalingStep,
  type ScheduledMinimum,
  type WebhookOptions,
} from './scaling';
