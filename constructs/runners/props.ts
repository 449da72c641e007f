import type { Duration } from 'cdk8s';
import type { ISecret, IServiceAccount } from 'cdk8s-plus-27';
import type {
  Affinity,
  Container,
  EnvFromSource,
  PodSecurityContext,
  ResourceRequirements,
  SecurityContext,
  Toleration,
  TopologySpreadConstraint,
  Volume,
  VolumeMount,
} from 'kubernetes-types/core/v1';
import type { CacheOptions } from '../cache';
import { OBJECT_PROPS, type ObjectProps } from '../core/naming';
import {
  DURATION,
  ENVIRONMENT,
  FLAG,
  hasMember,
  type KnownProps,
  LIST,
  MAP,
  oneOf,
  optional,
  PLAIN_TEXT,
  required,
  TEXT,
  TEXT_LIST,
  TEXT_MAP,
} from '../core/props';
import type { CloudIdentity } from './options/cloud-identity';
import type { ContainerMode } from './options/container-mode';
import type { GitHub } from './options/github';
import type { PodOverrides } from './pod/overrides';
import type { Environment } from './pod/parts';
import type { Scaling } from './options/scaling';

/** What every kind of runner takes, with the same meaning. */
export interface RunnerProps extends ObjectProps {
  /** Where the runners register. */
  readonly github: GitHub;

  /**
   * More labels for `runs-on`. A runner always answers to its name. The legacy kinds also answer to their OS and
   * architecture: those named here, or else in `nodeSelector`, or else `linux` and `x64`.
   *
   * @default no more
   */
  readonly labels?: readonly string[];

  /**
   * The folders that are kept from job to job, and the pool that their disk comes from.
   *
   * @default every job starts on an empty disk
   */
  readonly cache?: CacheOptions;

  /**
   * The runner's image. GitHub stops sending jobs to a runner that is 30 days behind its latest release, and those
   * of a RunnerScaleSet cannot update themselves.
   *
   * @default "ghcr.io/actions/actions-runner:latest" for a RunnerScaleSet; otherwise
   * "summerwind/actions-runner:ubuntu-22.04", or "summerwind/actions-runner-dind:ubuntu-22.04" with Docker inside it
   */
  readonly image?: string;

  /**
   * What the runner's container runs, for an image that keeps the runner somewhere else.
   *
   * @default ["/home/runner/run.sh"] for a RunnerScaleSet, or ["cmd.exe", "/c", "run.cmd"] on Windows; otherwise the
   * image's entrypoint
   */
  readonly command?: readonly string[];

  /**
   * The arguments of `command`.
   *
   * @default none
   */
  readonly args?: readonly string[];

  /**
   * The OS of the nodes that the runners run on. Windows needs an `image` of your own, and has no container mode.
   *
   * @default the one in `nodeSelector`, or else Linux on any node
   */
  readonly os?: 'linux' | 'windows';

  /**
   * When a node pulls the runner's image.
   *
   * @default "Always", so that a tag that moves is followed
   */
  readonly imagePullPolicy?: 'Always' | 'IfNotPresent' | 'Never';

  /**
   * Secrets for pulling the pod's images.
   *
   * @default none
   */
  readonly imagePullSecrets?: readonly ISecret[];

  /**
   * The runner container's requests and limits.
   *
   * @default none
   */
  readonly resources?: ResourceRequirements;

  /**
   * The runner container's environment, which jobs inherit.
   *
   * @default only what the other props need
   */
  readonly env?: Environment;

  /**
   * ConfigMaps and Secrets whose keys all become variables of the runner container.
   *
   * @default none
   */
  readonly envFrom?: readonly EnvFromSource[];

  /**
   * More volumes for the pod. With a Docker sidecar, one named `work` takes the place of the workspace's emptyDir.
   *
   * @default none
   */
  readonly volumes?: readonly Volume[];

  /**
   * Where the runner container mounts them.
   *
   * @default none
   */
  readonly volumeMounts?: readonly VolumeMount[];

  /**
   * Containers that run before the runner, once the cache is ready.
   *
   * @default none
   */
  readonly initContainers?: readonly Container[];

  /**
   * Containers that run beside the runner.
   *
   * @default none
   */
  readonly sidecars?: readonly Container[];

  /**
   * Labels that a node must have.
   *
   * @default any node
   */
  readonly nodeSelector?: Readonly<Record<string, string>>;

  /**
   * Taints that the pod tolerates.
   *
   * @default none
   */
  readonly tolerations?: readonly Toleration[];

  /**
   * Nodes and pods that the pod keeps near to or away from.
   *
   * @default none
   */
  readonly affinity?: Affinity;

