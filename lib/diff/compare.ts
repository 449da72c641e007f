import { AUTOSCALER, RUNNER_DEPLOYMENT, RUNNER_SET, SCALE_SET } from '../arc/names';
import { CACHE_POOL, CONCURRENCY_CONTROL, groupOf } from '../api/kinds';
import { FLUX_FORCE, SYNC_OPTIONS } from '../api/labels';
import { fleets } from '../arc/fleet';
import { CLUSTER_ROLE_BINDING, DEPLOYMENT, NAMESPACE, ROLE_BINDING, STORAGE_CLASS } from '../manifest/kinds';
import { Manifests } from '../manifest/manifests';
import type { KindName, ManifestObject } from '../manifest/object';
import {
  changedFields,
  changedUnder,
  type Effect,
  effect,
  ifChanged,
  IMPACTS,
  keysOfBoth,
  type KindEffects,
  type Sides,
} from './effect';
import { AUTOSCALER_EFFECTS, RUNNER_DEPLOYMENT_EFFECTS, RUNNER_SET_EFFECTS, SCALE_SET_EFFECTS } from './fleets';
import { POOL_EFFECTS } from './pools';

export interface ObjectEffect extends Effect {
  /** Such as `RunnerSet ci/builder`. */
  readonly object: string;
}

/** Fields that the API server lets nobody change. */
function immutable(paths: readonly string[], consequence = ''): KindEffects {
  return {
    changed(old, next) {
      const fields = paths.flatMap((path) => changedFields(old.get(...path.split('.')), next.get(...path.split('.'))));
      const annotations = next.metadata.get('annotations');
      const isForced =
        annotations.get(SYNC_OPTIONS).text?.includes('Force=true') ||
        annotations.get(FLUX_FORCE).text?.toLowerCase() === 'enabled';
      const remedy = isForced
        ? 'Argo CD and Flux make it anew by themselves. With kubectl, delete it first.'
        : 'Delete it first.';
      return ifChanged('not-in-place', fields, `The API server refuses this change. ${remedy}${consequence}`);
    },
  };
}

const cancels = ({ spec }: ManifestObject) => spec.get('strategy').text !== 'Queue';
const OVER_THE_LIMIT = 'Where a group has more running PipelineRuns than it now allows, the older ones are cancelled.';

const CONTROL_EFFECTS: KindEffects = {
  added: (control, { old }) =>
    cancels(control) && old.all.length > 0 ? [effect('jobs-lost', [], `It is added. ${OVER_THE_LIMIT}`)] : [],
  changed(old, next) {
    const limitOf = ({ spec }: ManifestObject) => spec.get('limit').number ?? 1;
    const grouping = keysOfBoth(old.spec, next.spec).filter(
      (key) => !['limit', 'strategy', 'maxWaiting', 'maxWait'].includes(key),
    );
    const tighter = [
      ...grouping,
      ...(limitOf(next) < limitOf(old) ? ['limit'] : []),
      ...(cancels(old) ? [] : ['strategy']),
    ];
    return cancels(next) ? ifChanged('jobs-lost', changedUnder(old.spec, next.spec, tighter), OVER_THE_LIMIT) : [];
  },
};

const KINDS: readonly (readonly [KindName, KindEffects])[] = [
  [SCALE_SET, SCALE_SET_EFFECTS],
  [RUNNER_DEPLOYMENT, RUNNER_DEPLOYMENT_EFFECTS],
  [RUNNER_SET, RUNNER_SET_EFFECTS],
  [AUTOSCALER, AUTOSCALER_EFFECTS],
  [CACHE_POOL, POOL_EFFECTS],
  [CONCURRENCY_CONTROL, CONTROL_EFFECTS],
  [
    STORAGE_CLASS,
    immutable(
      ['provisioner', 'parameters', 'reclaimPolicy', 'volumeBindingMode'],
      ' Disks that exist stay as they are.',
    ),
  ],
  [ROLE_BINDING, immutable(['roleRef'])],
  [CLUSTER_ROLE_BINDING, immutable(['roleRef'])],
  [DEPLOYMENT, immutable(['spec.selector'])],
  [
    NAMESPACE,
    {
      removed: ({ name }, { old }) =>
        fleets(old).some(({ object }) => object.namespace === name)
          ? [effect('jobs-lost', [], 'Every pod in it is deleted at once.')]
          : [],
    },
  ],
  [
    { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' },
    {
      removed: ({ spec }) =>
        spec.get('group').text === groupOf(CACHE_POOL.apiVersion) && spec.get('names', 'kind').text === CACHE_POOL.kind
          ? [effect('caches-lost', [], 'Every CachePool in the cluster is deleted with it.')]
          : [],
    },
  ],
];

const identityOf = ({ group, title }: ManifestObject) => `${group} ${title}`;

/** What a person writes, without what the API server and controllers add. */
function changesOf(old: ManifestObject, next: ManifestObject): string[] {
  const body = changedUnder(
    old,
    next,
    keysOfBoth(old, next).filter((key) => key !== 'metadata' && key !== 'status'),
  );
  const metadata = old.isLive ? [] : changedUnder(old.metadata, next.metadata, ['labels', 'annotations', 'finalizers']);
  return [...body, ...metadata];
}

function effectsOn(old: ManifestObject | undefined, next: ManifestObject | undefined, sides: Sides): Effect[] {
  const [, kind] = KINDS.find(([name]) => (old ?? next)?.is(name)) ?? [];
  const or = (effects: Effect[] | undefined, fields: string[], text: string) =>
    effects?.length ? effects : [effect('harmless', fields, text)];
  if (!old) return or(next && kind?.added?.(next, sides), [], 'It is added.');
  if (!next) return or(kind?.removed?.(old, sides), [], 'It is removed.');
  const [effects, fields] = [kind?.changed?.(old, next, sides) ?? [], changesOf(old, next)];
  return fields.length === 0 || (kind && old.isLive) ? effects : or(effects, fields, 'It is changed in place.');
}

/** What applying the new objects, and pruning the old ones, will do. The worst comes first. */
export function compare(olds: readonly ManifestObject[], news: readonly ManifestObject[]): ObjectEffect[] {
  const sides = { old: new Manifests(olds, []), new: new Manifests(news, []) };
  const indexed = (objects: readonly ManifestObject[]) =>
    new Map(objects.map((object) => [identityOf(object), object]));
  const [before, after] = [indexed(olds), indexed(news)];
  const effects = [...new Map([...before, ...after])].flatMap(([identity, { title }]) =>
    effectsOn(before.get(identity), after.get(identity), sides).map((each) => ({ object: title, ...each })),
  );
  return Object.keys(IMPACTS).flatMap((impact) => effects.filter((each) => each.impact === impact));
}

export const losesSomething = ({ impact }: Effect) => impact === 'jobs-lost' || impact === 'caches-lost';
