import { AUTOSCALER, RUNNER_DEPLOYMENT, RUNNER_SET, SCALE_SET } from '../names';
import { objectMetadata } from './meta';
import { anything, object, type Schema, text } from './schema';
import { AUTOSCALER_SPEC, RUNNER_DEPLOYMENT_SPEC, RUNNER_SET_SPEC, SCALE_SET_SPEC } from './spec';
import { CACHE_POOL_RESOURCE } from '../../api/cache-pool';
import { CONCURRENCY_CONTROL_RESOURCE } from '../../api/concurrency-control';
import { CACHE_POOL, groupOf } from '../../api/kinds';
import type { KindName, ManifestObject } from '../../manifest/object';
import { likeliest } from '../../manifest/spelling';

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

/** The groups whose every kind we know. */
const GROUPS = [RUNNER_SET, SCALE_SET, CACHE_POOL].map(({ apiVersion }) => groupOf(apiVersion));

/** Whether an object is of one of ARC's kinds or ours, or is meant to be. */
export function isChecked({ kind, group }: ManifestObject): boolean {
  if (GROUPS.includes(group)) return true;
  const known = KIND_SCHEMAS.find((known) => known.kind === kind);
  return known !== undefined && (group === '' || likeliest(group, [groupOf(known.apiVersion)]) !== undefined);
}

/** Whether any rule judges it. */
export const isJudged = (object: ManifestObject) =>
  isChecked(object) ||
  object.group === 'triggers.tekton.dev' ||
  (object.group === 'tekton.dev' && /^Pipeline(Run)?$/.test(object.kind));
