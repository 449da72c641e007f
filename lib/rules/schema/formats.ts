import { GO_DURATION } from '../../duration';
import { parseQuantity } from '../../quantity';
import { isDnsLabel, isDnsSubdomain, isLabelValue } from '../../syntax';

export interface TextFormat {
  accepts(text: string): boolean;
  /** Completes "which is not ...". */
  readonly name: string;
  /** Completes "so ...", where it is worse than a refusal by the API server. */
  readonly consequence?: string;
  readonly remedy: string;
}

const DATE_TIME = /^(\d{4}-\d\d-\d\d)T([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;

/** The instant that an RFC 3339 time stands for, or undefined if the text is not one. */
export function parseTime(text = ''): number | undefined {
  const day = DATE_TIME.exec(text)?.[1];
  const instant = Date.parse(text);
  // JavaScript reads 30 February as a day in March.
  return day !== undefined && !Number.isNaN(instant) && new Date(day).toISOString().startsWith(day)
    ? instant
    : undefined;
}

/** The number in a string that Go reads as a float, or undefined if the text is not one. */
export function parseDecimal(text = ''): number | undefined {
  return /^[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?$/.test(text) ? Number(text) : undefined;
}

const DURATION: TextFormat = {
  accepts: (text) => GO_DURATION.test(text),
  name: 'a Go duration',
  remedy: 'Write it in h, m or s, such as 24h or 90m: there is no unit for days.',
};

/** By a schema's `format`, or by its `pattern` for those of our own patterns that have a better explanation. */
export const TEXT_FORMATS: ReadonlyMap<string, TextFormat> = new Map(
  Object.entries<TextFormat>({
    [GO_DURATION.source]: DURATION,
    'go-duration': {
      ...DURATION,
      consequence: 'ARC cannot decode this autoscaler, which can stop it from listing any',
    },
    'date-time': {
      accepts: (text) => parseTime(text) !== undefined,
      name: 'an RFC 3339 time',
      remedy: 'Write a date, a time and a zone, such as 2026-03-02T08:00:00Z.',
    },
    decimal: {
      accepts: (text) => text === '' || parseDecimal(text) !== undefined,
      name: 'a decimal number',
      consequence: 'ARC stops scaling this fleet',
      remedy: 'Write a number in quotes, such as "0.75".',
    },
    quantity: {
      accepts: (text) => (parseQuantity(text) ?? -1) >= 0,
      name: 'a quantity of 0 or more',
      remedy: 'Write a number with a suffix that Kubernetes knows, such as 500m or 4Gi.',
    },
    'dns-label': {
      accepts: (text) => text === '' || isDnsLabel(text),
      name: 'a DNS label',
      consequence: 'no pod is created',
      remedy: 'Use at most 63 lowercase letters, digits and inner dashes.',
    },
    'object-name': {
      accepts: (text) => text === '' || isDnsSubdomain(text),
      name: 'a name that an object can have',
      consequence: 'no pod is created',
      remedy: 'Use lowercase letters, digits and inner dashes or dots.',
    },
    variable: {
      accepts: (text) => /^[ -<>-~]+$/.test(text),
      name: 'a name for a variable',
      consequence: 'no pod is created',
      remedy: 'Use letters, digits and underscores, and put the value in value.',
    },
    'label-value': {
      accepts: isLabelValue,
      name: 'a label value',
      remedy: 'Use at most 63 letters and digits, with dashes, dots or underscores between them.',
    },
    account: {
      accepts: (text) => /^[^/]+$/.test(text),
      name: 'a name on GitHub',
      remedy: 'Write the name alone, without a slash or an address, or leave the field out.',
    },
    repository: {
      accepts: (text) => /^[^/]+\/[^/]+$/.test(text),
      name: 'a repository with its owner',
      remedy: 'Write it as owner/name.',
    },
  }),
);
