// ARC's CRDs take any pod template of the right shape. The API server validates it only when ARC creates a pod.
import type { Fault, Field } from '../../manifest/field';
import { listed } from '../../manifest/spelling';

export const NO_POD = 'so no pod is created.';

/** @param why follows the field's value, as in `but an init container cannot have a probe` */
export function refused(field: Field, why: string, remedy: string): Fault {
  const value = field.isSet && typeof field.value === 'object' ? 'set' : field.shown;
  return field.fault(`is ${value}, ${why}, ${NO_POD}`, remedy);
}

export function* inRange(field: Field, least: number, most = 2 ** 31 - 1): Iterable<Fault> {
  const { number = least } = field;
  if (number < least || number > most) yield refused(field, 'which is out of range', `Make it ${least} to ${most}.`);
}

export function* exactlyOne(field: Field, keys: readonly string[]): Iterable<Fault> {
  const given = keys.filter((key) => field.get(key).isSet);
  if (!field.isSet || given.length === 1) return;
  yield given.length === 0
    ? field.fault(`has no ${listed(keys, 'or')}, ${NO_POD}`, 'Set one of them.')
    : field.fault(`has ${listed(given, 'and')}, ${NO_POD}`, 'Keep one.');
}

/** An absent field counts as empty text, if its parent is there. */
export function* matches(field: Field, accepts: (text: string) => boolean, what: string): Iterable<Fault> {
  if (!field.parent?.isSet || (field.isSet && typeof field.value !== 'string') || accepts(field.text ?? '')) return;
  yield refused(field, `but must be ${what}`, 'Correct it.');
}

export const emptyOr = (accepts: (text: string) => boolean) => (text: string) => text === '' || accepts(text);
export const isPresent = (text: string) => text !== '';
export const leavesFolder = (path: string) => /^\/|(^|\/)\.\.(\/|$)/.test(path);
