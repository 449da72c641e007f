// kustomize's `helmCharts`.
import { basename, resolve } from 'node:path';
import { Field } from '../../manifest/field';
import { arcChartIn, chartVersion, type Release } from '../../arc/release';
import { layerAt, writtenAt } from '../../arc/values';
import { folderOf, gathered, type InputDocument, type ValuesFiles } from './files';

export function isKustomization({ file, value: { apiVersion } }: InputDocument): boolean {
  return (
    /^kustomization\.ya?ml$/.test(basename(file)) ||
    (typeof apiVersion === 'string' && apiVersion.startsWith('kustomize.config.k8s.io/'))
  );
}

/** The files that a kustomization merges into others. They look like manifests, and are only parts of them. */
export function patchFilesOf(document: InputDocument): string[] {
  const kustomization = new Field(document.value);
  const paths = [
    ...kustomization.get('patchesStrategicMerge').texts,
    ...kustomization.get('patches').items.flatMap((patch) => patch.get('path').text ?? patch.text ?? []),
  ];
  return paths.map((path) => resolve(folderOf(document.file), path));
}

export async function kustomizeReleases(document: InputDocument, files: ValuesFiles): Promise<Release[]> {
  if (!isKustomization(document)) return [];
  const kustomization = new Field(document.value);
  const patched = /AutoscalingRunnerSet/.test(JSON.stringify(kustomization.get('patches').value ?? ''));
  const releases: Release[] = [];
  for (const entry of kustomization.get('helmCharts').items) {
    const chart = arcChartIn(entry.get('name').text);
    if (!chart) continue;
    const read = (names: readonly string[]) =>
      Promise.all(names.map((name) => files.valuesIn(folderOf(document.file), name)));
    const file = await read([entry.get('valuesFile').text ?? []].flat());
    const inline = { layers: [layerAt(document, entry.get('valuesInline').path)], unseen: document.unseen };
    const merge = entry.get('valuesInline').isSet ? entry.get('valuesMerge').text : undefined;
    const own = merge === 'replace' ? [inline] : merge === 'merge' ? [inline, ...file] : [...file, inline];
    const { layers, unseen } = gathered([...own, ...(await read(entry.get('additionalValuesFiles').texts))]);
    releases.push({
      chart,
      name: entry.get('releaseName').text,
      nameAt: writtenAt(document, entry.get('releaseName').path),
      namespace: entry.get('namespace').text ?? kustomization.get('namespace').text,
      version: chartVersion(entry.get('version').text),
      versionAt: writtenAt(document, entry.get('version').path),
      at: writtenAt(document, entry.path),
      layers,
      unseen: patched ? [...unseen, "the kustomization's patches"] : unseen,
      offline: true,
    });
  }
  return releases;
}
