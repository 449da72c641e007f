// Comparing the fleet that was read with the one that the constructs make of it.
import type { Schema } from '../lib/arc/schema/schema';
import { canonical } from '../lib/manifest/canonical';
import { Field, isMap, type Key } from '../lib/manifest/field';

export type Data = Readonly<Record<string, unknown>>;

export const mapIn = ({ value }: Field): Data => (isMap(value) ? value : {});

export const without = (map: Data, ...keys: string[]): Data =>
  Object.fromEntries(Object.entries(map).filter(([key, value]) => value !== undefined && !keys.includes(key)));

/** The value, unless it is a list or a map with nothing in it. */
export function unlessEmpty<Value extends object>(value: Value): Value | undefined {
  return Object.values(value).some((each) => each !== undefined) ? value : undefined;
}

/** Values that Go reads as it reads an absent field. */
const ZEROS = new Map<string, unknown>([
  ['initialDelaySeconds', 0],
  ['medium', ''],
  ['value', ''],
  ['subPath', ''],
]);

/** One spelling for all that the API server and ARC take for the same. */
export function normalized(value: unknown): unknown {
  const strip = (node: unknown): unknown => {
    if (Array.isArray(node)) return node.map(strip);
    if (!isMap(node)) return node;
    const kept = Object.entries(node).filter(
      ([key, child]) => child !== null && child !== undefined && ZEROS.get(key) !== child,
    );
    const stripped = kept.map(([key, child]): [string, unknown] => [key, TEXT_MAPS.has(key) ? child : strip(child)]);
    return Object.fromEntries(
      stripped.filter(
        ([key, child]) => !/^(resources|dockerdContainerResources)$/.test(key) || !new Field(canonical(child)).isEmpty,
      ),
    );
  };
  return canonical(strip(value));
}

const TEXT_MAPS = new Set(['labels', 'annotations', 'nodeSelector', 'matchLabels', 'volumeAttributes', 'data']);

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

export interface Difference {
  readonly op: 'add' | 'replace' | 'remove';
  readonly path: readonly Key[];
  readonly value?: unknown;
}

/** The steps of a JSON patch that make `actual` the same as `wanted`. */
export function differences(actual: Field, wanted: Field): Difference[] {
  const { path } = actual;
  if (actual.value === wanted.value) return [];
  if (!actual.isSet) return wanted.isSet ? [{ op: 'add', path, value: wanted.value }] : [];
  if (!wanted.isSet) return [{ op: 'remove', path }];
  if (isMap(actual.value) && isMap(wanted.value)) {
    return Object.keys({ ...actual.value, ...wanted.value }).flatMap((key) =>
      differences(actual.get(key), wanted.get(key)),
    );
  }
  const replace: Difference[] = [{ op: 'replace', path, value: wanted.value }];
  if (!Array.isArray(actual.value) || !Array.isArray(wanted.value) || actual.value.length !== wanted.value.length)
    return replace;
  const id = UNORDERED.get(actual.key);
  const left = wanted.items;
  const pairs = actual.items.map((item) => {
    const index = id === undefined ? 0 : left.findIndex((other) => other.get(id).value === item.get(id).value);
    return { item, other: index < 0 ? undefined : left.splice(index, 1)[0] };
  });
  if (left.length > 0) return replace;
  const inner = pairs.flatMap(({ item, other }) => (other ? differences(item, other) : []));
  return inner.length > 0 && !isMap(actual.value[0]) ? replace : inner;
}

export const isSame = (a: Field, b: Field) => differences(a, b).length === 0;

/** A copy with a value at this path. `undefined` removes the key. */
export function withValue(root: unknown, [key, ...rest]: readonly Key[], value: unknown): unknown {
  if (key === undefined) return value;
  const child = withValue(new Field(root).get(key).value, rest, value);
  if (typeof key === 'number') return Array.isArray(root) ? root.with(key, child) : root;
  return root === undefined && child === undefined ? undefined : without({ ...mapIn(new Field(root)), [key]: child });
}
