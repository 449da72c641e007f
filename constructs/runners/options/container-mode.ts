import type { Size } from 'cdk8s';
import type { PodSpec, ResourceRequirements, VolumeMount } from 'kubernetes-types/core/v1';
import {
  checkProps,
  ENVIRONMENT,
  FLAG,
  type KnownProps,
  LIST,
  MAP,
  NUMBER,
  optional,
  required,
  SIZE,
  TEXT,
  TEXT_LIST,
} from '../../core/props';
import type { Environment } from '../pod/parts';

export interface DockerOptions {
  /**
   * The address of a registry that dockerd asks before Docker Hub.
   *
   * @default none, or the legacy controller's setting
   */
  readonly registryMirror?: string;

  /**
   * The MTU of Docker's networks. Downloads hang when it is above that of the pod's network.
   *
   * @default Docker's own, which is 1500
   */
  readonly mtu?: number;
}

export interface DockerInRunnerOptions extends DockerOptions {
  /**
   * Whether dockerd runs as the runner's user, and so keeps its layers in that user's home.
   *
   * @default true if the runner's image has "rootless" in its name
   */
  readonly rootless?: boolean;
}

export interface DockerSidecarOptions extends DockerOptions {
  /**
   * The sidecar's image. `mtu` needs Docker 24 or later.
   *
   * @default "docker:dind"
   */
  readonly image?: string;

  /**
   * The sidecar's requests and limits. Image builds and job containers run here, not in the runner.
   *
   * @default none
   */
  readonly resources?: ResourceRequirements;

  /**
   * More arguments for dockerd.
   *
   * @default none
   */
  readonly args?: readonly string[];

  /**
   * The sidecar's environment. `DOCKER_GROUP_GID` is the group that may use the socket.
   *
   * @default the group is `docker` in the default runner image
   */
  readonly env?: Environment;

  /**
   * Mounts of the runner's `volumes` in the sidecar.
   *
   * @default none
   */
  readonly volumeMounts?: readonly VolumeMount[];
}

/** The volume that carries the workspace from the runner to a job's pods. Each job gets a new one. */
export interface WorkVolumeOptions extends JobPodOptions {
  /** Its StorageClass, which should delete its disks. Not a pool's. */
  readonly storageClassName: string;

  /**
   * Its size.
   *
   * @default Size.gibibytes(10)
   */
  readonly size?: Size;

  /**
   * Its access mode.
   *
   * @default "ReadWriteOnce", which keeps a job's pods on the runner's node
   */
  readonly accessMode?: 'ReadWriteOnce' | 'ReadWriteMany';
}

/** What the runner's container hooks merge into each job's pod. */
export interface JobPodTemplate {
  /**
   * The pod's labels and annotations.
   *
   * @default only the hooks' own
   */
  readonly metadata?: { readonly labels?: Record<string, string>; readonly annotations?: Record<string, string> };

  /**
   * Fields of the pod's spec. The container named `$job` is merged into the job's own, and any other runs beside it.
   *
   * @default only the hooks' own
   */
  readonly spec?: Partial<PodSpec>;
}

export interface JobPodOptions {
  /**
   * Settings for job pods, such as their resources. It is kept in the ConfigMap `<name>-job-pod`.
   *
   * @default job pods have no requests, limits or ServiceAccount of their own
   */
  readonly jobPodTemplate?: JobPodTemplate;

  /**
   * With false, a job without `container:` runs its steps in the runner, where they have the runner's right to create
   * pods and read Secrets. For a RunnerScaleSet.
   *
   * @default true, so such a job fails
   */
  readonly requireJobContainer?: boolean;
}

const JOB_PODS: KnownProps<JobPodOptions> = { jobPodTemplate: optional(MAP), requireJobContainer: optional(FLAG) };
const JOB_POD_TEMPLATE: KnownProps<JobPodTemplate> = { metadata: optional(MAP), spec: optional(MAP) };
const DOCKER: KnownProps<DockerOptions> = { registryMirror: optional(TEXT), mtu: optional(NUMBER) };
const IN_RUNNER: KnownProps<DockerInRunnerOptions> = { ...DOCKER, rootless: optional(FLAG) };
const SIDECAR: KnownProps<DockerSidecarOptions> = {
  ...DOCKER,
  image: optional(TEXT),
  resources: optional(MAP),
  args: optional(TEXT_LIST),
  env: optional(ENVIRONMENT),
  volumeMounts: optional(LIST),
};
const WORK_VOLUME: KnownProps<WorkVolumeOptions> = {
  ...JOB_PODS,
  storageClassName: required(TEXT),
  size: optional(SIZE),
  accessMode: optional(TEXT),
};

/** The name of one of the methods of `ContainerMode`. */
export type ContainerModeName = 'none' | 'dockerSidecar' | 'dockerInRunner' | 'kubernetes' | 'kubernetesNoVolume';

/** How a job runs containers. */
export class ContainerMode<Mode extends ContainerModeName = ContainerModeName> {
  /** Jobs cannot run containers, and nothing is privileged. For every kind. */
  static none(): ContainerMode<'none'> {
    return new ContainerMode('none');
  }

  /** dockerd runs in a privileged container beside the runner. For every kind. */
  static dockerSidecar(options: DockerSidecarOptions = {}): ContainerMode<'dockerSidecar'> {
    checkProps('ContainerMode.dockerSidecar()', options, SIDECAR);
    return new ContainerMode('dockerSidecar', options);
  }

  /** dockerd runs in the runner's own container, which is privileged and whose image must have it. For the legacy kinds. */
  static dockerInRunner(options: DockerInRunnerOptions = {}): ContainerMode<'dockerInRunner'> {
    checkProps('ContainerMode.dockerInRunner()', options, IN_RUNNER);
    return new ContainerMode('dockerInRunner', options);
  }

  /** Each job names a `container:`, which runs as a pod of its own. Nothing is privileged. For every kind. */
  static kubernetes(workVolume: WorkVolumeOptions): ContainerMode<'kubernetes'> {
    checkProps('ContainerMode.kubernetes()', workVolume, WORK_VOLUME);
    return new ContainerMode('kubernetes', undefined, workVolume, workVolume);
  }

  /** As `kubernetes`, but the workspace is copied to the job's pod and back. For a RunnerScaleSet. */
  static kubernetesNoVolume(options: JobPodOptions = {}): ContainerMode<'kubernetesNoVolume'> {
    checkProps('ContainerMode.kubernetesNoVolume()', options, JOB_PODS);
    return new ContainerMode('kubernetesNoVolume', undefined, undefined, options);
  }

  private constructor(
    /** The method that made it. Each kind of runner takes only the modes that ARC has for it. */
    readonly mode: Mode,
    /** @internal */
    readonly docker?: DockerSidecarOptions & DockerInRunnerOptions,
    /** @internal */
    readonly workVolume?: WorkVolumeOptions,
    /** @internal */
    readonly jobPods?: JobPodOptions,
  ) {
    checkProps(`ContainerMode.${mode}()`, jobPods?.jobPodTemplate ?? {}, JOB_POD_TEMPLATE, 'jobPodTemplate');
  }

  /**
   * Whether some jobs run their steps in the runner's own container, where they see its cache and identity.
   *
   * @internal
   */
  get runsStepsInRunner(): boolean {
    return !this.usesJobPods || this.jobPods?.requireJobContainer === false;
  }

  /**
   * Whether steps run in pods that the runner creates.
   *
   * @internal
   */
  get usesJobPods(): boolean {
    return this.mode === 'kubernetes' || this.mode === 'kubernetesNoVolume';
  }
}
