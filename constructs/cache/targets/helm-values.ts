// A cache for a scale set that stays on the gha-runner-scale-set chart.
import { Construct } from 'constructs';
import type { Container, PodSpec } from 'kubernetes-types/core/v1';
import { SERVE_CONTAINER } from '../../../lib/api/job-report';
import { COPY_EXTERNALS, DOCKERD, EXTERNALS, modeOf } from '../../../lib/arc/chart/pod';
import { renderScaleSet } from '../../../lib/arc/chart/render';
import { type Release, SCALE_SET_CHART } from '../../../lib/arc/release';
import { setupOf } from '../../../lib/input/load';
import { isScaleSetValues, nestedChartOf } from '../../../lib/input/sources/values-file';
import { check } from '../../../lib/rules';
import { canonical } from '../../core/canonical';
import { Field, isMap, type Key } from '../../../lib/manifest/field';
import { Fleet } from '../../../lib/arc/fleet';
import { ManifestObject } from '../../../lib/manifest/object';
import { listed } from '../../../lib/manifest/spelling';
import { checkProps, checkValue, type KnownProps, MAP, optional, propError, TEXT, TEXT_LIST } from '../../core/props';
import { alsoCheck } from '../../core/validation';
import { KEEP_OPTIONS, withCache } from '../pod/apply';
import { DOCKERD_LIFECYCLE } from '../pod/dockerd';
import type { KeepOptions, PoolFacts } from '../pod/plan';

export interface HelmCacheOptions extends KeepOptions {
  /**
   * The release's namespace.
   *
   * @default the values' `namespaceOverride`, or else the pool's namespace if it has only one
   */
  readonly namespace?: string;

  /**
   * Ids of the rules that are not applied to the values.
   *
   * @default every rule applies
   */
  readonly ignoreRules?: readonly string[];
}

const OPTIONS: KnownProps<HelmCacheOptions> = {
  ...KEEP_OPTIONS,
  namespace: optional(TEXT),
  ignoreRules: optional(TEXT_LIST),
};

/** As much as the wiring relies on. The rules check the rest at synthesis. */
function isRunnerPod(pod: unknown): pod is PodSpec {
  const lists = (owner: Field, ...keys: string[]) =>
    keys.every(
      (key) =>
        !owner.get(key).isSet ||
        (Array.isArray(owner.get(key).value) && owner.get(key).items.every(({ value }) => isMap(value))),
    );
  const spec = new Field(pod);
  const containers = [...spec.get('containers').items, ...spec.get('initContainers').items];
  return (
    spec.get('containers').named('runner')?.get('image').text !== undefined &&
    lists(spec, 'containers', 'initContainers', 'volumes', 'schedulingGates') &&
    containers.every((container) => lists(container, 'env', 'volumeMounts'))
  );
}

export function withHelmCache(pool: PoolFacts, values: object, options: HelmCacheOptions): Record<string, unknown> {
  const count = pool.construct.node.children.filter(({ node }) => node.id.startsWith('helm-values')).length;
  const owner = new Construct(pool.construct, count === 0 ? 'helm-values' : `helm-values-${count + 1}`);
  checkValue(owner, 'values', values, MAP);
  checkProps(owner, options, OPTIONS, 'addToHelmValues()');
  const root = new Field(values);
  const nested = isScaleSetValues(root)
    ? []
    : root.members.filter((member) => nestedChartOf(member) === SCALE_SET_CHART);
  const [dependency, ...others] = nested;
  if (!dependency) return wired(owner, pool, root, options);
  if (others.length > 0) {
    const keys = listed(
      nested.map(({ place }) => place),
      'and',
    );
    throw propError(
      owner,
      `the values are for an umbrella chart with the scale sets ${keys}, so it is unknown which gets the cache. Pass the values under one of those keys.`,
    );
  }
  // Helm gives an umbrella chart's dependency only what stands under its key.
  return { ...values, [String(dependency.key)]: wired(owner, pool, dependency, options) };
}

