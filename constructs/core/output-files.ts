import { type ApiObject, type App, YamlOutputType } from 'cdk8s';
import { repeats } from '../../lib/manifest/manifests';

/** With a file for each resource, cdk8s names the file by kind and name alone, and writes over an earlier one. */
export function overwrittenFiles({ yamlOutputType }: App, objects: readonly ApiObject[]): string[] {
  const inFolders = yamlOutputType === YamlOutputType.FOLDER_PER_CHART_FILE_PER_RESOURCE;
  if (!inFolders && yamlOutputType !== YamlOutputType.FILE_PER_RESOURCE) return [];
  const fileOf = ({ kind, name }: ApiObject) => `${kind}.${name}`.replaceAll(/[^\w.-]/g, '');
  const pathOf = (object: ApiObject) => `${inFolders ? object.chart.node.path : ''}/${fileOf(object)}`;
  return [...repeats(objects, pathOf)].map(
    ([object, first]) =>
      `${object.node.path}: yamlOutputType is ${YamlOutputType[yamlOutputType]}, so this object and ` +
      `${first.node.path} would both be written to the file ${fileOf(object)}, and one would be lost. ` +
      'Use YamlOutputType.FILE_PER_CHART, or rename one of them.',
  );
}
