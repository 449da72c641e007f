// What the features of a cached pod are given, and what each gives back.
import type { Construct } from 'constructs';
import type {
  Container,
  EnvVar,
  PersistentVolumeClaimTemplate,
  PodSpec,
  Volume,
  VolumeMount,
} from 'kubernetes-types/core/v1';
import type { Plan } from '../../../lib/api/disk';
import type { CacheFolder } from '../folders/cache-folder';
import type { Dockerd } from './dockerd';
import type { KeptFolders } from './kept-folders';

export interface KeepOptions {
  /**
   * All that stays on the disk for later jobs.
   *
   * @default the presets that change no build's result, hide nothing in the runner's image, and can work in its pod
   */
  readonly keep?: readonly CacheFolder[];

  /**
   * What stays on the disk beside the default presets.
   *
   * @default nothing more
   */
  readonly alsoKeep?: readonly CacheFolder[];

  /**
   * Whether the actions that warmfleet knows are adapted to the disk. `actions/setup-go`, for one, then downloads no
   * archive of a folder that is warm, and a `container:` job gets the kept folders. A workflow can opt out with the variable `WARMFLEET_ADAPT: false`.
   *
   * @default true
   */
  readonly adaptActions?: boolean;

  /**
   * Whether a fork's pull request gets the pod's dockerd. That is privileged, so with it the job can reach every scope
   * on its disk, and change what later jobs run.
   *
   * @default only on a pool that discards its disks and takes no snapshots
   */
  readonly dockerForForks?: boolean;
}

/** All that a pod needs to know of its pool. */
export interface PoolFacts extends Pick<Plan, 'limit' | 'shared' | 'discards'> {
  /** The construct, for errors. */
  readonly construct: Construct;
  readonly name: string;
  readonly namespaces: readonly string[];
  readonly nonRoot: boolean;
  /** Its pods wait until the controller has reserved a disk. */
  readonly gated: boolean;
  readonly claim: PersistentVolumeClaimTemplate;
  /** Gives the pool a ConfigMap with the program in this namespace, and returns its name. */
  readonly programIn: (namespace: string) => string;
}

/** What the cache needs to know of a fleet, beyond its pod. */
export interface FleetFacts {
  readonly namespace: string;
  /** Whether ARC's legacy controller runs it, whose images have hooks of their own. */
  readonly legacy: boolean;
  readonly dockerd?: Dockerd;
  /** A volume that prepare-cache fills with the runner's `externals`, as one more init container would take a second. */
  readonly externals?: string;
  /** Whether a `container:` job runs in a pod of its own. */
  readonly jobPods: boolean;
}

export interface CachePlan {
  /** The construct that errors name. */
  readonly owner: Construct;
  readonly pool: PoolFacts;
  readonly fleet: FleetFacts;
  /** The pod without its cache. */
  readonly pod: PodSpec;
  readonly folders: KeptFolders;
  /** Those of the kept folders that the user has named. */
  readonly named: readonly CacheFolder[];
  readonly adaptsActions: boolean;
  /** What the program in the pod is told. */
  readonly program: Plan;
}

/** What a feature adds to one of the pod's own containers. */
export interface ContainerPart {
  readonly name: string;
  readonly env?: readonly EnvVar[];
  readonly volumeMounts?: readonly VolumeMount[];
  /** New names for the container's own variables. */
  readonly renames?: Readonly<Record<string, string>>;
  /** Fields that take the place of the container's own. */
  readonly replaces?: Partial<Container>;
}

export interface PodPart {
  readonly changes?: readonly ContainerPart[];
  /** These go before the pod's own, and the containers after. */
  readonly initContainers?: readonly Container[];
  readonly containers?: readonly Container[];
  readonly volumes?: readonly Volume[];
}

export type Feature = (plan: CachePlan) => PodPart;
