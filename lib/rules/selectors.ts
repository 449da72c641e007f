import type { Selector } from '../selector';
import type { Field } from './field';

/** The label selector in a field, with whatever is malformed left out. */
export function selectorIn(field: Field): Selector {
  return {
    matchLabels: field.get('matchLabels').textMap,
    matchExpressions: field.get('matchExpressions').items.map((expression) => ({
      key: expression.get('key').text ?? '',
      operator: expression.get('operator').text ?? '',
      values: expression.get('values').texts,
    })),
  };
}
