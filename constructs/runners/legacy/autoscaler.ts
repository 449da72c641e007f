import { type ApiObject, Duration } from 'cdk8s';
import { AUTOSCALER, BUSY_METRIC, QUEUE_METRIC } from '../../../lib/arc/names';
import { formatDuration } from '../../../lib/duration';
import { propError } from '../../core/props';
import { wholeSeconds } from '../../core/values';
import { Wave } from '../../core/wave';
import { addArcObject } from '../arc-object';
import type { RunnerBase } from '../base';
import type { BusyRunnersOptions, ScheduledMinimum } from '../options/scaling-options';
import type { LegacyRunnerProps } from '../props';
import { legacyCredentials } from './spec';

/** As long as GitHub lets a job run by default. After ARC's own 10 minutes, a longer job would lose its capacity. */
const RESERVATION = Duration.hours(6);

/** The HorizontalRunnerAutoscaler of a legacy kind, unless its count is fixed. */
export function addAutoscaler(fleet: RunnerBase, target: ApiObject, props: LegacyRunnerProps): ApiObject | undefined {
  const { scaling, github, autoscalerName: name = fleet.name, ignoreRules } = props;
  if (!scaling?.autoscaling && props.autoscalerName !== undefined) {
    throw propError(
      fleet,
      'autoscalerName is set, but the count is fixed, so there is no autoscaler. Remove it, or set scaling.',
    );
  }
  if (!scaling?.autoscaling) return undefined;
  const { webhook, busy, queue, scaleDownDelay, schedule } = scaling.autoscaling;
  const spec = {
    scaleTargetRef: { kind: target.kind, name: target.name },
    githubAPICredentialsFrom: legacyCredentials(fleet, github),
    minReplicas: scaling.min,
    maxReplicas: scaling.max,
    scaleDownDelaySecondsAfterScaleOut: scaleDownDelay && wholeSeconds(scaleDownDelay),
    // ARC takes the second metric as the fallback of the first, and only in this order.
    metrics: [
      ...(busy ? [busyMetric(busy)] : []),
      ...(queue ? [{ type: QUEUE_METRIC, repositoryNames: queue.repositories }] : []),
    ],
    scaleUpTriggers: webhook && [trigger(webhook.reservation ?? RESERVATION)],
    scheduledOverrides: schedule?.map((window, index) => override(fleet, window, `scaling.schedule[${index}]`)),
  };
  return addArcObject(fleet, 'autoscaler', AUTOSCALER, {
    metadata: { name },
    spec,
    wave: Wave.AUTOSCALERS,
    ignoreRules,
  });
}

function trigger(reservation: Duration) {
  return { githubEvent: { workflowJob: {} }, duration: formatDuration(wholeSeconds(reservation) * 1000) };
}

function busyMetric({ scaleUpThreshold = 0.8, scaleDownThreshold = 0.3, ...steps }: BusyRunnersOptions) {
  const { scaleUp = { factor: 1.3 }, scaleDown = { factor: 0.7 } } = steps;
  return {
    type: BUSY_METRIC,
    scaleUpThreshold: String(scaleUpThreshold),
    scaleDownThreshold: String(scaleDownThreshold),
    scaleUpFactor: scaleUp.factor?.toString(),
    scaleUpAdjustment: scaleUp.runners,
    scaleDownFactor: scaleDown.factor?.toString(),
    scaleDownAdjustment: scaleDown.runners,
  };
}

function override(fleet: RunnerBase, { min, start, end, repeat, until }: ScheduledMinimum, prop: string) {
  if (until && !repeat) {
    throw propError(fleet, `${prop} has until but no repeat, so until would do nothing. Set repeat, or remove until.`);
  }
  // In UTC and whole seconds, which is how ARC writes a time back.
  const time = (field: string, date: Date) => {
    if (date instanceof Date && !Number.isNaN(date.getTime())) return date.toISOString().replace(/\.\d+Z$/, 'Z');
    throw propError(
      fleet,
      `${prop}.${field} is not a valid Date, so the window has no time. Write it as in new Date("2027-01-04T08:00Z").`,
    );
  };
  return {
    minReplicas: min,
    startTime: time('start', start),
    endTime: time('end', end),
    recurrenceRule: repeat && { frequency: repeat, untilTime: until && time('until', until) },
  };
}