  /**
   * How the pods spread over nodes or zones.
   *
   * @default the scheduler's own
   */
  readonly topologySpreadConstraints?: readonly TopologySpreadConstraint[];

  /**
   * The pod's PriorityClass.
   *
   * @default the cluster's default
   */
  readonly priorityClassName?: string;

  /**
   * The pod's RuntimeClass, such as a sandbox.
   *
   * @default the cluster's default
   */
  readonly runtimeClassName?: string;

  /**
   * Kubernetes labels on the pod.
   *
   * @default only ARC's
   */
  readonly podLabels?: Readonly<Record<string, string>>;

  /**
   * Annotations on the pod.
   *
   * @default only ARC's
   */
  readonly podAnnotations?: Readonly<Record<string, string>>;

  /**
   * The pod's security context, with its `fsGroup`.
   *
   * @default none, but for `fsGroup: 1001` in Kubernetes mode, so that the runner can write to its work volume
   */
  readonly securityContext?: PodSecurityContext;

  /**
   * The runner container's security context.
   *
   * @default none
   */
  readonly containerSecurityContext?: SecurityContext;

  /**
   * An existing account to run as. In Kubernetes mode it is granted what job pods need.
   *
   * @default one of its own; on the legacy kinds only with `identity` or Kubernetes mode
   */
  readonly serviceAccount?: IServiceAccount;

  /**
   * Who jobs are to a cloud or a vault.
   *
   * @default nobody
   */
  readonly identity?: CloudIdentity;

  /**
   * How long a running job may go on once its pod is evicted or deleted.
   *
   * @default 15 seconds on the legacy kinds; a RunnerScaleSet cancels the job at once
   */
  readonly gracefulStop?: Duration;

  /**
   * Keeps Karpenter and cluster-autoscaler from evicting a runner, or a job's pod in Kubernetes mode, to free its node.
   * An idle runner holds its node too.
   *
   * @default false
   */
  readonly preventEviction?: boolean;

  /**
   * Changes to a container or a volume by its name, and to fields of the pod that have no prop.
   *
   * @default none
   */
  readonly overrides?: PodOverrides;
}

/** The props of a RunnerSet and of a RunnerDeployment. */
export interface LegacyRunnerProps extends RunnerProps {
  /**
   * How many runners there are.
   *
   * @default Scaling.fixed(1)
   */
  readonly scaling?: Scaling<'fixed' | 'onWebhook' | 'onQueuedRuns' | 'onBusyRunners'>;

  /**
   * How jobs run containers.
   *
   * @default ContainerMode.dockerSidecar(), or ContainerMode.none() on Windows
   */
  readonly containerMode?: ContainerMode<'none' | 'dockerSidecar' | 'dockerInRunner' | 'kubernetes'>;

  /**
   * The name of the HorizontalRunnerAutoscaler, to take over one that exists.
   *
   * @default the runners' name
   */
  readonly autoscalerName?: string;
}

export const RUNNER_PROPS: KnownProps<Omit<LegacyRunnerProps, 'autoscalerName'>> = {
  ...OBJECT_PROPS,
  affinity: optional(MAP),
  args: optional(TEXT_LIST),
  cache: optional(MAP),
  command: optional(TEXT_LIST),
  containerMode: optional(),
  containerSecurityContext: optional(MAP),
  env: optional(ENVIRONMENT),
  envFrom: optional(LIST),
  github: required(hasMember('GitHub.organization(name)', 'scope')),
  gracefulStop: optional(DURATION),
  identity: optional(hasMember('CloudIdentity.aws(roleArn)', 'provider')),
  image: optional(TEXT),
  imagePullPolicy: optional(TEXT),
  imagePullSecrets: optional(LIST),
  initContainers: optional(LIST),
  labels: optional({ ...LIST, entries: PLAIN_TEXT }),
  nodeSelector: optional(TEXT_MAP),
  os: optional(oneOf('linux', 'windows')),
  overrides: optional(MAP),
  podAnnotations: optional(TEXT_MAP),
  podLabels: optional(TEXT_MAP),
  preventEviction: optional(FLAG),
  priorityClassName: optional(TEXT),
  resources: optional(MAP),
  runtimeClassName: optional(TEXT),
  scaling: optional(),
  securityContext: optional(MAP),
  serviceAccount: optional(),
  sidecars: optional(LIST),
  tolerations: optional(LIST),
  topologySpreadConstraints: optional(LIST),
  volumeMounts: optional(LIST),
  volumes: optional(LIST),
};

export const LEGACY_PROPS: KnownProps<LegacyRunnerProps> = { ...RUNNER_PROPS, autoscalerName: optional(TEXT) };
