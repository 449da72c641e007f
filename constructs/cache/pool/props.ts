import type { Duration, Size } from 'cdk8s';
import type { IWarmfleetController } from '../../controller/reference';
import { OBJECT_PROPS, type ObjectProps } from '../../core/naming';
import {
  CONTROLLER,
  DURATION,
  FLAG,
  type KnownProps,
  hasMember,
  oneOf,
  optional,
  required,
  SIZE,
  NUMBER,
  TEXT,
  TEXT_LIST,
  MAP,
} from '../../core/props';
import type { CachePool } from './cache-pool';
import type { DiskType } from '../disks/disk-type';
import type { AfterJob, CacheScope, Placement } from './enums';

export interface SnapshotOptions {
  /**
   * The shortest time between two snapshots.
   *
   * @default Duration.hours(1)
   */
  readonly every?: Duration;

  /**
   * How many ready snapshots are kept. Each also keeps the disk that it was taken of.
   *
   * @default 2
   */
  readonly keep?: number;

  /**
   * A VolumeSnapshotClass of your own.
   *
   * @default one that is made from `disk`, and named like the pool
   */
  readonly className?: string;
}

export const SNAPSHOT_OPTIONS: KnownProps<SnapshotOptions> = {
  className: optional(TEXT),
  every: optional(DURATION),
  keep: optional(NUMBER),
};

export interface CachePoolProps extends ObjectProps {
  /** The controller that recycles the disks. */
  readonly controller: IWarmfleetController;

  /** The driver that makes the disks. A change applies to new disks, and the old ones serve until they retire. */
  readonly disk: DiskType;

  /** The size of each disk. When it grows, smaller disks are retired. */
  readonly size: Size;

  /**
   * Every namespace that may use the disks. Whoever may create a pod in one of them can mount a whole disk.
   *
   * @default the pool's own namespace
   */
  readonly namespaces?: readonly string[];

  /**
   * Whether repositories are kept apart on each disk.
   *
   * @default CacheScope.REPOSITORY, or that of `cloneFrom`
   */
  readonly scope?: CacheScope;

  /**
   * The zones in which disks are made.
   *
   * @default wherever the scheduler puts the job
   */
  readonly zones?: readonly string[];

  /**
   * When a claim gets its disk. `Immediate` ignores where the pod can run, so it suits only disks that every node can
   * reach.
   *
   * @default "WaitForFirstConsumer"
   */
  readonly volumeBindingMode?: 'WaitForFirstConsumer' | 'Immediate';

  /**
   * How a runner gets its disk.
   *
   * @default Placement.SCHEDULER
   */
  readonly placement?: Placement;

  /**
   * With `Placement.WARMEST_FIRST`, how long a runner waits for a disk whose job is ending, before it takes a new one.
   * Each time that all runners' waits add up to this, the pool grows by a disk, so set it to about what a cold job
   * loses. At most 5 minutes.
   *
   * @default Duration.minutes(1)
   */
  readonly detachWait?: Duration;

  /**
   * With `Placement.WARMEST_FIRST`, how long a runner may be unschedulable beside its disk before it gives the disk up.
   * Allow for the time that a new node takes to join. It does not wait so long once another node has room.
   *
   * @default Duration.minutes(2)
   */
  readonly scheduleTimeout?: Duration;

  /**
   * How many idle disks are kept. Those that no job has used or whose job was cut short go first, and then the least recently used.
   *
   * @default twice the sum of its fleets' maximums, plus `spares`. No limit if a fleet is paused, or any user has no known maximum
   */
  readonly maxIdle?: number;

  /**
   * How long a disk may go unneeded before it is deleted.
   *
   * @default Duration.days(4), so caches outlast a weekend
   */
  readonly idleTimeout?: Duration;

  /**
   * How old a disk may get, even if it is always busy.
   *
   * @default Duration.days(30)
   */
  readonly maxAge?: Duration;

  /**
   * What happens to a disk when its job ends.
   *
   * @default AfterJob.REUSE
   */
  readonly afterJob?: AfterJob;

  /**
   * Snapshot the disk of a job that passed, and start new disks from the newest snapshot. While the controller is down,
   * a job that finds no idle disk waits, unless `cloneTimeout` is 0.
   *
   * @default no snapshots
   */
  readonly snapshots?: SnapshotOptions;

  /**
   * New disks start from this pool's newest ready snapshot, so jobs here can read all that its jobs left. This also
   * writes that pool's consent. While the controller is down, a job that finds no idle disk waits, unless `cloneTimeout` is 0.
   *
   * @default the pool itself, if it has `snapshots`
   */
  readonly cloneFrom?: CachePool;

  /**
   * Clones are made ahead of demand until this many warm disks are idle.
   *
   * @default 0
   */
  readonly spares?: number;

  /**
   * How long a job waits for a clone before it takes a blank disk, at most 8 minutes. With 0 it never waits, and only
   * spares are clones.
   *
   * @default Duration.minutes(2)
   */
  readonly cloneTimeout?: Duration;

  /**
   * Change it to throw every cache away. A disk in use goes when its job ends.
   *
   * @default "1"
   */
  readonly epoch?: string;

  /**
   * What happens to the disks and snapshots when the pool is deleted.
   *
   * @default "Delete"
   */
  readonly whenDeleted?: 'Delete' | 'Retain';

  /**
   * A disk with more than this percentage of its bytes or inodes in use drops the scope that was used longest
   * ago, and then the next if need be.
   *
   * @default 85
   */
  readonly emptyAbovePercent?: number;

  /**
   * Whether runners ready their disk as their own user, for namespaces at the "restricted" Pod Security level. Their
   * pods then get an `fsGroup`, which the driver must honour, and cannot keep Docker's layers.
   *
   * @default false: an init container runs as root, within the "baseline" level
   */
  readonly nonRoot?: boolean;
}

export const POOL_PROPS: KnownProps<CachePoolProps> = {
  ...OBJECT_PROPS,
  afterJob: optional(),
  cloneFrom: optional(hasMember('new CachePool(chart, id, props)', 'claimTemplate')),
  cloneTimeout: optional(DURATION),
  controller: required(CONTROLLER),
  detachWait: optional(DURATION),
  disk: required(hasMember('DiskType.ebs()', 'mountOptions')),
  emptyAbovePercent: optional(),
  epoch: optional(),
  idleTimeout: optional(DURATION),
  maxAge: optional(DURATION),
  maxIdle: optional(),
  namespaces: optional(TEXT_LIST),
  nonRoot: optional(FLAG),
  placement: optional(),
  scheduleTimeout: optional(DURATION),
  scope: optional(oneOf('Repository', 'Pool')),
  size: required(SIZE),
  snapshots: optional(MAP),
  spares: optional(NUMBER),
  volumeBindingMode: optional(oneOf('WaitForFirstConsumer', 'Immediate')),
  whenDeleted: optional(),
  zones: optional(TEXT_LIST),
};
