import type { ApiObject, ApiObjectMetadata } from 'cdk8s';
import type { Kind } from '../../lib/api/kinds';
import { canonicalQuantity } from '../../lib/quantity';
import { Manifest, type ManifestOptions } from '../core/manifest';
import type { RunnerBase } from './base';

interface ArcObject extends ManifestOptions {
  readonly metadata?: ApiObjectMetadata;
  readonly spec: object;
}

/** One of ARC's objects, named after the fleet unless its metadata has a name. */
export function addArcObject(fleet: RunnerBase, id: string, { apiVersion, kind }: Kind, object: ArcObject): ApiObject {
  const metadata = { name: fleet.name, ...object.metadata, namespace: fleet.namespace };
  return new Manifest(fleet, id, { apiVersion, kind, metadata, spec: canonical(object.spec) }, object);
}

/** Maps that mean nothing when empty, unlike `emptyDir: {}` or a selector that matches everything. */
const OPTIONAL_MAPS = new Set('annotations labels limits metadata nodeSelector requests securityContext'.split(' '));

/**
 * A spec as the API server and ARC's webhook would write it back, so that a second sync finds no difference:
 * with canonical quantities, and without empty lists or the other values that Go leaves out.
 */
function canonical(value: unknown, key = '', parentKey = ''): unknown {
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
