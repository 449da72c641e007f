import { BUSY_METRIC, QUEUE_METRIC } from '../../arc/names';
import { autoscalers, measuresBusyRunners, metricOf } from '../../arc/autoscaler';
import type { Field } from '../../manifest/field';
import type { Manifests } from '../../manifest/manifests';
import { didYouMean } from '../../manifest/spelling';
import { each, rules } from '../rule';
import { parseDecimal } from '../schema/formats';

const STOPS = 'so ARC stops scaling this fleet.';
const DEFAULT_THRESHOLDS = { up: 0.8, down: 0.3 };

const busyMetrics = (manifests: Manifests) => autoscalers(manifests).flatMap((one) => metricOf(one, BUSY_METRIC) ?? []);

/** NaN, which fails every comparison, for what another rule reports as unreadable. */
function decimal(field: Field, fallback = NaN): number {
  return field.isSet && field.value !== '' ? (parseDecimal(field.text) ?? NaN) : fallback;
}

export const METRIC_RULES = rules({
  'metrics-unsupported': {
    summary: `A metric's type is unknown, or there are several, other than \`${BUSY_METRIC}\` followed by the queue metric.`,
    check: each(autoscalers, function* ({ spec, metrics }) {
      const known = [BUSY_METRIC, QUEUE_METRIC];
      const types = metrics.map((metric) => metric.get('type'));
      const unknown = types.filter(({ text }) => !known.includes(text ?? ''));
      for (const type of unknown) {
        const remedy = didYouMean(type.text ?? '', known, `Use ${known.join(' or ')}.`);
        yield type.fault(`is ${type.shown}, which is no metric, ${STOPS}`, remedy);
      }
      const order = types
        .slice(0, 3)
        .map(({ text }) => text)
        .join(' then ');
      if (unknown.length > 0 || types.length < 2 || order === known.join(' then ')) return;
      const at = spec.get('metrics');
      yield at.fault(
        `has ${order}, which ARC cannot combine, so it stops scaling this fleet once the first asks for no runner.`,
        `Keep one, or list ${known.join(' then ')}.`,
      );
    }),
  },
  'queue-metric-repositories': {
    summary:
      "The queue metric has no `repositoryNames` for an organization, has them with an owner, or scales an enterprise's runners.",
    check: each(autoscalers, function* (autoscaler) {
      const metric = metricOf(autoscaler, QUEUE_METRIC);
      const scope = autoscaler.target?.scope;
      if (!metric || scope?.startsWith('repository')) return;
      const names = metric.get('repositoryNames');
      if (scope?.startsWith('enterprise')) {
        const at = metric.get('type');
        yield at.fault(
          `counts the jobs of repositories, which ARC cannot do for the ${scope}, ${STOPS}`,
          `Scale on webhooks, or on ${BUSY_METRIC} alone.`,
        );
        return;
      }
      if (scope !== undefined && names.isEmpty) {
        yield names.fault(
          `names no repository, but ARC cannot list the jobs of the whole ${scope}, ${STOPS}`,
          'List the repositories whose jobs count.',
        );
      }
      for (const name of names.items.filter(({ text }) => text?.includes('/'))) {
        yield name.fault(
          `is ${name.shown}, but ARC puts the organization before it and finds no such repository, ${STOPS}`,
          'Leave the owner out.',
          { warningOnly: scope === undefined },
        );
      }
    }),
  },
  'busy-thresholds': {
    summary: 'The thresholds do not keep to 0 < `scaleDownThreshold` < `scaleUpThreshold` ≤ 1.',
    check: each(busyMetrics, function* (metric) {
      const [upField, downField] = [metric.get('scaleUpThreshold'), metric.get('scaleDownThreshold')];
      const [up, down] = [decimal(upField, DEFAULT_THRESHOLDS.up), decimal(downField, DEFAULT_THRESHOLDS.down)];
      const panic = "and ARC's controller can crash on a fleet of one.";
      if (up > 1) {
        yield upField.fault(
          `is ${upField.shown}, but the busy share is at most 1, so the fleet never grows, ${panic}`,
          'Write a share, such as "0.8".',
        );
      }
      if (down <= 0) {
        yield downField.fault(
          `is ${downField.shown}, but the busy share is never below 0, so the fleet never shrinks, ${panic}`,
          'Write a share above 0, such as "0.3".',
        );
      } else if (down >= up) {
        yield (downField.isSet ? downField : upField).fault(
          `makes the fleet grow from ${up} busy and shrink below ${down}, so it never holds steady.`,
          'Put scaleDownThreshold below scaleUpThreshold.',
        );
      }
    }),
  },
  'busy-steps': {
    summary:
      '`scaleUpFactor` is not above 1, `scaleDownFactor` is not from 0 to below 1, or either stands beside an adjustment.',
    check: each(busyMetrics, function* (metric) {
      for (const direction of ['Up', 'Down']) {
        const [factor, adjustment] = [metric.get(`scale${direction}Factor`), metric.get(`scale${direction}Adjustment`)];
        const times = decimal(factor);
        if (factor.text !== undefined && adjustment.number) {
          yield factor.fault(
            `is ${factor.shown} beside ${adjustment.key}, which excludes it, ${STOPS}`,
            'Keep one of them.',
          );
        } else if (direction === 'Up' && times <= 1) {
          yield factor.fault(
            `is ${factor.shown}, and the count is multiplied by it, so the fleet never grows.`,
            'Make it more than 1, such as "1.3".',
          );
        } else if (direction === 'Down' && (times < 0 || times >= 1)) {
          yield factor.fault(
            `is ${factor.shown}, and the count is multiplied by it, so the fleet does not shrink as it should.`,
            'Make it at least 0 and less than 1, such as "0.7".',
          );
        }
      }
    }),
  },
  'autoscaler-stuck-at-zero': {
    summary: 'The busy metric stands alone, and the minimum is 0, always or on a schedule.',
    check: each(autoscalers, function* (autoscaler) {
      const { spec, metrics, triggers, overrides } = autoscaler;
      if (!measuresBusyRunners(autoscaler) || metrics.length > 1 || triggers.length > 0) return;
      // With no room for a runner, the fleet was switched off on purpose.
      if (spec.get('maxReplicas').number === 0) return;
      for (const from of [spec, ...overrides]) {
        if (from.get('minReplicas').number !== 0) continue;
        const at = from.get('minReplicas');
        yield at.fault(
          `is 0, but ${BUSY_METRIC} needs a running runner to measure, so jobs would queue ${from === spec ? 'for ever' : 'until the override ends'}.`,
          'Set it to 1, add the queue metric as a fallback, or scale on webhooks.',
        );
      }
    }),
  },
});
