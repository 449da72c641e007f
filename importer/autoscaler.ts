// A HorizontalRunnerAutoscaler as a value of Scaling.
import { BUSY_METRIC, QUEUE_METRIC, RUNNER_DEPLOYMENT } from '../lib/arc/names';
import { parseDuration } from '../lib/duration';
import { Field } from '../lib/manifest/field';
import type { ManifestObject } from '../lib/manifest/object';
import { type Call, call } from './code';
import { type Data, mapIn, normalSpec, unlessEmpty, without } from './data';

const BUSY_DEFAULTS = { scaleUpThreshold: 0.8, scaleDownThreshold: 0.3, scaleUpFactor: 1.3, scaleDownFactor: 0.7 };

/** The spec with ARC's defaults written out, and without what ARC writes or ignores. */
export function autoscalerSpec({ spec }: ManifestObject): Field {
  const time = ({ value, text = '' }: Field) =>
    Number.isNaN(Date.parse(text)) ? value : new Date(text).toISOString().replace('.000Z', 'Z');
  const busy = (metric: Field) => {
    const defaults = Object.entries(BUSY_DEFAULTS).filter(
      ([key]) => !key.endsWith('Factor') || !metric.get(key.replace('Factor', 'Adjustment')).isSet,
    );
    const numbers = defaults.map(([key, absent]): [string, unknown] => {
      const given = metric.get(key).value ?? absent;
      return [key, Number.isFinite(Number(given)) ? String(Number(given)) : given];
    });
    return { ...mapIn(metric), ...Object.fromEntries(numbers) };
  };
  const trigger = (given: Field) => {
    const { githubEvent } = mapIn(given);
    const event = new Field(githubEvent).get('workflowJob').value === null ? { workflowJob: {} } : githubEvent;
    return { ...without(mapIn(given), 'amount'), githubEvent: event, duration: given.get('duration').value ?? '10m' };
  };
  const window = (given: Field) => ({
    ...mapIn(given),
    startTime: time(given.get('startTime')),
    endTime: time(given.get('endTime')),
    recurrenceRule: unlessEmpty({
      ...mapIn(given.get('recurrenceRule')),
      untilTime: time(given.get('recurrenceRule', 'untilTime')),
    }),
  });
  return normalSpec({
    ...without(mapIn(spec), 'capacityReservations'),
    scaleTargetRef: { kind: RUNNER_DEPLOYMENT.kind, ...mapIn(spec.get('scaleTargetRef')) },
    metrics: spec
      .get('metrics')
      .items.map((metric) => (metric.get('type').text === BUSY_METRIC ? busy(metric) : metric.value)),
    scaleUpTriggers: spec.get('scaleUpTriggers').items.map(trigger),
    scheduledOverrides: spec.get('scheduledOverrides').items.map(window),
  });
}

function duration(seconds: number | undefined): Call | undefined {
  if (seconds === undefined || seconds < 0 || !Number.isInteger(seconds)) return undefined;
  if (seconds > 0 && seconds % 3600 === 0) return call('Duration.hours', seconds / 3600);
  return seconds > 0 && seconds % 60 === 0 ? call('Duration.minutes', seconds / 60) : call('Duration.seconds', seconds);
}

function scheduleOf(spec: Field): Data[] | undefined {
  const date = ({ text = '' }: Field) => (Number.isNaN(Date.parse(text)) ? undefined : call('new Date', text));
  const windows = spec.get('scheduledOverrides').items.map((window) => {
    const frequency = window.get('recurrenceRule', 'frequency').text;
    const repeat = ['Daily', 'Weekly', 'Monthly', 'Yearly'].find((word) => word === frequency);
    const [start, end] = [date(window.get('startTime')), date(window.get('endTime'))];
    return {
      min: window.get('minReplicas').number,
      start,
      end,
      repeat,
      until: repeat && date(window.get('recurrenceRule', 'untilTime')),
    };
  });
  return unlessEmpty(windows.filter(({ min, start, end }) => min !== undefined && start && end));
}

export function scalingOf(spec: Field): Call {
  const metric = (type: string) => spec.get('metrics').items.find((each) => each.get('type').text === type);
  const [busy, queue] = [metric(BUSY_METRIC), metric(QUEUE_METRIC)];
  const repositories = queue && unlessEmpty(queue.get('repositoryNames').texts);
  const common = {
    min: spec.get('minReplicas').number,
    max: spec.get('maxReplicas').number ?? 1,
    scaleDownDelay: duration(spec.get('scaleDownDelaySecondsAfterScaleOut').number),
    schedule: scheduleOf(spec),
  };
  if (busy) {
    const changed = (key: keyof typeof BUSY_DEFAULTS) => {
      const number = Number(busy.get(key).text);
      return Number.isFinite(number) && number !== BUSY_DEFAULTS[key] ? number : undefined;
    };
    const step = (direction: 'scaleUp' | 'scaleDown') => {
      const runners = busy.get(`${direction}Adjustment`).number;
      return runners === undefined ? unlessEmpty({ factor: changed(`${direction}Factor`) }) : { runners };
    };
    return call('Scaling.onBusyRunners', {
      ...common,
      scaleUpThreshold: changed('scaleUpThreshold'),
      scaleDownThreshold: changed('scaleDownThreshold'),
      scaleUp: step('scaleUp'),
      scaleDown: step('scaleDown'),
      queueFallback: queue && { repositories },
    });
  }
  if (queue) return call('Scaling.onQueuedRuns', { ...common, repositories });
  const reservation = parseDuration(spec.get('scaleUpTriggers', 0, 'duration').text ?? '');
  return call('Scaling.onWebhook', {
    ...common,
    reservation: reservation === 6 * 3.6e6 ? undefined : duration(reservation && reservation / 1000),
  });
}
