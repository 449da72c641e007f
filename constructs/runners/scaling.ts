import type { Duration } from 'cdk8s';

export interface ScalingBounds {
  /**
   * The fewest runners. On a RunnerScaleSet, this many wait idle beside the busy ones.
   *
   * @default 0, or 1 for busy runners with no `queueFallback`
   */
  readonly min?: number;

  /** The most runners at once. */
  readonly max: number;
}

/** A different minimum for a while. Times are fixed instants, so a repeat does not follow daylight saving. */
export interface ScheduledMinimum {
  /** The fewest runners during the window. */
  readonly min: number;

  /** When the first window opens. */
  readonly start: Date;

  /** When the first window closes. */
  readonly end: Date;

  /**
   * How often the window comes back.
   *
   * @default it does not
   */
  readonly repeat?: 'Daily' | 'Weekly' | 'Monthly' | 'Yearly';

  /**
   * The last moment at which a repeat may open.
   *
   * @default it repeats for ever
   */
  readonly until?: Date;
}

export interface AutoscalingOptions extends ScalingBounds {
  /**
   * How long after adding a runner none is taken away.
   *
   * @default the controller's setting, which is 10 minutes unless changed
   */
  readonly scaleDownDelay?: Duration;

  /**
   * Windows with another minimum. Where they overlap, the first in the list wins.
   *
   * @default `min` always holds
   */
  readonly schedule?: readonly ScheduledMinimum[];
}

export interface WebhookOptions extends AutoscalingOptions {
  /**
   * How long a runner is kept for a job whose completion is never reported. It must cover the wait and the job.
   *
   * @default Duration.hours(6), as long as a job may run
   */
  readonly reservation?: Duration;
}

export interface QueueOptions {
  /**
   * The repositories whose runs are counted, without their owner. An organization's runners need them.
   *
   * @default the repository that the runners belong to
   */
  readonly repositories?: readonly string[];
}

export interface QueuedRunsOptions extends AutoscalingOptions, QueueOptions {}

/** One step up or down: the count is multiplied by `factor`, or changes by a number of `runners`. */
export type ScalingStep =
  { readonly factor: number; readonly runners?: never } | { readonly runners: number; readonly factor?: never };

export interface BusyRunnersOptions extends AutoscalingOptions {
  /**
   * The share of busy runners, up to 1, at which there are more.
   *
   * @default 0.8
   */
  readonly scaleUpThreshold?: number;

  /**
   * The share of busy runners below which there are fewer.
   *
   * @default 0.3
   */
  readonly scaleDownThreshold?: number;

  /**
   * How the count grows.
   *
   * @default { factor: 1.3 }
   */
  readonly scaleUp?: ScalingStep;

  /**
   * How the count shrinks.
   *
   * @default { factor: 0.7 }
   */
  readonly scaleDown?: ScalingStep;

  /**
   * Counts queued runs while there is no runner to measure, so that `min` can be 0.
   *
   * @default no fallback
   */
  readonly queueFallback?: QueueOptions;
}

/** The name of one of the methods of `Scaling`. */
export type ScalingMode = 'fixed' | 'onWebhook' | 'onQueuedRuns' | 'onBusyRunners' | 'onAssignedJobs';

/** @internal */
export interface Autoscaling extends AutoscalingOptions {
  readonly webhook?: WebhookOptions;
  readonly busy?: BusyRunnersOptions;
  readonly queue?: QueueOptions;
}

/** How many runners there are: a fixed number, or one that follows the work. */
export class Scaling<Mode extends ScalingMode = ScalingMode> {
  /** Always this many runners. For every kind. */
  static fixed(runners: number): Scaling<'fixed'> {
    return new Scaling('fixed', runners, runners);
  }

  /** A runner for each job that GitHub assigns. For a RunnerScaleSet. */
  static onAssignedJobs({ min = 0, max }: ScalingBounds): Scaling<'onAssignedJobs'> {
    return new Scaling('onAssignedJobs', min, max);
  }

  /** A runner for each `workflow_job` webhook. For the legacy kinds, with ARC's webhook server switched on. */
  static onWebhook(options: WebhookOptions): Scaling<'onWebhook'> {
    return new Scaling('onWebhook', options.min ?? 0, options.max, { ...options, webhook: options });
  }

  /** A runner for each queued or running job, found by polling GitHub. For the legacy kinds. */
  static onQueuedRuns(options: QueuedRunsOptions): Scaling<'onQueuedRuns'> {
    return new Scaling('onQueuedRuns', options.min ?? 0, options.max, { ...options, queue: options });
  }

  /** More runners when most are busy, and fewer when most are idle. For the legacy kinds. */
  static onBusyRunners(options: BusyRunnersOptions): Scaling<'onBusyRunners'> {
    const { queueFallback: queue, min = queue ? 0 : 1, max } = options;
    return new Scaling('onBusyRunners', min, max, { ...options, busy: options, queue });
  }

  private constructor(
    /** The method that made it. Each kind of runner takes only the modes that ARC has for it. */
    readonly mode: Mode,
    /** The fewest runners, outside any scheduled window. */
    readonly min: number,
    /** The most runners at once. */
    readonly max: number,
    /** @internal */
    readonly autoscaling?: Autoscaling,
  ) {}
}
