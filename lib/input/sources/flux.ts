// Flux's HelmRelease.
import { Field } from '../../manifest/field';
import { ManifestObject } from '../../manifest/object';
import { arcChartIn, chartVersion, type Release, SCALE_SET_CHART } from '../../arc/release';
import { keysOf, layerAt, withSet, writtenAt } from '../../arc/values';
import {
  folderOf,
  type Gathered,
  gathered,
  type InputDocument,
  unseenValues,
  type ValuesFiles,
  valuesInText,
} from './files';
import { isKustomization } from './kustomize';
import { isScaleSetValues } from './values-file';

const objectOf = ({ value }: InputDocument) => new ManifestObject(value, 0, '');

/** Of the objects that a reference may mean, the one that is nearest in the repository. */
function nearest<Item extends { document: InputDocument }>(
  from: InputDocument,
  candidates: readonly Item[],
): Item | undefined {
  const own = folderOf(from.file).split('/');
  const shared = ({ document }: Item) =>
    [...folderOf(document.file).split('/'), ''].findIndex((part, index) => part !== (own[index] ?? '/'));
  return candidates.toSorted((a, b) => shared(b) - shared(a))[0];
}

function referenced(from: InputDocument, reference: Field, all: readonly InputDocument[]) {
  const namespace = reference.get('namespace').text ?? objectOf(from).namespace;
  const candidates = all
    .filter(({ value }) => value.kind === reference.get('kind').text)
    .map((document) => ({ document, object: objectOf(document) }))
    .filter(({ object }) => object.name === reference.get('name').text)
    .filter(({ object }) => namespace === undefined || (object.namespace ?? namespace) === namespace);
  return nearest(from, candidates);
}

function chartOf(document: InputDocument, all: readonly InputDocument[]) {
  const { spec } = objectOf(document);
  const source = spec.get('chartRef').isSet ? referenced(document, spec.get('chartRef'), all) : undefined;
  if (spec.get('chartRef').isSet && !source)
    return { chart: isScaleSetValues(spec.get('values')) ? SCALE_SET_CHART : undefined } as const;
  const chart = source?.object.spec ?? spec.get('chart', 'spec');
  const version = [chart.get('ref', 'semver'), chart.get('ref', 'tag'), chart.get('version')].find(
    ({ isSet }) => isSet,
  );
  return {
    chart: arcChartIn(chart.get('chart').text ?? chart.get('url').text),
    version: chartVersion(version?.text),
    versionAt: version && writtenAt(source?.document ?? document, version.path),
  };
}

/** The file that kustomize makes a ConfigMap's or a Secret's key from. */
function generatedFrom(from: InputDocument, reference: Field, key: string, all: readonly InputDocument[]) {
  const list = reference.get('kind').text === 'Secret' ? 'secretGenerator' : 'configMapGenerator';
  const candidates = all.filter(isKustomization).flatMap((document) => {
    const files =
      new Field(document.value)
        .get(list)
        .named(reference.get('name').text ?? '')
        ?.get('files').texts ?? [];
    const file = files.find((entry) => (entry.includes('=') ? entry.split('=')[0] : entry.split('/').at(-1)) === key);
    return file === undefined ? [] : [{ document, file: file.slice(file.indexOf('=') + 1) }];
  });
  return nearest(from, candidates);
}

async function valuesFrom(
  from: InputDocument,
  reference: Field,
  all: readonly InputDocument[],
  files: ValuesFiles,
): Promise<Gathered> {
  const key = reference.get('valuesKey').text ?? 'values.yaml';
  const missing = unseenValues(`the ${reference.get('kind').text} ${reference.get('name').text}`);
  const found = referenced(from, reference, all);
  if (!found) {
    const generated = generatedFrom(from, reference, key, all);
    return generated ? files.valuesIn(folderOf(generated.document.file), generated.file) : missing;
  }
  // A Secret's values are left unread, since findings quote values.
  const text = found.object.get('data', key);
  if (found.object.kind !== 'ConfigMap' || text.text === undefined || found.object.get('sops').isSet) return missing;
  return valuesInText(found.document, text.path, text.text, files.notices);
}

export function isFluxDocument({ value: { apiVersion } }: InputDocument): boolean {
  return typeof apiVersion === 'string' && /^(helm|source)\.toolkit\.fluxcd\.io\//.test(apiVersion);
}

export async function fluxReleases(
  document: InputDocument,
  all: readonly InputDocument[],
  files: ValuesFiles,
): Promise<Release[]> {
  if (!isFluxDocument(document) || document.value.kind !== 'HelmRelease') return [];
  const { chart, ...version } = chartOf(document, all);
  if (!chart) return [];
  const { spec, metadata, name, namespace } = objectOf(document);
  const references = spec.get('valuesFrom').items;
  const whole = references.filter((reference) => !reference.get('targetPath').isSet);
  const parts = await Promise.all(whole.map((reference) => valuesFrom(document, reference, all, files)));
  let { layers, unseen } = gathered([
    ...parts,
    { layers: [layerAt(document, ['spec', 'values'])], unseen: document.unseen },
  ]);
  for (const reference of references) {
    const target = reference.get('targetPath');
    if (target.text === undefined) continue;
    const placeholder = `\${${reference.get('name').text}.${reference.get('valuesKey').text ?? 'values.yaml'}}`;
    layers = withSet(layers, keysOf(target.text), placeholder, document.locate(target.path));
  }
  if (!spec.get('postRenderers').isEmpty) unseen = [...unseen, 'its postRenderers'];
  if (!spec.get('chart', 'spec', 'valuesFiles').isEmpty) unseen = [...unseen, "its chart's valuesFiles"];

  const [releaseName, target] = [spec.get('releaseName'), spec.get('targetNamespace').text];
  return [
    {
      chart,
      ...version,
      name: releaseName.text ?? (target === undefined ? name : `${target}-${name}`),
      nameAt: writtenAt(document, (releaseName.isSet ? releaseName : metadata.get('name')).path),
      namespace: target ?? namespace,
      at: writtenAt(document, ['spec', 'values']),
      layers,
      unseen,
    },
  ];
}
