// When two values of a field mean the same, although they are written differently.
import { isDeepStrictEqual } from 'node:util';
import { RUNNER_DEPLOYMENT, RUNNER_SET, SCALE_SET } from '../arc/names';
import { parseDuration } from '../duration';
import { type Field, isMap } from '../manifest/field';
import { ROLE } from '../manifest/kinds';
import { type KindName, ManifestObject } from '../manifest/object';
import { rightsIn } from '../manifest/rights';

/** What the patterns in this file match: a field's path without list indexes, such as `spec.containers.env.value`. */
const pathOf = ({ path }: Field) => path.filter((key) => typeof key === 'string').join('.');

const isIn = ({ root }: Field, kind: KindName) => root instanceof ManifestObject && root.is(kind);

/**
 * ARC tells whether these changed by a hash of Go's values as they are in memory. There a quantity remembers how it was
 * written, and an empty list or map differs from none. So `1Gi` in place of `1024Mi` replaces the pods.
 */
const HASHED: readonly (readonly [KindName, RegExp])[] = [
  [RUNNER_SET, /^spec\.(template\.spec\.|workVolumeClaimTemplate\.|(volume|dockerVarRunVolume)SizeLimit$)/],
  [RUNNER_DEPLOYMENT, /^spec\.template\./],
  [SCALE_SET, /^spec\.(template|listenerTemplate|proxy)\./],
];

const isHashed = (field: Field) => HASHED.some(([kind, paths]) => isIn(field, kind) && paths.test(pathOf(field)));

/** ARC adds entries of its own to these lists before it takes the hash, so they are never empty there. */
function isExtendedByArc(list: Field): boolean {
  if (!isIn(list, RUNNER_SET)) return false;
  const isArcsContainer = ['runner', 'docker'].includes(list.parent?.get('name').text ?? '');
  return (isArcsContainer ? /\.containers\.(env|volumeMounts)$/ : /^spec\.template\.spec\.volumes$/).test(pathOf(list));
}

/** The value that a field has when it is left out. */
const DEFAULTS: readonly (readonly [RegExp, unknown])[] = [
  [/\.(env\.value|tolerations\.value|volumeMounts\.subPath|emptyDir\.medium)$|^subjects\.apiGroup$/, ''],
  [/\.volumeMounts\.readOnly$/, false],
  [/Probe\.initialDelaySeconds$/, 0],
  [/^reclaimPolicy$/, 'Delete'],
  [/^volumeBindingMode$/, 'Immediate'],
  [/^roleRef\.apiGroup$/, 'rbac.authorization.k8s.io'],
];

// Any other map may mean something when it is empty, as `emptyDir: {}`, `selector: {}` and `snapshots: {}` do.
const GO_STRUCTS = /(^|\.)(metadata|resources|dockerdContainerResources)$/;
const GO_MAPS = /(^|\.)(annotations|data|labels|limits|matchLabels|nodeSelector|parameters|requests)$/;

/** Whether leaving the field out would mean the same. */
function saysNothing(field: Field): boolean {
  const { isSet, isEmpty, value } = field;
  if (!isSet) return true;
  if (Array.isArray(value)) return isEmpty && (!isHashed(field) || isExtendedByArc(field));
  const path = pathOf(field);
  if (!isMap(value)) return DEFAULTS.some(([paths, absent]) => value === absent && paths.test(path));
  return (GO_STRUCTS.test(path) || (GO_MAPS.test(path) && !isHashed(field))) && field.members.every(saysNothing);
}

const isQuantity = (field: Field) =>
  ['limits', 'requests'].includes(String(field.parent?.key)) ||
  /^spec\.size$|\.(emptyDir\.sizeLimit|(volume|dockerVarRunVolume)SizeLimit|divisor)$/.test(pathOf(field));

const DURATIONS =
  /^spec\.(cloneTimeout|detachWait|idleTimeout|maxAge|maxWait|scaleUpTriggers\.duration|scheduleTimeout|snapshots\.every)$/;

/** What a quantity, a duration or a Role's rules come to. Undefined for any other field, and for a malformed one. */
function meaningOf(field: Field): unknown {
  // Go reads the number 2 as it reads "2".
  if (isQuantity(field)) return isHashed(field) ? (field.text ?? field.number?.toString()) : field.amount;
  const path = pathOf(field);
  if (DURATIONS.test(path)) return parseDuration(field.text ?? '');
  const isRules = path === 'rules' && isIn(field, ROLE) && Array.isArray(field.value);
  return isRules ? new Set(field.items.flatMap(rightsIn)) : undefined;
}

export function meansTheSame(old: Field, next: Field): boolean {
  if (old.value === next.value || (saysNothing(old) && saysNothing(next))) return true;
  const meaning = meaningOf(old);
  return meaning !== undefined && isDeepStrictEqual(meaning, meaningOf(next));
}
