import type { ConcurrencyControlSpec } from '../api/concurrency-control';
import { type Cancel, DEFAULT_STRATEGY, OPERATORS, type Strategy } from '../api/tekton';
import { parseDuration } from '../duration';
import type { Selector } from '../selector';
import { isLabelKey, isLabelValue } from '../syntax';
import { variableFor, variablesIn } from './key';

/** What each strategy writes to a running run that a newer one replaces. */
export const CANCEL_OF: Readonly<Record<Strategy, Cancel | undefined>> = {
  Cancel: 'Cancelled',
  GracefullyCancel: 'CancelledRunFinally',
  GracefullyStop: 'StoppedRunFinally',
  Queue: undefined,
};

/** A spec as someone may have written it: the CRD of Tekton's experimental controller had no schema. */
export interface WrittenSpec extends Omit<ConcurrencyControlSpec, 'strategy' | 'selector' | 'groupBy'> {
  readonly groupBy?: readonly string[];
  readonly strategy?: string;
  readonly selector?: Selector;
}

/** The name of one of a control's admission policies. A namespace has no dots, so no two controls share one. */
export function policyName(namespace: string, control: string, role: 'hold' | 'pending' | 'guard'): string {
  return `warmfleet.${namespace}.${control}.${role}`;
}

/** The labels that decide whether a selector covers a run, and in which group. */
export function labelsReadBy({ selector = {}, groupBy = [] }: Pick<WrittenSpec, 'selector' | 'groupBy'>): string[] {
  const { matchLabels = {}, matchExpressions = [] } = selector;
  return [...new Set([...Object.keys(matchLabels), ...matchExpressions.map(({ key }) => key), ...groupBy])];
}

/** What keeps a control from being enforced, in words that follow the name of the field. */
export interface Flaw {
  /** Below `spec`. */
  readonly path: readonly (string | number)[];
  readonly problem: string;
  readonly remedy: string;
}

export function* flawsInKey({ key = '', params = [] }: WrittenSpec): Generator<Flaw> {
  const declared = params.map(({ name }) => variableFor(name));
  for (const variable of variablesIn(key).filter((each) => !declared.includes(each))) {
    const remedy =
      declared.length > 0 ? `Use ${declared.join(', ')}, or declare it in params.` : 'Declare it in params.';
    yield { path: ['key'], problem: `uses ${variable}, which is not a declared param`, remedy };
  }
}

/** The mistakes that the types and bounds of single fields do not show. */
export function* flawsInForm(spec: WrittenSpec): Generator<Flaw> {
  const { key, params, selector, groupBy, strategy = DEFAULT_STRATEGY, maxWait } = spec;
  if (key === undefined && selector === undefined) {
    const remedy = 'Set params and key, or a selector. To cover the whole namespace, set selector: {}.';
    yield { path: [], problem: 'has neither a key nor a selector', remedy };
  } else if ((key ?? params) !== undefined && (selector ?? groupBy) !== undefined) {
    yield { path: [], problem: 'mixes the two forms', remedy: 'Keep either params and key, or selector and groupBy.' };
  }
  for (const field of ['maxWaiting', 'maxWait'] as const) {
    if (strategy === 'Queue' || spec[field] === undefined) continue;
    yield { path: [field], problem: `is set, but the strategy is ${strategy}`, remedy: 'Remove it, or use Queue.' };
  }
  if ((parseDuration(maxWait ?? '') ?? Infinity) < 1000) {
    yield { path: ['maxWait'], problem: `is ${maxWait}, less than a second`, remedy: 'Set it to 1s or more.' };
  }
  yield* flawsInLabels(spec);
}

function* flawsInLabels({ selector = {}, groupBy = [] }: WrittenSpec): Generator<Flaw> {
  function* judge(path: Flaw['path'], key: string, values: readonly string[] = []): Generator<Flaw> {
    const bad = isLabelKey(key) ? values.find((value) => !isLabelValue(value)) : key;
    const remedy = 'Use at most 63 letters, digits and inner dashes, dots or underscores, and a prefix only in a key.';
    if (bad !== undefined) yield { path, problem: `has ${JSON.stringify(bad)}, which no label can hold`, remedy };
  }
  for (const [at, key] of groupBy.entries()) yield* judge(['groupBy', at], key);
  for (const [key, value] of Object.entries(selector.matchLabels ?? {})) {
    yield* judge(['selector', 'matchLabels', key], key, [value]);
  }
  for (const [at, { key, operator, values = [] }] of (selector.matchExpressions ?? []).entries()) {
    const path = ['selector', 'matchExpressions', at];
    yield* judge(path, key, values);
    if (!OPERATORS.some((known) => known === operator) || operator.endsWith('In') === values.length > 0) continue;
    const remedy = 'Give In and NotIn at least one, and Exists and DoesNotExist none.';
    yield { path, problem: `has ${values.length} values for ${operator}`, remedy };
  }
}
