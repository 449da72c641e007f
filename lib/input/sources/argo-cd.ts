// Argo CD's Application, and the template of an ApplicationSet.
import { join } from 'node:path';
import type { Field } from '../../manifest/field';
import { ManifestObject } from '../../manifest/object';
import { hasPlaceholder } from '../../manifest/placeholders';
import { arcChartIn, chartVersion, type Release } from '../../arc/release';
import { keysOf, type Layer, layerAt, setValue, withSet, writtenAt } from '../../arc/values';
import {
  type Gathered,
  gathered,
  type InputDocument,
  rootWith,
  unseenValues,
  type ValuesFiles,
  valuesInText,
} from './files';
import { umbrellaAt, umbrellaReleases } from './umbrella';

export function isArgoCdDocument({ value: { apiVersion, kind } }: InputDocument): boolean {
  return (
    typeof apiVersion === 'string' &&
    apiVersion.startsWith('argoproj.io/') &&
    (kind === 'Application' || kind === 'ApplicationSet')
  );
}

/** In Argo CD's order: files, then `valuesObject` or else `values`, then parameters. */
async function valuesOf(
  document: InputDocument,
  helm: Field,
  chartFolder: string | undefined,
  files: ValuesFiles,
): Promise<Gathered> {
  const parts: Gathered[] = [];
  for (const name of helm.get('valueFiles').texts) {
    // `$values/clusters/ci.yaml` is a path from the root of another source, which is usually this repository.
    const path = /^\$[\w-]+\/(.*)/.exec(name)?.[1];
    const folder = path === undefined ? chartFolder : rootWith(document.file, path);
    if (folder !== undefined) parts.push(await files.valuesIn(folder, path ?? name));
    else if (name !== 'values.yaml') parts.push(unseenValues(`the file ${name}`));
  }
  const [object, text] = [helm.get('valuesObject'), helm.get('values')];
  if (object.isSet) parts.push({ layers: [layerAt(document, object.path)], unseen: [] });
  else if (text.text !== undefined) parts.push(valuesInText(document, text.path, text.text, files.notices));
  const wholly = [object, text].find(({ value }) => hasPlaceholder(value) && !value.includes(':'));
  if (wholly) parts.push(unseenValues(`the placeholder in ${wholly.place}`));

  const { layers: given, unseen } = gathered(parts);
  let layers: readonly Layer[] = given;
  for (const parameter of [...helm.get('parameters').items, ...helm.get('fileParameters').items]) {
    const { text: value = '', number } = parameter.get('value');
    const file = parameter.get('path').text;
    const typed = number ?? (parameter.get('forceString').value === true ? value : setValue(value));
    const keys = keysOf(parameter.get('name').text ?? '');
    layers = withSet(layers, keys, file === undefined ? typed : `\${${file}}`, document.locate(parameter.path));
  }
  return { layers, unseen: [...unseen, ...document.unseen] };
}

export async function argoCdReleases(document: InputDocument, files: ValuesFiles): Promise<Release[]> {
  if (!isArgoCdDocument(document)) return [];
  const object = new ManifestObject(document.value, 0, '');
  const application = object.kind === 'Application' ? object : object.spec.get('template');
  const spec = application.get('spec');
  const releases: Release[] = [];
  for (const source of spec.get('sources').isEmpty ? [spec.get('source')] : spec.get('sources').items) {
    const [helm, path, revision] = [source.get('helm'), source.get('path').text, source.get('targetRevision')];
    const root = path === undefined ? undefined : rootWith(document.file, join(path, 'Chart.yaml'));
    const folder = root === undefined ? undefined : join(root, path ?? '');
    const umbrella = folder === undefined ? undefined : await umbrellaAt(folder, files);
    const chart = arcChartIn(
      source.get('chart').text ?? (path === '.' ? undefined : path) ?? source.get('repoURL').text,
    );
    if (!umbrella && !chart) continue;

    const name = helm.get('releaseName').isSet ? helm.get('releaseName') : application.get('metadata', 'name');
    const values = await valuesOf(document, helm, folder, files);
    const declared = {
      name: name.text,
      nameAt: writtenAt(document, name.path),
      namespace: helm.get('namespace').text ?? spec.get('destination', 'namespace').text,
      offline: true,
    };
    if (umbrella)
      releases.push(...umbrellaReleases(umbrella, values).map((release) => ({ ...release, ...declared, bare: false })));
    else if (chart) {
      const patched = object.spec.get('templatePatch').isSet ? ['its templatePatch'] : [];
      releases.push({
        chart,
        ...declared,
        version: chartVersion(revision.text),
        versionAt: writtenAt(document, revision.path),
        at: writtenAt(document, helm.path),
        layers: values.layers,
        unseen: [...values.unseen, ...patched],
      });
    }
  }
  return releases;
}
