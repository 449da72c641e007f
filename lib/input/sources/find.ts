import { basename } from 'node:path';
import { groupBy } from '../../manifest/manifests';
import type { Release } from '../../arc/release';
import { argoCdReleases, isArgoCdDocument } from './argo-cd';
import { folderOf, gathered, type InputDocument, type ValuesFiles } from './files';
import { fluxReleases, isFluxDocument } from './flux';
import { isKustomization, kustomizeReleases } from './kustomize';
import { umbrellaAt, umbrellaReleases } from './umbrella';
import { bareReleases } from './values-file';

const isChartFile = (file: string) => basename(file) === 'Chart.yaml';
const isValuesFile = (file: string) => /values/i.test(basename(file));

/** Whether a document may declare a release, or be something that one refers to. */
export function mayDeclareRelease(document: InputDocument): boolean {
  return (
    isFluxDocument(document) ||
    isArgoCdDocument(document) ||
    isKustomization(document) ||
    document.value.kind === 'ConfigMap'
  );
}

/**
 * Every release of ARC's charts in the input. A values file that a release refers to is judged as part of that.
 *
 * @param documents those that declare a release or may be its values
 * @param paths every file of the input
 */
export async function findReleases(
  documents: readonly InputDocument[],
  paths: readonly string[],
  files: ValuesFiles,
): Promise<Release[]> {
  const releases: Release[] = [];
  const declaring = documents.filter(mayDeclareRelease);
  for (const document of declaring) {
    releases.push(
      ...(await fluxReleases(document, documents, files)),
      ...(await argoCdReleases(document, files)),
      ...(await kustomizeReleases(document, files)),
    );
  }

  // Beside an umbrella chart, each other values file is taken to go over values.yaml on its own.
  for (const [folder, inFolder] of groupBy(
    paths.filter((file) => isChartFile(file) || isValuesFile(file)),
    folderOf,
  )) {
    const unused = inFolder.filter((file) => !isChartFile(file) && !files.isUsed(file));
    const installed = files.isUsed(`${folder}/values.yaml`);
    const umbrella = await umbrellaAt(folder, files);
    if (!umbrella) continue;
    const overlays = unused.filter((file) => basename(file) !== 'values.yaml');
    if (!installed && overlays.length < inFolder.length) releases.push(...umbrellaReleases(umbrella, gathered([])));
    for (const file of overlays)
      releases.push(...umbrellaReleases(umbrella, await files.valuesIn(folder, basename(file))));
  }

  return [...releases, ...documents.filter(({ file }) => !files.isUsed(file)).flatMap(bareReleases)];
}
