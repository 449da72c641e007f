// A cache for a scale set that stays on the gha-runner-scale-set chart.
import { Construct } from 'constructs';
import type { PodSpec } from 'kubernetes-types/core/v1';
import { modeOf } from '../../../lib/arc/chart/pod';
import { renderScaleSet } from '../../../lib/arc/chart/render';
import { ReleaseReport } from '../../../lib/rules/values/report';
import { SCALE_SET_CHART } from '../../../lib/arc/release';
import { RenderedRelease } from '../../../lib/arc/rendered';
import { canonical } from '../../../lib/manifest/canonical';
import { Field, isMap } from '../../../lib/manifest/field';
import { RunnerView } from '../../../lib/arc/fleet';
import { ManifestObject } from '../../../lib/manifest/object';
import { listed } from '../../../lib/manifest/spelling';
import {
  checkProps,
  checkValue,
  type KnownProps,
  LIST,
  MAP,
  optional,
  propError,
  required,
  TEXT,
  TEXT_LIST,
} from '../../core/props';
import { alsoCheck } from '../../core/validation';
import type { CacheFolder } from '../folders/cache-folder';
import type { CachePool } from '../pool/cache-pool';
import { withCache } from '../pod/apply';

export interface HelmCacheOptions {
  /** What stays on the disk for later jobs. */
  readonly keep: readonly CacheFolder[];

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
  keep: required(LIST),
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

export function withHelmCache(pool: CachePool, values: object, options: HelmCacheOptions): Record<string, unknown> {
  const count = pool.node.children.filter(({ node }) => node.id.startsWith('helm-values')).length;
  const owner = new Construct(pool, count === 0 ? 'helm-values' : `helm-values-${count + 1}`);
  checkValue(owner, 'values', values, MAP);
  checkProps(owner, options, OPTIONS, 'addToHelmValues()');
  const given = new Field(values);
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
  const view = new RunnerView(new ManifestObject(scaleSet?.value, 0, ''));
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
  if (pod.nodeSelector?.['kubernetes.io/os'] === 'windows')
    throw propError(owner, 'the runners are on Windows nodes, where the disk cannot be prepared. Use no cache.');

  const user = {
    namespace,
    legacy: false,
    dockerd: view.dockerd && { container: view.dockerd.name },
  };
  const spec = canonical(withCache(owner, pod, { pool, keep: options.keep }, user));
  const rest = Object.entries(values).filter(([key]) => !(isDind && key === 'containerMode'));
  const result = {
    ...Object.fromEntries<unknown>(rest),
    template: { ...(isMap(base.template) && base.template), spec },
  };
  checkAtSynthesis(owner, values, result, namespace, options.ignoreRules ?? []);
  return result;
}

/** The rules see what the chart will render, beside the app's own objects. */
function checkAtSynthesis(
  owner: Construct,
  given: object,
  wired: object,
  namespace: string,
  ignoreRules: readonly string[],
): void {
  const locate = (path: readonly (string | number)[]) => ({ file: '', line: 0, column: 0, path });
  const render = (value: object) =>
    new RenderedRelease(
      { chart: SCALE_SET_CHART, namespace, layers: [{ value, locate }], at: locate([]), unseen: [], bare: true },
      { name: owner.node.id },
    );
  const context = { knowsController: false, isPatched: () => false };
  const [before, after] = [render(given), render(wired)];
  alsoCheck(owner, {
    objects: after.objects.map(({ value }) => value),
    findingsFrom(found) {
      // What the chart would have dropped shows only in the values as they were given.
      const [onValues, onObjects] = [new ReleaseReport(before, context), new ReleaseReport(after, context)];
      onValues.checkValues({ index: 0, kind: 'Helm values', name: owner.node.id });
      for (const finding of found) {
        const object = after.objects[finding.object.index];
        if (object) onObjects.add(object, finding);
      }
      return [...onValues.findings, ...onObjects.findings].filter(({ rule }) => !ignoreRules.includes(rule));
    },
  });
}
