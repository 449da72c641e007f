// Which release of ARC's scale-set controller will see a scale set.
import { ARC_VERSION, VERSION_LABEL } from './names';
import type { Field } from '../manifest/field';
import { APPLICATION, DEPLOYMENT, HELM_RELEASE, OCI_REPOSITORY } from '../manifest/kinds';
import { type Manifests, memoize } from '../manifest/manifests';
import type { ManifestObject } from '../manifest/object';

const CHART = 'gha-runner-scale-set-controller';

/** The major and minor version, read as the controller reads them. */
function releaseOf(version = ''): readonly [major: number, minor: number] | undefined {
  const match = /^(0|[1-9]\d*)(?:\.(0|[1-9]\d*)(?:\.(?:0(?!\d)|[1-9]).*)?)?$/.exec(version);
  return match ? [Number(match[1]), Number(match[2] ?? 0)] : undefined;
}

const isUnreleased = (version: string) => version === 'dev' || version.startsWith('canary-');

/** Whether a scale-set controller can have this version. */
export function isArcVersion(version: string): boolean {
  return isUnreleased(version) || releaseOf(version) !== undefined;
}

/** Whether a version is older than the release 0.`minor`. */
export function isBefore(version: string | undefined, minor: number): boolean {
  const release = releaseOf(version);
  return release?.[0] === 0 && release[1] < minor;
}

/** Whether a controller leaves a scale set with this version label alone. Before 0.12 the patch number had to match too. */
export function keeps(controller: string, label = ''): boolean {
  if (isUnreleased(controller) || label === controller) return true;
  if (isBefore(controller, 12) && controller.split('.').length > 2) return false;
  return releaseOf(controller) !== undefined && String(releaseOf(controller)) === String(releaseOf(label));
}

/** An object in the input that installs the controller at one exact version. */
export interface ArcInstall {
  readonly object: ManifestObject;
  readonly version: string;
  /** The one namespace that it watches, if it does not watch all. */
  readonly watches?: string;
}

function fromChart(object: ManifestObject, version: Field | undefined, values: Field, valuesText = '') {
  const tag = values.get('image', 'tag').text ?? '';
  const inText = /watchSingleNamespace["']?: *["']?([\w-]+)/.exec(valuesText)?.[1];
  return {
    object,
    version: (isArcVersion(tag) ? tag : version?.text) ?? '',
    watches: values.get('flags', 'watchSingleNamespace').text ?? inText,
  };
}

function* installsIn(manifests: Manifests): Iterable<ArcInstall> {
  const isChart = (name: Field | undefined) => name?.text?.split('/').at(-1) === CHART;
  for (const object of manifests.ofKind(APPLICATION)) {
    for (const source of [object.spec.get('source'), ...object.spec.get('sources').items]) {
      if (!isChart(source.get('chart')) && !isChart(source.get('repoURL'))) continue;
      const helm = source.get('helm');
      yield fromChart(object, source.get('targetRevision'), helm.get('valuesObject'), helm.get('values').text);
    }
  }
  for (const object of manifests.ofKind(HELM_RELEASE)) {
    const [chart, values] = [object.spec.get('chart', 'spec'), object.spec.get('values')];
    const repository = manifests.find(OCI_REPOSITORY, object.spec.get('chartRef', 'name').text, object)?.spec;
    if (isChart(chart.get('chart'))) yield fromChart(object, chart.get('version'), values);
    else if (isChart(repository?.get('url'))) yield fromChart(object, repository?.get('ref', 'tag'), values);
  }
  for (const object of manifests.ofKind(DEPLOYMENT)) {
    for (const container of object.spec.get('template', 'spec', 'containers').items) {
      const version = container.get('image').text?.split(`/${CHART}:`)[1]?.split('@')[0];
      const flag = container.get('args').texts.find((arg) => arg.startsWith('--watch-single-namespace='));
      if (version !== undefined) yield { object, version, watches: flag?.split('=')[1] };
    }
  }
}

/** A range such as `0.x` names no version. */
const installs = memoize((manifests) =>
  [...installsIn(manifests)].filter(
    ({ version }) => isUnreleased(version) || /^\d+\.\d+\.\d+(-[\w.]+)?$/.test(version),
  ),
);

/** The installs in the input that would watch a scale set. Those of its own origin hide any others. */
export function installsFor({ namespace, origin }: ManifestObject, manifests: Manifests): ArcInstall[] {
  const watching = installs(manifests).filter(
    ({ watches }) => watches === undefined || watches === (namespace ?? watches),
  );
  const local = watching.filter(({ object }) => object.origin === origin);
  return local.length > 0 ? local : watching;
}

/** The version whose CRD a scale set is written for. Its label says so, or the controller would delete it. */
export function arcVersionOf({ metadata }: ManifestObject, { arcVersions }: Manifests): string {
  const label = metadata.get('labels', VERSION_LABEL).text;
  return arcVersions.find((version) => keeps(version, label)) ?? label ?? ARC_VERSION;
}
