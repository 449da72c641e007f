import type { Duration } from 'cdk8s';
import {
  checkProps,
  DURATION,
  hasMember,
  type KnownProps,
  LIST,
  MAP,
  NUMBER,
  optional,
  required,
  TEXT,
  TEXT_LIST,
} from '../../core/props';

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

export interface AssignedJobsOptions extends Pick<ScalingBounds, 'min'> {
  /**
   * The most runners at once.
   *
   * @default no maximum
   */
  readonly max?: number;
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

const BOUNDS: KnownProps<ScalingBounds> = { min: optional(NUMBER), max: required(NUMBER) };
const AUTOSCALING: KnownProps<AutoscalingOptions> = {
  ...BOUNDS,
  scaleDownDelay: optional(DURATION),
  schedule: optional(LIST),
};

/** By the method of Scaling that takes them. */
export const SCALING_OPTIONS = {
  onAssignedJobs: { ...BOUNDS, max: optional(NUMBER) },
  onWebhook: { ...AUTOSCALING, reservation: optional(DURATION) },
  onQueuedRuns: { ...AUTOSCALING, repositories: optional(TEXT_LIST) },
  onBusyRunners: {
    ...AUTOSCALING,
    scaleUpThreshold: optional(NUMBER),
    scaleDownThreshold: optional(NUMBER),
    scaleUp: optional(hasMember('{ factor: 1.3 } or { runners: 2 }')),
    scaleDown: optional(hasMember('{ factor: 0.7 } or { runners: 1 }')),
    queueFallback: optional(MAP),
  },
};

const WINDOW: KnownProps<ScheduledMinimum> = {
  min: required(NUMBER),
  start: required(),
  end: required(),
  repeat: optional(TEXT),
  until: optional(),
};

/** Checks the objects inside the options of a legacy kind's autoscaler. */
export function checkNestedOptions(call: string, options: BusyRunnersOptions): void {
  const { schedule = [], queueFallback = {} } = options;
  for (const [index, window] of schedule.entries()) checkProps(call, window, WINDOW, `schedule[${index}]`);
  checkProps(call, queueFallback, { repositories: optional(TEXT_LIST) }, 'queueFallback');
  for (const step of ['scaleUp', 'scaleDown'] as const) {
    const given: { factor?: number; runners?: number } = options[step] ?? {};
    checkProps(call, given, { factor: optional(NUMBER), runners: optional(NUMBER) }, step);
  }
}
