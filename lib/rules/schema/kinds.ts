import { AUTOSCALER, RUNNER_DEPLOYMENT, RUNNER_SET, SCALE_SET } from '../../arc/names';
import { objectMetadata } from '../../arc/schema/meta';
import { anything, object, type Schema, text } from '../../arc/schema/schema';
import { AUTOSCALER_SPEC, RUNNER_DEPLOYMENT_SPEC, RUNNER_SET_SPEC, SCALE_SET_SPEC } from '../../arc/schema/spec';
import { CACHE_POOL_RESOURCE } from '../../api/cache-pool';
import { CONCURRENCY_CONTROL_RESOURCE } from '../../api/concurrency-control';
import type { KindName } from '../../manifest/object';

export interface KindSchema extends KindName {
  readonly schema: Schema;
}

/** A status is never applied, so whatever it holds is harmless. */
function withSchema({ apiVersion, kind }: KindName, spec: Schema = anything): KindSchema {
  const schema = object({ 'apiVersion kind': text, metadata: objectMetadata, 'spec!': spec, status: anything });
  return { apiVersion, kind, schema };
}

/** The kinds whose every field is validated. */
export const KIND_SCHEMAS: readonly KindSchema[] = [
  withSchema(RUNNER_DEPLOYMENT, RUNNER_DEPLOYMENT_SPEC),
  withSchema(RUNNER_SET, RUNNER_SET_SPEC),
  withSchema(AUTOSCALER, AUTOSCALER_SPEC),
  withSchema(SCALE_SET, SCALE_SET_SPEC),
  ...[CACHE_POOL_RESOURCE, CONCURRENCY_CONTROL_RESOURCE].map((ours) => withSchema(ours, ours.schema.properties.spec)),
];
