// Comparing manifests, for `diff` and for `import`.
import { formatDuration, parseDuration } from '../duration';
import { canonicalQuantity } from '../quantity';
import { type Field, isMap, type Key, placeOf } from './field';

/** What the patterns in this file match: a field's path without list indexes, such as `spec.containers.env.value`. */
export const keysTo = ({ path }: Field) => path.filter((key) => typeof key === 'string').join('.');

/** The value that a field has when it is left out. */
const DEFAULTS: readonly (readonly [RegExp, unknown])[] = [
  [/([eE]nv\.value|tolerations\.value|[vV]olumeMounts\.subPath|emptyDir\.medium)$|^subjects\.apiGroup$/, ''],
  [/\.readOnly$/, false],
  [/Probe\.initialDelaySeconds$/, 0],
  [/^reclaimPolicy$/, 'Delete'],
  [/^volumeBindingMode$/, 'Immediate'],
  [/^roleRef\.apiGroup$/, 'rbac.authorization.k8s.io'],
];

// Any other map may mean something when it is empty, as `emptyDir: {}`, `selector: {}` and `snapshots: {}` do.
const GO_STRUCTS = /(^|\.)(metadata|resources|dockerdContainerResources)$/;
const GO_MAPS = /(^|\.)(annotations|data|labels|limits|matchLabels|nodeSelector|parameters|requests|securityContext)$/;

const QUANTITIES =
  /^spec\.size$|\.(limits|requests)\.|(emptyDir\.sizeLimit|(volume|dockerVarRunVolume)SizeLimit|\.divisor)$/;
const DURATIONS =
  /^spec\.(cloneTimeout|detachWait|idleTimeout|maxAge|maxWait|scaleUpTriggers\.duration|scheduleTimeout|snapshots\.every)$/;

/**
 * One spelling for all that the API server and ARC take for the same. It is undefined if leaving it out means the same.
 *
 * @param isVerbatim whether a quantity's spelling counts at this field, as does an empty list or map
 */
export function normalized(field: Field, isVerbatim: (field: Field) => boolean = () => false): unknown {
  const { value, isSet } = field;
  const path = keysTo(field);
  if (!isSet || DEFAULTS.some(([paths, absent]) => value === absent && paths.test(path))) return undefined;
  if (Array.isArray(value)) {
    // A listener's metric must have its list of labels, even an empty one.
    if (value.length === 0) return isVerbatim(field) || /\.gha_\w+\.labels$/.test(path) ? value : undefined;
    return field.items.map((item) => normalized(item, isVerbatim) ?? item.value);
  }
  if (isMap(value)) {
    const pairs = field.members.map((member) => [String(member.key), normalized(member, isVerbatim)] as const);
    const kept = pairs.filter(([, child]) => child !== undefined);
    const isOptional = GO_STRUCTS.test(path) || (GO_MAPS.test(path) && !isVerbatim(field));
    return isOptional && kept.length === 0 ? undefined : Object.fromEntries(kept);
  }
  const text = field.text ?? field.number?.toString();
  // Go reads the number 2 as it reads "2".
  if (text !== undefined && QUANTITIES.test(path)) return isVerbatim(field) ? text : (canonicalQuantity(text) ?? value);
  const milliseconds = DURATIONS.test(path) ? parseDuration(field.text ?? '') : undefined;
  return milliseconds === undefined ? value : formatDuration(milliseconds);
}

export interface Change {
  readonly old: Field;
  readonly next: Field;
}

/**
 * The smallest fields in which two values differ. A list whose entries cannot be paired differs as a whole.
 *
 * @param unordered the lists whose order means nothing, each with the field that tells its entries apart
 */
export function changes(old: Field, next: Field, unordered?: ReadonlyMap<Key | undefined, string>): Change[] {
  if (old.value === next.value || (!old.isSet && !next.isSet)) return [];
  if (isMap(old.value) && isMap(next.value)) {
    const keys = Object.keys({ ...old.value, ...next.value });
    return keys.flatMap((key) => changes(old.get(key), next.get(key), unordered));
  }
  if (!Array.isArray(old.value) || !Array.isArray(next.value) || old.value.length !== next.value.length)
    return [{ old, next }];
  const id = unordered?.get(old.key);
  const left = next.items.reverse();
  const found = old.items.map((item) => {
    const index = id === undefined ? -1 : left.findLastIndex((other) => other.get(id).value === item.get(id).value);
    const [other = next] = left.splice(index, 1);
    const isPair = isMap(item.value) && other.get(id ?? 'name').text === item.get(id ?? 'name').text;
    const inner = changes(item, other, unordered);
    return isPair || inner.length === 0 ? inner : undefined;
  });
  return found.includes(undefined) ? [{ old, next }] : found.flatMap((inner) => inner ?? []);
}

/** A field's place, with a list's entry named where it has a name, as in `spec.containers[runner].image`. */
export function namedPlace(field: Field): string {
  const { parent, key = '' } = field;
  if (!parent) return '';
  const step = typeof key === 'number' ? `[${field.get('name').text ?? key}]` : placeOf([key]);
  return [namedPlace(parent), step].filter(Boolean).join(step.startsWith('[') ? '' : '.');
}
