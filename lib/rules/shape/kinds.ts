import { AUTOSCALER, RUNNER_DEPLOYMENT, RUNNER_SET, SCALE_SET } from '../../api/arc';
import { objectMetadata } from '../../api/arc-schema/meta';
import { anything, object, type Schema, text } from '../../api/arc-schema/schema';
import { AUTOSCALER_SPEC, RUNNER_DEPLOYMENT_SPEC, RUNNER_SET_SPEC, SCALE_SET_SPEC } from '../../api/arc-schema/spec';
import { CACHE_POOL_RESOURCE } from '../../api/cache-pool';
import { CONCURRENCY_CONTROL_RESOURCE } from '../../api/concurrency-control';
import type { KindName } from '../../manifest/object';

export interface ShapedKind extends KindName {
  readonly shape: Schema;
}

/** A status is never applied, so whatever it holds is harmless. */
function shaped({ apiVersion, kind }: KindName, spec: Schema = anything): ShapedKind {
  const shape = object({ 'apiVersion kind': text, metadata: objectMetadata, 'spec!': spec, status: anything });
  return { apiVersion, kind, shape };
}

/** The kinds whose every field is judged. */
export const SHAPED_KINDS: readonly ShapedKind[] = [
  shaped(RUNNER_DEPLOYMENT, RUNNER_DEPLOYMENT_SPEC),
  shaped(RUNNER_SET, RUNNER_SET_SPEC),
  shaped(AUTOSCALER, AUTOSCALER_SPEC),
  shaped(SCALE_SET, SCALE_SET_SPEC),
  ...[CACHE_POOL_RESOURCE, CONCURRENCY_CONTROL_RESOURCE].map((ours) => shaped(ours, ours.schema.properties.spec)),
];
