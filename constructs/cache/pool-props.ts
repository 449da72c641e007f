import type { Duration, Size } from 'cdk8s';
import type { IWarmfleetController } from '../controller/reference';
import { OBJECT_PROPS, type ObjectProps } from '../core/naming';
import {
  CONTROLLER,
  DURATION,
  FLAG,
  type KnownProps,
  hasMember,
  LIST,
  oneOf,
  optional,
  required,
  SIZE,
} from '../core/props';
import type { DiskType } from './disk-type';
import type { Placement } from './placement';

export interface CachePoolProps extends ObjectProps {
  /** The controller that recycles the disks. */
  readonly controller: IWarmfleetController;

  /** The driver that makes the disks. A change applies to new disks, and the old ones serve until they retire. */
  readonly disk: DiskType;

  /** The size of each disk. When it grows, smaller disks are retired. */
  readonly size: Size;

  /**
   * Every namespace that may use the disks. Jobs in them can read and change each other's caches.
   *
   * @default the pool's own namespace
   */
  readonly namespaces?: readonly string[];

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
   * @default Placement.SCHEDULER, which can never block a job
   */
  readonly placement?: Placement;

  /**
   * With `Placement.WARMEST_FIRST`, how long a runner waits for a disk that is detaching before it takes a new one.
   * At most 10 seconds.
   *
   * @default Duration.seconds(5)
   */
  readonly detachWait?: Duration;

  /**
   * With `Placement.WARMEST_FIRST`, how long a runner may be unschedulable beside its disk before it gives the disk up.
   * Allow for the time that a new node takes to join.
   *
   * @default Duration.minutes(2)
   */
  readonly scheduleTimeout?: Duration;

  /**
   * How many idle disks are kept. The least recently used go first.
   *
   * @default the sum of its runners' maximums, or no limit if any user of the pool has no known maximum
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
   * Change it to throw every cache away. A disk in use goes when its job ends.
   *
   * @default "1"
   */
  readonly epoch?: string;

  /**
   * What happens to the disks when the pool is deleted.
   *
   * @default "Delete"
   */
  readonly whenDeleted?: 'Delete' | 'Retain';

  /**
   * A disk with more than this percentage of its bytes or inodes in use is emptied before a runner starts on it.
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
  controller: required(CONTROLLER),
  detachWait: optional(DURATION),
  disk: required(hasMember('DiskType.ebs()', 'mountOptions')),
  emptyAbovePercent: optional(),
  epoch: optional(),
  idleTimeout: optional(DURATION),
  maxAge: optional(DURATION),
  maxIdle: optional(),
  namespaces: optional(LIST),
  nonRoot: optional(FLAG),
  placement: optional(),
  scheduleTimeout: optional(DURATION),
  size: required(SIZE),
  volumeBindingMode: optional(oneOf('WaitForFirstConsumer', 'Immediate')),
  whenDeleted: optional(),
  zones: optional(LIST),
};
