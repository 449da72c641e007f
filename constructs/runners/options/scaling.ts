import { show } from '../../../lib/manifest/field';
import { checkProps, propError } from '../../core/props';
import {
  type AssignedJobsOptions,
  type AutoscalingOptions,
  type BusyRunnersOptions,
  checkNestedOptions,
  type QueuedRunsOptions,
  type QueueOptions,
  SCALING_OPTIONS,
  type WebhookOptions,
} from './scaling-options';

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
    if (typeof runners !== 'number') {
      throw propError(
        'Scaling.fixed()',
        `the count is ${show(runners)}, so the number of runners is unknown. Give a number.`,
      );
    }
    return new Scaling('fixed', runners, runners);
  }

  /** A runner for each job that GitHub assigns. For a RunnerScaleSet. */
  static onAssignedJobs(options: AssignedJobsOptions = {}): Scaling<'onAssignedJobs'> {
    checkProps('Scaling.onAssignedJobs()', options, SCALING_OPTIONS.onAssignedJobs);
    return new Scaling('onAssignedJobs', options.min ?? 0, options.max ?? Infinity);
  }

  /** A runner for each `workflow_job` webhook. For the legacy kinds, with ARC's webhook server switched on. */
  static onWebhook(options: WebhookOptions): Scaling<'onWebhook'> {
    checkProps('Scaling.onWebhook()', options, SCALING_OPTIONS.onWebhook);
    return new Scaling('onWebhook', options.min ?? 0, options.max, { ...options, webhook: options });
  }

  /** A runner for each queued or running job, found by polling GitHub. For the legacy kinds. */
  static onQueuedRuns(options: QueuedRunsOptions): Scaling<'onQueuedRuns'> {
    checkProps('Scaling.onQueuedRuns()', options, SCALING_OPTIONS.onQueuedRuns);
    return new Scaling('onQueuedRuns', options.min ?? 0, options.max, { ...options, queue: options });
  }

  /** More runners when most are busy, and fewer when most are idle. For the legacy kinds. */
  static onBusyRunners(options: BusyRunnersOptions): Scaling<'onBusyRunners'> {
    checkProps('Scaling.onBusyRunners()', options, SCALING_OPTIONS.onBusyRunners);
    const { queueFallback: queue, min = queue ? 0 : 1, max } = options;
    return new Scaling('onBusyRunners', min, max, { ...options, busy: options, queue });
  }

  private constructor(
    /** The method that made it. Each kind of runner takes only the modes that ARC has for it. */
    readonly mode: Mode,
    /** The fewest runners, outside any scheduled window. */
    readonly min: number,
    /** The most runners at once, or Infinity. */
    readonly max: number,
    /** @internal */
    readonly autoscaling?: Autoscaling,
  ) {
    if (autoscaling) checkNestedOptions(`Scaling.${mode}()`, autoscaling);
  }
}
