// kustomize's `helmCharts`.
import { basename, resolve } from 'node:path';
import { arcChartIn, type Release } from '../../arc/release';
import { chartVersion } from '../../arc/version';
import { folderOf, gathered, type InputDocument, unseenValues, type ValuesFiles } from '../files';

export const isKustomization = ({ file, group }: InputDocument) =>
  group === 'kustomize.config.k8s.io' || /^kustomization\.ya?ml$/.test(basename(file));

/** The files that a kustomization merges into others. They look like manifests, and are only parts of them. */
export function patchFilesOf(document: InputDocument): string[] {
  const paths = [
    ...document.get('patchesStrategicMerge').texts,
    ...document.get('patches').items.flatMap((patch) => patch.get('path').text ?? patch.text ?? []),
  ];
  return paths.map((path) => resolve(folderOf(document.file), path));
}

export function kustomizeReleases(document: InputDocument, files: ValuesFiles): Release[] {
  if (!isKustomization(document)) return [];
  const isPatched = JSON.stringify(document.get('patches').value ?? '').includes('AutoscalingRunnerSet');
  const read = (names: readonly string[]) => names.map((name) => files.valuesIn(folderOf(document.file), name));
  return document.get('helmCharts').items.flatMap((entry) => {
    const chart = arcChartIn(entry.get('name').text);
    if (!chart) return [];
    const [file, inline] = [
      read([entry.get('valuesFile').text ?? []].flat()),
      document.valuesAt(entry.get('valuesInline')),
    ];
    const merge = entry.get('valuesInline').isSet ? entry.get('valuesMerge').text : undefined;
    const own = merge === 'replace' ? [inline] : merge === 'merge' ? [inline, ...file] : [...file, inline];
    const patches = isPatched ? [unseenValues("the kustomization's patches")] : [];
    return {
      chart,
      name: entry.get('releaseName').text,
      nameAt: document.locate(entry.get('releaseName').path),
      namespace: entry.get('namespace').text ?? document.get('namespace').text,
      version: chartVersion(entry.get('version').text),
      versionAt: document.locate(entry.get('version').path),
      at: document.locate(entry.path),
      origin: document.origin,
      ...gathered([...own, ...read(entry.get('additionalValuesFiles').texts), ...patches]),
      offline: true,
    };
  });
}
