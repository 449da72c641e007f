// tsx and plain JavaScript run without checking types. There, a misspelt prop would be silently ignored, a missing one
// would end in a TypeError, and a string in place of a list would be taken letter by letter.
import { Construct } from 'constructs';
import { isMap, show } from '../../lib/manifest/field';
import { didYouMean, listed } from '../../lib/manifest/spelling';

/**
 * An error for a prop that no rule can check, because its mistake does not show in the finished manifest. The message
 * gives the value, the consequence and the remedy. Everything else is left to the rules, which also see patches.
 *
 * @param place a construct, or the name of a call that comes before there is one
 */
export function propError(place: Construct | string, message: string): Error {
  return new Error(`${typeof place === 'string' ? place : place.node.path}: ${message}`);
}

/**
 * Reports a rule's mistake early, where a construct can name the prop and the rule could not. The error ends with the
 * rule's id, and `ignoreRules` switches it off along with the rule.
 */
export function throwUnlessIgnored(
  construct: Construct,
  { ignoreRules = [] }: { readonly ignoreRules?: readonly string[] },
  rule: string,
  message: string,
): void {
  if (!ignoreRules.includes(rule)) throw propError(construct, `${message} [${rule}]`);
}

/** What a value must be. */
export interface PropType {
  /** Completes "Write it as ...". */
  readonly example: string;
  fits(value: unknown): boolean;
  /** What each entry of a list or a map must be. */
  readonly entries?: PropType;
}

export interface Prop<Required extends boolean> {
  readonly required: Required;
  readonly type?: PropType;
}

/** Every prop. The compiler refuses a table that lacks one, has one too many, or is wrong about which are required. */
export type KnownProps<Props> = {
  readonly [Name in keyof Required<Props>]: Prop<undefined extends Props[Name] ? false : true>;
};

export const required = (type?: PropType): Prop<true> => ({ required: true, type });
export const optional = (type?: PropType): Prop<false> => ({ required: false, type });

/** An object that has this member. With `instanceof`, a second copy of a library would have its values refused. */
export function hasMember(example: string, member?: string): PropType {
  return { example: `in ${example}`, fits: (value) => isMap(value) && (member === undefined || member in value) };
}

export function oneOf(...words: string[]): PropType {
  return { example: listed(words.map(show), 'or'), fits: (value) => words.some((word) => word === value) };
}

/** Whether cdk8s computes the value at synthesis: a `Lazy`, or an object with a `resolve` method. */
export function isLazy(value: unknown): boolean {
  return isMap(value) && (typeof value['produce'] === 'function' || typeof value['resolve'] === 'function');
}

/** Whether a text prop is given and empty. A Lazy value is not known yet. */
export function isBlank(text: unknown): boolean {
  return typeof text === 'string' && text.trim() === '';
}

export const FLAG: PropType = { example: 'true or false', fits: (value) => typeof value === 'boolean' };
export const NUMBER: PropType = { example: 'a number', fits: (value) => typeof value === 'number' || isLazy(value) };
export const TEXT: PropType = {
  example: 'text, in quotes',
  fits: (value) => typeof value === 'string' || isLazy(value),
};
/** For text that a construct takes apart or joins with other text, where a Lazy value would come too late. */
export const PLAIN_TEXT: PropType = { example: TEXT.example, fits: (value) => typeof value === 'string' };
const ANY_VALUE: PropType = {
  example: 'a value, or leave it out',
  fits: (value) => value !== undefined && value !== null,
};
export const LIST: PropType = { example: 'a list, in brackets', fits: Array.isArray, entries: ANY_VALUE };
export const MAP: PropType = { example: 'an object, in braces', fits: isMap };
export const TEXT_LIST: PropType = { ...LIST, entries: TEXT };
export const TEXT_MAP: PropType = { ...MAP, entries: TEXT };
export const ENVIRONMENT: PropType = {
  ...MAP,
  entries: { example: 'text, in quotes, or as in { secretKeyRef }', fits: (value) => TEXT.fits(value) || isMap(value) },
};
export const DURATION = hasMember('Duration.minutes(10)', 'toMilliseconds');
export const SIZE = hasMember('Size.gibibytes(100)', 'toKibibytes');
export const CONTROLLER = hasMember(
  'new WarmfleetController(chart, id) or WarmfleetController.existing()',
  'concurrency',
);

/**
 * Refuses a prop that is unknown, missing or of the wrong type.
 *
 * @param owner a construct, or for options that have none yet, the call that takes them, such as `Scaling.onWebhook()`
 * @param within the prop of the owner's that holds these, if they are nested
 */
export function checkProps<Props extends object>(
  owner: Construct | string,
  props: Props,
  known: KnownProps<NoInfer<Props>>,
  within?: string,
): void {
  const given: unknown = props ?? {};
  const table = new Map<string, Prop<boolean>>(Object.entries(known));
  const names = () => [...table.keys()].sort();
  const whole = within ?? (typeof owner === 'string' ? owner : owner.constructor.name);
  const place = (name: string) => (within === undefined ? name : `${within}.${name}`);
  if (!isMap(given) || Construct.isConstruct(given)) {
    throw propError(
      owner,
      `${whole} got ${sortOf(given)}, which it cannot use. Write an object of ${names().join(', ')}.`,
    );
  }
  for (const [name, value] of Object.entries(given)) {
    if (value === undefined || table.has(name)) continue;
    const remedy = didYouMean(name, names(), `The props are ${names().join(', ')}.`);
    throw propError(owner, `${name} is not a prop of ${whole}, so it would do nothing. ${remedy}`);
  }
  for (const [name, { required: isRequired, type }] of table) {
    const value = given[name];
    if (isRequired && (value === undefined || value === null)) {
      const remedy = type ? `Write it as ${type.example}.` : 'Set it.';
      throw propError(owner, `${place(name)} is not set, and has no default. ${remedy}`);
    }
    if (value !== undefined && type) checkValue(owner, place(name), value, type);
  }
}

/** Refuses a value of the wrong type, or a list or map with such an entry. An unset environment variable is one. */
export function checkValue(owner: Construct | string, place: string, value: unknown, type: PropType): void {
  if (!type.fits(value)) {
    throw propError(owner, `${place} is ${sortOf(value)}, which cannot be used there. Write it as ${type.example}.`);
  }
  if (!type.entries || isLazy(value) || typeof value !== 'object' || value === null) return;
  for (const [key, entry] of Object.entries(value)) {
    checkValue(owner, Array.isArray(value) ? `${place}[${key}]` : `${place}.${key}`, entry, type.entries);
  }
}

/** Text stays out of a message: it may be a credential that was put in the wrong place. */
function sortOf(value: unknown): string {
  if (value === undefined) return 'undefined';
  if (value === null || typeof value === 'number' || typeof value === 'boolean') return String(value);
  if (typeof value !== 'object') return `a ${typeof value}`;
  if (isLazy(value)) return 'a Lazy value';
  if (Construct.isConstruct(value)) return `a ${value.constructor.name}`;
  return Array.isArray(value) ? 'a list' : 'another sort of object';
}
