// Flux's HelmRelease.
import { arcChartIn, type Release, SCALE_SET_CHART } from '../../arc/release';
import { keysOf, withSet } from '../../arc/values';
import { chartVersion } from '../../arc/version';
import type { Field } from '../../manifest/field';
import type { ManifestObject } from '../../manifest/object';
import { folderOf, type Gathered, gathered, type InputDocument, unseenValues, type ValuesFiles } from '../files';
import { isScaleSetValues } from './values-file';

/** What a HelmRelease may refer to. */
export interface Referable {
  /** By kind and name, such as `ConfigMap values`. */
  readonly named: ReadonlyMap<string, readonly InputDocument[]>;
  readonly kustomizations: readonly InputDocument[];
}

export const isFluxDocument = ({ group }: ManifestObject) => /^(helm|source)\.toolkit\.fluxcd\.io$/.test(group);

/** Of the documents that a reference may mean, the one that is nearest in the repository. */
function nearest(from: InputDocument, candidates: readonly InputDocument[]): InputDocument | undefined {
  const own = folderOf(from.file).split('/');
  const shared = ({ file }: InputDocument) =>
    [...folderOf(file).split('/'), ''].findIndex((part, index) => part !== (own[index] ?? '/'));
  return candidates.toSorted((a, b) => shared(b) - shared(a))[0];
}

function referenced(from: InputDocument, reference: Field, { named }: Referable) {
  const namespace = reference.get('namespace').text ?? from.namespace;
  const candidates = named.get(`${reference.get('kind').text} ${reference.get('name').text}`) ?? [];
  return nearest(
    from,
    candidates.filter((one) => namespace === undefined || (one.namespace ?? namespace) === namespace),
  );
}

function chartOf(document: InputDocument, all: Referable) {
  const { spec } = document;
  const source = spec.get('chartRef').isSet ? referenced(document, spec.get('chartRef'), all) : document;
  if (!source) return { chart: isScaleSetValues(spec.get('values')) ? SCALE_SET_CHART : undefined } as const;
  const chart = source === document ? spec.get('chart', 'spec') : source.spec;
  const version = [chart.get('ref', 'semver'), chart.get('ref', 'tag'), chart.get('version')].find((one) => one.isSet);
  return {
    chart: arcChartIn(chart.get('chart').text ?? chart.get('url').text),
    version: chartVersion(version?.text),
    versionAt: version && source.locate(version.path),
  };
}

function valuesFrom(from: InputDocument, reference: Field, all: Referable, files: ValuesFiles): Gathered {
  const [kind, name = ''] = [reference.get('kind').text, reference.get('name').text];
  const key = reference.get('valuesKey').text ?? 'values.yaml';
  const missing = unseenValues(`the ${kind} ${name}`);
  const found = referenced(from, reference, all);
  if (found) {
    // A Secret's values are left unread, since findings quote values.
    const isPlain = kind === 'ConfigMap' && found.get('data', key).text !== undefined && !found.get('sops').isSet;
    return isPlain ? files.valuesInText(found, found.get('data', key)) : missing;
  }
  // kustomize may make the key from a file.
  const fileIn = (kustomization: InputDocument) =>
    kustomization
      .get(kind === 'Secret' ? 'secretGenerator' : 'configMapGenerator')
      .named(name)
      ?.get('files')
      .texts.find((entry) => (entry.includes('=') ? entry.split('=')[0] : entry.split('/').at(-1)) === key);
  const generator = nearest(from, all.kustomizations.filter(fileIn));
  return generator ? files.valuesIn(folderOf(generator.file), fileIn(generator)?.replace(/^.*?=/, '') ?? '') : missing;
}

export function fluxReleases(document: InputDocument, all: Referable, files: ValuesFiles): Release[] {
  if (!isFluxDocument(document) || document.kind !== 'HelmRelease') return [];
  const { chart, ...version } = chartOf(document, all);
  if (!chart) return [];
  const { spec, metadata, name, namespace, origin } = document;
  const references = spec.get('valuesFrom').items;
  const whole = references.filter((reference) => !reference.get('targetPath').isSet);
  let { layers, unseen } = gathered([
    ...whole.map((reference) => valuesFrom(document, reference, all, files)),
    document.valuesAt(spec.get('values')),
    ...(spec.get('postRenderers').isEmpty ? [] : [unseenValues('its postRenderers')]),
    ...(spec.get('chart', 'spec', 'valuesFiles').isEmpty ? [] : [unseenValues("its chart's valuesFiles")]),
  ]);
  for (const reference of references) {
    const target = reference.get('targetPath');
    if (target.text === undefined) continue;
    const placeholder = `\${${reference.get('name').text}.${reference.get('valuesKey').text ?? 'values.yaml'}}`;
    layers = withSet(layers, keysOf(target.text), placeholder, document.locate(target.path));
  }

  const [releaseName, target] = [spec.get('releaseName'), spec.get('targetNamespace').text];
  const named = {
    name: releaseName.text ?? (target === undefined ? name : `${target}-${name}`),
    nameAt: document.locate((releaseName.isSet ? releaseName : metadata.get('name')).path),
    namespace: target ?? namespace,
    declaredBy: document,
  };
  return [{ chart, ...version, ...named, origin, at: document.locate(['spec', 'values']), layers, unseen }];
}