function wired(owner: Construct, pool: PoolFacts, given: Field, options: HelmCacheOptions): Record<string, unknown> {
  const namespace =
    given.get('namespaceOverride').text ??
    options.namespace ??
    (pool.namespaces.length === 1 ? pool.namespaces[0] : undefined);
  if (namespace === undefined) {
    throw propError(
      owner,
      `the pool serves ${listed(pool.namespaces, 'and')}, so the release's namespace is unknown. Set namespace.`,
    );
  }

  // The chart's own dind cannot be given a mount, and would start before the disk is prepared. So it is written out,
  // and the mode is switched off. Whatever else the chart adds to the pod, it will add again.
  const isDind = modeOf(given) === 'dind';
  const base = { template: given.get('template').value ?? {}, containerMode: isDind ? { type: 'dind' } : undefined };
  const [scaleSet] = renderScaleSet(base, { name: owner.node.id, namespace, version: '' });
  const view = new Fleet(new ManifestObject(scaleSet?.value));
  const own = (key: string) => given.get('template', 'spec', key).value;
  const pod = isMap(view.pod.value) && {
    ...view.pod.value,
    restartPolicy: own('restartPolicy'),
    serviceAccountName: own('serviceAccountName'),
  };
  if (!isRunnerPod(pod)) {
    throw propError(
      owner,
      'template.spec is not a pod with a container named runner and its image, so the cache has nowhere to go. Run warmfleet check on the values.',
    );
  }
  if (view.pod.get('containers').named(SERVE_CONTAINER)) {
    throw propError(
      owner,
      `the values already have a cache, with its container ${SERVE_CONTAINER}. Pass the values from before addToHelmValues() added it.`,
    );
  }

  const user = {
    namespace,
    legacy: false,
    jobPods: modeOf(given)?.startsWith('kubernetes') ?? view.mode === 'kubernetes',
    dockerd: view.dockerd && { container: view.dockerd.name },
    externals: isDind ? EXTERNALS : undefined,
  };
  const initContainers = isDind ? pod.initContainers?.flatMap(asInScaleSet) : pod.initContainers;
  const spec = canonical(withCache(owner, { ...pod, initContainers }, pool, options, user));
  const rest = given.members
    .map(({ key, value }) => [String(key), value] as const)
    .filter(([key]) => !(isDind && key === 'containerMode'));
  const result = {
    ...Object.fromEntries<unknown>(rest),
    template: { ...(isMap(base.template) && base.template), spec },
  };
  checkAtSynthesis(owner, given, result, namespace, options.ignoreRules ?? []);
  return result;
}

/** One of the chart's init containers, as a RunnerScaleSet with a cache has it. */
function asInScaleSet(container: Container): Container[] {
  if (container.name === COPY_EXTERNALS) return [];
  if (container.name !== DOCKERD.name) return [container];
  return [{ ...container, startupProbe: undefined, lifecycle: DOCKERD_LIFECYCLE }];
}

/** The rules see what the chart will render, beside the app's own objects. */
function checkAtSynthesis(
  owner: Construct,
  given: Field,
  result: object,
  namespace: string,
  ignoreRules: readonly string[],
): void {
  const locate = (path: readonly Key[]) => ({ file: '', line: 0, column: 0, path: [...given.path, ...path] });
  const releaseOf = (value: unknown): Release => ({
    chart: SCALE_SET_CHART,
    namespace,
    layers: [{ value, locate }],
    at: locate([]),
    origin: '',
    unseen: [],
    bare: '',
    whole: true,
    umbrella: { key: String(given.key), ownKeys: ['enabled'], strays: [] },
  });
  // What the chart would have dropped shows only in the values as they were given.
  const { findings } = check(setupOf([], { releases: [releaseOf(given.value)] }));
  alsoCheck(owner, {
    release: releaseOf(result),
    findings: findings.filter(({ rule }) => rule.startsWith('values-')),
    ignoreRules,
  });
}
