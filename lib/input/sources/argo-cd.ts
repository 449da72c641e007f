// Argo CD's Application, and the template of an ApplicationSet.
import { join } from 'node:path';
import { arcChartIn, type Release } from '../../arc/release';
import { keysOf, setValue, withSet } from '../../arc/values';
import { chartVersion } from '../../arc/version';
import type { Field } from '../../manifest/field';
import type { ManifestObject } from '../../manifest/object';
import { hasPlaceholder } from '../../manifest/placeholders';
import { type Gathered, gathered, type InputDocument, rootWith, unseenValues, type ValuesFiles } from '../files';
import { umbrellaAt, umbrellaReleases } from './umbrella';

export const isArgoCdDocument = ({ group, kind }: ManifestObject) =>
  group === 'argoproj.io' && (kind === 'Application' || kind === 'ApplicationSet');

/** In Argo CD's order: files, then `valuesObject` or else `values`, then parameters. */
function valuesOf(document: InputDocument, helm: Field, chartFolder: string | undefined, files: ValuesFiles): Gathered {
  const parts: Gathered[] = [{ layers: [], unseen: document.unseen }];
  for (const name of helm.get('valueFiles').texts) {
    // `$values/clusters/ci.yaml` is a path from the root of another source, which is usually this repository.
    const path = /^\$[\w-]+\/(.*)/.exec(name)?.[1];
    const folder = path === undefined ? chartFolder : rootWith(document.file, path);
    if (folder !== undefined) parts.push(files.valuesIn(folder, path ?? name));
    else if (name !== 'values.yaml') parts.push(unseenValues(`the file ${name}`));
  }
  const [object, text] = [helm.get('valuesObject'), helm.get('values')];
  if (object.isSet) parts.push(document.valuesAt(object));
  else if (text.text !== undefined) parts.push(files.valuesInText(document, text));
  const wholly = [object, text].find(({ value }) => hasPlaceholder(value) && !value.includes(':'));
  if (wholly) parts.push(unseenValues(`the placeholder in ${wholly.place}`));
  if (document.spec.get('templatePatch').isSet) parts.push(unseenValues('its templatePatch'));

  let { layers, unseen } = gathered(parts);
  for (const parameter of [...helm.get('parameters').items, ...helm.get('fileParameters').items]) {
    const { text: value = '', number } = parameter.get('value');
    const file = parameter.get('path').text;
    const typed = number ?? (parameter.get('forceString').value === true ? value : setValue(value));
    const keys = keysOf(parameter.get('name').text ?? '');
    layers = withSet(layers, keys, file === undefined ? typed : `\${${file}}`, document.locate(parameter.path));
  }
  return { layers, unseen };
}

export function argoCdReleases(document: InputDocument, files: ValuesFiles): Release[] {
  if (!isArgoCdDocument(document)) return [];
  const application = document.kind === 'Application' ? document : document.spec.get('template');
  const spec = application.get('spec');
  return (spec.get('sources').isEmpty ? [spec.get('source')] : spec.get('sources').items).flatMap((source) => {
    const [helm, path, revision] = [source.get('helm'), source.get('path').text, source.get('targetRevision')];
    const root = path === undefined ? undefined : rootWith(document.file, join(path, 'Chart.yaml'));
    const folder = root === undefined ? undefined : join(root, path ?? '');
    const umbrella = folder === undefined ? undefined : umbrellaAt(folder, files);
    const chart = arcChartIn(
      source.get('chart').text ?? (path === '.' ? undefined : path) ?? source.get('repoURL').text,
    );
    const name = helm.get('releaseName').isSet ? helm.get('releaseName') : application.get('metadata', 'name');
    const declared = {
      name: name.text,
      nameAt: document.locate(name.path),
      namespace: helm.get('namespace').text ?? spec.get('destination', 'namespace').text,
      origin: document.origin,
      offline: true,
      bare: undefined,
    };
    const values = () => valuesOf(document, helm, folder, files);
    if (umbrella) return umbrellaReleases(umbrella, values()).map((release) => ({ ...release, ...declared }));
    const [version, versionAt] = [chartVersion(revision.text), document.locate(revision.path)];
    const isOnlyChart = spec.get('sources').items.every((other) => other.key === source.key || other.get('ref').isSet);
    const own = { version, versionAt, at: document.locate(helm.path), declaredBy: isOnlyChart ? document : undefined };
    return chart ? [{ chart, ...declared, ...values(), ...own }] : [];
  });
}
