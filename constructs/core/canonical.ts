import { canonicalQuantity } from '../../lib/quantity';

/** Maps that mean nothing when empty, unlike `emptyDir: {}` or a selector that matches everything. */
const OPTIONAL_MAPS = new Set('annotations labels limits metadata nodeSelector requests securityContext'.split(' '));

/**
 * A spec as the API server and ARC's webhook would write it back, so that a second sync finds no difference:
 * with canonical quantities, and without empty lists or the other values that Go leaves out.
 */
export function canonical(value: unknown, key = '', parentKey = ''): unknown {
  // A listener's metric must have its list of labels, even an empty one.
  if (key === 'labels' && parentKey.startsWith('gha_')) return value;
  if (Array.isArray(value)) return value.length > 0 ? value.map((item) => canonical(item)) : undefined;
  if (typeof value === 'string' || typeof value === 'number') {
    const isQuantity =
      parentKey === 'emptyDir' ? key === 'sizeLimit' : parentKey === 'limits' || parentKey === 'requests';
    return (isQuantity && canonicalQuantity(value)) || value;
  }
  if (key === 'readOnly' && value === false) return undefined;
  // An instance of a class, such as cdk8s's Lazy, is resolved at synthesis.
  if (typeof value !== 'object' || value?.constructor !== Object) return value;
  const kept: Record<string, unknown> = {};
  for (const [childKey, child] of Object.entries(value)) {
    const written = canonical(child, childKey, key);
    if (written !== undefined) kept[childKey] = written;
  }
  return OPTIONAL_MAPS.has(key) && Object.keys(kept).length === 0 ? undefined : kept;
}
