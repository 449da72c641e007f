import { autoscalers } from '../../arc/autoscaler';
import type { Field } from '../../manifest/field';
import type { Manifests } from '../../manifest/manifests';
import { each, rules } from '../rule';
import { parseTime } from '../schema/formats';

const DAY = 24 * 3_600_000;

/** ARC measures the period from the present, so the shortest month and year are the limit. */
const PERIOD_DAYS = new Map([
  ['Daily', 1],
  ['Weekly', 7],
  ['Monthly', 28],
  ['Yearly', 365],
]);

const overrides = (manifests: Manifests) => autoscalers(manifests).flatMap((autoscaler) => autoscaler.overrides);

/** NaN, which fails every comparison, for a time that is absent or unreadable. */
const instant = (field: Field) => parseTime(field.text) ?? NaN;

export const SCHEDULE_RULES = rules({
  'schedule-never-active': {
    summary: 'A scheduled override does not end after it starts, or its `untilTime` is before its start.',
    check: each(overrides, function* (override) {
      const [start, end] = [override.get('startTime'), override.get('endTime')];
      const until = override.get('recurrenceRule', 'untilTime');
      if (instant(end) <= instant(start)) {
        yield end.fault(
          `is ${end.shown}, which is not after ${start.shown}, so the override never applies.`,
          'Make it later. A window across midnight ends on the next date.',
        );
      }
      if (instant(until) < instant(start)) {
        yield until.fault(
          `is ${until.shown}, which is before ${start.shown}, so the override never applies.`,
          'Make it later, or remove it.',
        );
      }
    }),
  },
  'schedule-longer-than-period': {
    summary: 'A recurring override lasts longer than its period: 1, 7, 28 or 365 days.',
    check: each(overrides, function* (override) {
      const frequency = override.get('recurrenceRule', 'frequency').text ?? '';
      const days = PERIOD_DAYS.get(frequency) ?? Infinity;
      const end = override.get('endTime');
      if (!(instant(end) - instant(override.get('startTime')) > days * DAY)) return;
      yield end.fault(
        `is ${end.shown}, more than ${days === 1 ? 'a day' : `${days} days`} after the start of a ${frequency} override, so ARC stops scaling this fleet.`,
        'Set it to the end of the first window. The last is set by recurrenceRule.untilTime.',
      );
    }),
  },
  'schedule-not-utc': {
    severity: 'warning',
    summary: "A schedule's time has a zone offset.",
    check: each(overrides, function* (override) {
      const until = override.get('recurrenceRule', 'untilTime');
      for (const time of [override.get('startTime'), override.get('endTime'), until]) {
        if (Number.isNaN(instant(time)) || time.text?.endsWith('Z')) continue;
        yield time.fault(
          `is ${time.shown}, which some versions of ARC rewrite in UTC, so the object shows as drifted.`,
          `Write ${new Date(instant(time)).toISOString().replace('.000', '')}.`,
        );
      }
    }),
  },
});
