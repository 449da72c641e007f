import type { ConcurrencyControlSpec } from '../api/concurrency-control';
import type { Cancel } from '../api/tekton';
import { parseDuration } from '../duration';
import type { Selector } from '../selector';
import { isLabelKey, isLabelValue } from '../syntax';
import { variableFor, variablesIn } from './key';

export const STRATEGIES = ['Cancel', 'GracefullyCancel', 'GracefullyStop', 'Queue'] as const;
export const OPERATORS = ['In', 'NotIn', 'Exists', 'DoesNotExist'] as const;

export type Strategy = (typeof STRATEGIES)[number];

export const DEFAULT_STRATEGY = 'GracefullyCancel';
export const PARAM_NAME = /^[A-Za-z_][A-Za-z0-9_.-]*$/;

/** The bounds that let the API server estimate the cost of the CRD's rules. */
export const MOST = { params: 16, paramName: 63, key: 1024, groupBy: 16, expressions: 32 } as const;

/** What each strategy writes to a running run that a newer one replaces. */
export const CANCEL_OF: Readonly<Record<Strategy, Cancel | undefined>> = {
  Cancel: 'Cancelled',
  GracefullyCancel: 'CancelledRunFinally',
  GracefullyStop: 'StoppedRunFinally',
  Queue: undefined,
};

/** A spec as someone may have written it: the CRD of Tekton's experimental controller had no schema. */
export interface WrittenSpec extends Omit<ConcurrencyControlSpec, 'strategy' | 'selector'> {
  readonly strategy?: string;
  readonly selector?: Selector;
}

/** The labels that decide whether a selector covers a run, and in which group. */
export function labelsReadBy({ selector = {}, groupBy = [] }: Pick<WrittenSpec, 'selector' | 'groupBy'>): string[] {
  const { matchLabels = {}, matchExpressions = [] } = selector;
  return [...new Set([...Object.keys(matchLabels), ...matchExpressions.map(({ key }) => key), ...groupBy])];
}

/** The variables in the key that stand for no declared param. */
export function undeclaredIn({ key = '', params = [] }: WrittenSpec): string[] {
  return variablesIn(key).filter((variable) => !params.some(({ name }) => variable === variableFor(name)));
}

/** What else keeps a control from being enforced, each with its remedy. */
export function* flawsIn(spec: WrittenSpec): Generator<string> {
  const { key, params, selector, groupBy, strategy = DEFAULT_STRATEGY, limit, maxWaiting, maxWait } = spec;
  if (key === undefined && selector === undefined) {
    yield 'it has neither a key nor a selector. Set params and key, or selector: {} to cover the whole namespace.';
  } else if ((key ?? params) !== undefined && (selector ?? groupBy) !== undefined) {
    yield 'it mixes the two forms. Keep either params and key, or selector and groupBy.';
  }
  if (!STRATEGIES.some((known) => known === strategy)) {
    yield `strategy is ${JSON.stringify(strategy)}. Use one of ${STRATEGIES.join(', ')}.`;
  }
  for (const [field, value] of Object.entries({ limit, maxWaiting })) {
    if (value === undefined || (Number.isSafeInteger(value) && value >= 1)) continue;
    yield `${field} is ${value}. Use a whole number of at least 1.`;
  }
  if (maxWait !== undefined && (parseDuration(maxWait) ?? 0) < 1000) {
    yield `maxWait is ${JSON.stringify(maxWait)}. Use a duration of at least 1s, such as 30m.`;
  }
  if (strategy !== 'Queue' && (maxWait ?? maxWaiting) !== undefined) {
    yield `maxWait and maxWaiting mean nothing to the strategy ${strategy}. Remove them, or use Queue.`;
  }
  yield* flawsInKey(spec);
  yield* flawsInSelector(spec);
}

function* flawsInKey({ key, params = [] }: WrittenSpec): Generator<string> {
  if (key !== undefined && (key === '' || key.length > MOST.key)) {
    yield `key has ${key.length} characters. Use 1 to ${MOST.key}.`;
  }
  if (params.length > MOST.params) yield `it has ${params.length} params. Use at most ${MOST.params}.`;
  const seen = new Set<string>();
  for (const { name } of params) {
    if (seen.has(name)) yield `the param ${name} is declared twice. Remove one.`;
    seen.add(name);
    if (PARAM_NAME.test(name) && name.length <= MOST.paramName) continue;
    yield `${JSON.stringify(name)} is no param name. Use a letter and up to 62 more letters, digits, "-", "_" or ".".`;
  }
}

function* flawsInSelector(spec: WrittenSpec): Generator<string> {
  const { selector: { matchLabels = {}, matchExpressions = [] } = {}, groupBy = [] } = spec;
  if (groupBy.length > MOST.groupBy) yield `groupBy has ${groupBy.length} labels. Use at most ${MOST.groupBy}.`;
  if (matchExpressions.length > MOST.expressions) {
    yield `the selector has ${matchExpressions.length} expressions. Use at most ${MOST.expressions}.`;
  }
  for (const key of labelsReadBy(spec)) {
    if (!isLabelKey(key)) yield `no run can have the label ${JSON.stringify(key)}. Use a valid label key.`;
  }
  for (const value of [...Object.values(matchLabels), ...matchExpressions.flatMap(({ values = [] }) => values)]) {
    if (!isLabelValue(value)) yield `no label can have the value ${JSON.stringify(value)}. Use a valid label value.`;
  }
  for (const { key, operator, values = [] } of matchExpressions) {
    if (!OPERATORS.some((known) => known === operator)) {
      yield `the operator for ${key} is ${JSON.stringify(operator)}. Use one of ${OPERATORS.join(', ')}.`;
    } else if (operator.endsWith('In') !== values.length > 0) {
      yield `${operator} for ${key} has ${values.length} values. Give In and NotIn some, and the others none.`;
    }
  }
}
