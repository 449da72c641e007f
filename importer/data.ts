// Comparing the fleet that was read with the one that the constructs make of it.
import type { Schema } from '../lib/arc/schema/schema';
import { type Change, changes, normalized } from '../lib/manifest/changes';
import { Field, isMap, type Key } from '../lib/manifest/field';

export type Data = Readonly<Record<string, unknown>>;

export const mapIn = ({ value }: Field): Data => (isMap(value) ? value : {});

export const without = (map: Data, ...keys: string[]): Data =>
  Object.fromEntries(Object.entries(map).filter(([key, value]) => value !== undefined && !keys.includes(key)));

/** The value, unless it is a list or a map with nothing in it. */
export function unlessEmpty<Value extends object>(value: Value): Value | undefined {
  return Object.values(value).some((each) => each !== undefined) ? value : undefined;
}

/** A spec in the one spelling in which it is compared. */
export const normalSpec = (spec: unknown) => new Field(normalized(new Field({ spec }).get('spec')));

/** Fields of Kubernetes 1.31 and later, which ARC's CRDs have and the types of our props lack. */
const UNTYPED =
  /(^|\.)(fileKeyRef|stopSignal|restartPolicyRules|claims\.request|seLinuxChangePolicy|supplementalGroupsPolicy|podCertificate|volumes\.image|spec\.(resources|resourceClaims|hostnameOverride|schedulingGroup))$/;

/** Only what TypeScript accepts in a prop of this schema. The rest is left to a patch, which takes anything. */
export function typed(value: unknown, schema: Schema, place = ''): unknown {
  if (UNTYPED.test(place) && !place.includes('volumeClaimTemplate')) return undefined;
  if (schema.format === 'quantity')
    return typeof value === 'string' || typeof value === 'number' ? String(value) : undefined;
  if (schema['x-kubernetes-int-or-string'])
    return typeof value === 'string' || typeof value === 'number' ? value : undefined;
  const { type, items, properties, additionalProperties: others, required = [] } = schema;
  if (type === 'array')
    return Array.isArray(value) && items
      ? value.map((item) => typed(item, items, place)).filter((item) => item !== undefined)
      : undefined;
  if (type !== 'object') return typeof value === (type === 'integer' ? 'number' : type) ? value : undefined;
  if (!isMap(value)) return undefined;
  const pairs = Object.entries(value).map(([key, child]): [string, unknown] => {
    const own = properties && Object.hasOwn(properties, key) ? properties[key] : others;
    return [key, typeof own === 'object' ? typed(child, own, `${place}.${key}`) : undefined];
  });
  const result = without(Object.fromEntries(pairs));
  return required.every((key) => key in result) ? result : undefined;
}

/** Lists whose order means nothing, and the field that tells their entries apart. */
const UNORDERED = new Map<Key | undefined, string>([
  ['containers', 'name'],
  ['volumes', 'name'],
  ['env', 'name'],
  ['volumeMounts', 'mountPath'],
]);

/** What a JSON patch must change to make `actual` the same as `wanted`. */
export const differences = (actual: Field, wanted: Field): Change[] => changes(actual, wanted, UNORDERED);

export const isSame = (a: Field, b: Field) => differences(a, b).length === 0;

/** A copy with a value at this path. `undefined` removes the key. */
export function withValue(root: unknown, [key, ...rest]: readonly Key[], value: unknown): unknown {
  if (key === undefined) return value;
  const child = withValue(new Field(root).get(key).value, rest, value);
  if (typeof key === 'number') return Array.isArray(root) ? root.with(key, child) : root;
  return root === undefined && child === undefined ? undefined : without({ ...mapIn(new Field(root)), [key]: child });
}
