import { basename } from 'node:path';
import type { Release } from '../../arc/release';
import { groupBy } from '../../manifest/manifests';
import { folderOf, gathered, type InputDocument, type ValuesFiles } from '../files';
import { argoCdReleases, isArgoCdDocument } from './argo-cd';
import { fluxReleases, isFluxDocument } from './flux';
import { isKustomization, kustomizeReleases } from './kustomize';
import { umbrellaAt, umbrellaReleases } from './umbrella';

const isChartFile = (file: string) => basename(file) === 'Chart.yaml';

/** Whether a document may declare a release, or be something that one refers to. */
export const mayDeclareRelease = (document: InputDocument) =>
  /^(ConfigMap|Secret)$/.test(document.kind) ||
  isFluxDocument(document) ||
  isArgoCdDocument(document) ||
  isKustomization(document);

/** The releases of ARC's charts that Flux, Argo CD or kustomize installs. */
export function declaredReleases(documents: readonly InputDocument[], files: ValuesFiles): Release[] {
  const named = groupBy(documents, ({ kind, name }) => `${kind} ${name}`);
  const referable = { named, kustomizations: documents.filter(isKustomization) };
  return documents.flatMap((document) => [
    ...fluxReleases(document, referable, files),
    ...argoCdReleases(document, files),
    ...kustomizeReleases(document, files),
  ]);
}

/** Beside an umbrella chart, each other values file is taken to go over values.yaml on its own. */
export function releasesBesideCharts(paths: readonly string[], files: ValuesFiles): Release[] {
  const candidates = paths.filter((file) => isChartFile(file) || /values/i.test(basename(file)));
  return [...groupBy(candidates, folderOf)].flatMap(([folder, inFolder]) => {
    const overlays = inFolder.filter((file) => !/^(Chart|values)\.yaml$/.test(basename(file)) && !files.isUsed(file));
    const isAlone = !files.isUsed(`${folder}/values.yaml`) && overlays.length < inFolder.length;
    const umbrella = umbrellaAt(folder, files);
    if (!umbrella) return [];
    const variants = [
      ...(isAlone ? [gathered([])] : []),
      ...overlays.map((file) => files.valuesIn(folder, basename(file))),
    ];
    return variants.flatMap((values) => umbrellaReleases(umbrella, values));
  });
}
