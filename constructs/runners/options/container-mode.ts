import type { Size } from 'cdk8s';
import type { ResourceRequirements, VolumeMount } from 'kubernetes-types/core/v1';
import { checkProps, FLAG, type KnownProps, LIST, MAP, optional, required, SIZE } from '../../core/props';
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
export interface WorkVolumeOptions {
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

const DOCKER: KnownProps<DockerOptions> = { registryMirror: optional(), mtu: optional() };
const IN_RUNNER: KnownProps<DockerInRunnerOptions> = { ...DOCKER, rootless: optional(FLAG) };
const SIDECAR: KnownProps<DockerSidecarOptions> = {
  ...DOCKER,
  image: optional(),
  resources: optional(MAP),
  args: optional(LIST),
  env: optional(MAP),
  volumeMounts: optional(LIST),
};
const WORK_VOLUME: KnownProps<WorkVolumeOptions> = {
  storageClassName: required(),
  size: optional(SIZE),
  accessMode: optional(),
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
    return new ContainerMode('kubernetes', undefined, workVolume);
  }

  /** As `kubernetes`, but the workspace is copied to the job's pod and back. For a RunnerScaleSet. */
  static kubernetesNoVolume(): ContainerMode<'kubernetesNoVolume'> {
    return new ContainerMode('kubernetesNoVolume');
  }

  private constructor(
    /** The method that made it. Each kind of runner takes only the modes that ARC has for it. */
    readonly mode: Mode,
    /** @internal */
    readonly docker?: DockerSidecarOptions & DockerInRunnerOptions,
    /** @internal */
    readonly workVolume?: WorkVolumeOptions,
  ) {}

  /**
   * Whether steps run in pods that the runner creates.
   *
   * @internal
   */
  get usesJobPods(): boolean {
    return this.mode === 'kubernetes' || this.mode === 'kubernetesNoVolume';
  }
}
