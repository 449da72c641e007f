import { AUTOSCALER, RUNNER_DEPLOYMENT, RUNNER_SET, SCALE_SET } from '../names';
import { SCALE_SET_CHART } from '../release';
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

const HELM_RELEASE = { apiVersion: 'helm.toolkit.fluxcd.io/v2', kind: 'HelmRelease' };
const APPLICATION = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application' };
const INSTALLERS: readonly KindName[] = [HELM_RELEASE, APPLICATION, { ...APPLICATION, kind: 'ApplicationSet' }];

/** What an object was meant to be, if only its kind or its group keeps it from installing one of ARC's charts. */
export function installerMeantBy(object: ManifestObject): KindName | undefined {
  const { kind, group } = object;
  const near = likeliest(
    kind,
    INSTALLERS.map((each) => each.kind),
  );
  const meant = INSTALLERS.find((each) => {
    const own = groupOf(each.apiVersion);
    // Flux's group has no other kind, and Argo's has many.
    if (near === undefined) return group === own && (kind === '' || each === HELM_RELEASE);
    return near === each.kind && (group === '' || likeliest(group, [own]) !== undefined);
  });
  if (!meant || object.is(meant)) return undefined;
  const spec = JSON.stringify(object.spec.value ?? '');
  return spec.includes(SCALE_SET_CHART) || spec.includes('githubConfig') ? meant : undefined;
}

/** Whether any rule judges it. */
export const isJudged = (object: ManifestObject) =>
  isChecked(object) ||
  installerMeantBy(object) !== undefined ||
  object.group === 'triggers.tekton.dev' ||
  (object.group === 'tekton.dev' && /^Pipeline(Run)?$/.test(object.kind));
