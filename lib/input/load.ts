// The one loader: every command reads its files here, and synthesis its objects.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { isClusterScoped } from '../api/kinds';
import { known } from '../arc/controller';
import { CONTROLLER_CHART, SCALE_SET_CHART } from '../arc/release';
import { isJudged } from '../arc/schema/kinds';
import { Setup, type SetupParts } from '../arc/setup';
import { mergeValues } from '../arc/values';
import { isMap } from '../manifest/field';
import type { InputNotice } from '../manifest/notice';
import { ManifestObject } from '../manifest/object';
import { gathered, InputDocument, type InputFile, inputFile, ValuesFiles } from './files';
import { type Given, withGiven } from './given';
import { readSources, type Source, STDIN } from './read';
import { declaredReleases, mayDeclareRelease, releasesBesideCharts } from './sources/find';
import { isKustomization, patchFilesOf } from './sources/kustomize';
import { bareReleases, holdsValues } from './sources/values-file';
import { MENTIONS_OURS, readTemplate, TEMPLATE_SYNTAX } from './templates';
import { groupBy } from '../manifest/manifests';

export interface Input {
  readonly setup: Setup;
  readonly notices: readonly InputNotice[];
  /** Above 0 if there is any manifest, wanted or not. */
  readonly count: number;
}

interface ReadFile extends Source {
  readonly documents: InputDocument[];
  readonly notices: InputNotice[];
  count: number;
}

const MAY_DECLARE = /fluxcd\.io|argoproj\.io|Kustomization|Component/;

const isManifest = (document: InputDocument) =>
  (document.kind !== '' || isJudged(document)) && !isKustomization(document);

/** The manifests that a command reads. Any other is counted and let go. */
export interface Wanted {
  has(object: ManifestObject): boolean;
  /** Text without which a file of manifests has none of them, and need not be parsed. */
  readonly sign?: RegExp;
}

/** Reads everything that the paths name. */
export async function load(named: readonly string[], given: Given = {}, wanted?: Wanted): Promise<Input> {
  const { values = [], arcVersion } = given;
  const [paths, laidOver] = named.length > 0 ? [named, values] : [values.slice(0, 1), values.slice(1)];
  const [all, notices, files]: [ReadFile[], InputNotice[], ValuesFiles] = [[], [], new ValuesFiles()];
  for await (const source of readSources([...laidOver, ...paths])) {
    if ('id' in source) notices.push(source);
    else all.push(readFile(source, given, wanted));
  }
  const kustomizations = all.flatMap(({ documents }) => documents.filter(isKustomization));
  const patchFiles = new Set(kustomizations.flatMap(patchFilesOf));
  const isPatch = ({ file, found }: ReadFile) => found && patchFiles.size > 0 && patchFiles.has(resolve(file));
  const whole = all.filter((file) => !isPatch(file));
  for (const { file, documents, count } of whole)
    if (count === 0 && documents.length > 0) files.remember(file, documents);

  const documents = whole.flatMap((file) => file.documents);
  const overlays = gathered(laidOver.map((file) => files.valuesIn('.', file === '-' ? STDIN : file)));
  const names = whole.map(({ file }) => file);
  const releases = [
    ...declaredReleases(documents.filter(mayDeclareRelease), files),
    ...releasesBesideCharts(names, files),
  ];
  // A values file that a release refers to is judged as part of that.
  for (const document of documents.filter(({ file }) => !files.isUsed(file)))
    releases.push(...bareReleases(document, named.length > 0 ? undefined : SCALE_SET_CHART));

  // A key that is there twice is no business of ours in other people's kinds.
  const declaring = new Set(releases.map(({ at }) => at.file));
  const isOurs = ({ file, documents }: ReadFile) =>
    declaring.has(file) || files.isUsed(file) || documents.some(isJudged);
  const inFiles = whole.flatMap((file) => file.notices.filter(({ id }) => id !== 'duplicate-key' || isOurs(file)));
  const setup = new Setup({
    objects: documents.filter((document) => isManifest(document) && (wanted?.has(document) ?? true)),
    releases: releases.map((release) => withGiven(release, given, overlays, paths)),
    arcVersion,
    patches: [
      ...all.filter(isPatch).map(({ text }) => text),
      ...kustomizations.map(({ value }) => JSON.stringify(mergeValues([value, { helmCharts: undefined }]))),
    ],
  });
  const count = whole.reduce((sum, file) => sum + file.count, 0);
  return { setup, count, notices: distinct([...notices, ...inFiles, ...files.notices]) };
}

function readFile(source: Source, { values = [], namespace }: Given, wanted?: Wanted): ReadFile {
  const { file, text, found } = source;
  const result: ReadFile = { ...source, documents: [], notices: [], count: 0 };
  const isValues = values.includes(file === STDIN ? '-' : file);
  const isForeign = found && wanted?.sign && ![wanted.sign, MENTIONS_OURS, MAY_DECLARE].some((sign) => sign.test(text));
  if (isForeign && /^kind: \w/m.test(text)) return { ...result, count: 1 };
  // JSON with comments, a README that a shell's * took in: only YAML is expected to be well-formed whatever it holds.
  const isYaml = isValues || file === STDIN || /\.ya?ml$/i.test(file) || (!found && /\.json$/i.test(file));
  const mentionsValues = text.includes('githubConfig') && !/\.(md|tf|sh|py|ts|js)$/i.test(file);
  if (!isYaml && !mentionsValues && (!text.includes('apiVersion') || (found && !/\.json$/i.test(file)))) return result;
  const input = inputFile(file, text);
  for (const item of readTemplate(file, text)) {
    if ('id' in item) {
      result.notices.push(...inFolder(item, source));
      continue;
    }
    let document = new InputDocument(item, input);
    const isObject = isManifest(document);
    if (isObject && namespace && !known(document.namespace) && !isClusterScoped(document.kind, document.group))
      document = new InputDocument({ ...item, value: mergeValues([item.value, { metadata: { namespace } }]) }, input);
    if (isObject) result.count++;
    const isKept = isObject ? (wanted?.has(document) ?? true) : isValues || holdsValues(document);
    if (isKept || mayDeclareRelease(document)) result.documents.push(document);
  }
  return result;
}

/** A repository holds many templates. One that was only found in a folder is no mistake of the user's. */
function inFolder(notice: InputNotice, { file, text, found }: Source): InputNotice[] {
  if (!found || notice.severity !== 'error' || notice.id === 'unreadable') return [notice];
  if (!MENTIONS_OURS.test(text)) return TEMPLATE_SYNTAX.test(text) ? [] : [notice];
  const [, chart] = /^(.*)[\\/]templates[\\/]/.exec(resolve(file)) ?? [];
  return chart !== undefined && existsSync(join(chart, 'Chart.yaml')) ? [{ ...notice, severity: 'note' }] : [notice];
}

/** Releases that share a values file share its mistakes. */
export function distinct<Line extends Omit<InputNotice, 'id'>>(lines: readonly Line[]): Line[] {
  const copies = groupBy(lines, ({ file, line, column, message }) => `${file}:${line}:${column} ${message}`);
  return [...copies.values()].map(([first]) => first);
}

const NO_FILE: InputFile = { file: '', text: '', origin: '' };

/** The set-up of an app's finished manifests, with the controllers that its Applications and HelmReleases install. */
export function setupOf(values: readonly unknown[], parts: Omit<SetupParts, 'objects'> = {}): Setup {
  const locate = () => ({ file: '', line: 0, column: 0 });
  const declaring = values
    .filter(isMap)
    .map((value) => new InputDocument({ value, locate, unseen: [] }, NO_FILE))
    .filter(mayDeclareRelease);
  const installsArc = declaring.some(({ spec }) => JSON.stringify(spec.value ?? '').includes(CONTROLLER_CHART));
  const installs = installsArc ? declaredReleases(declaring, new ValuesFiles()) : [];
  const releases = [...(parts.releases ?? []), ...installs.filter(({ chart }) => chart === CONTROLLER_CHART)];
  return new Setup({ ...parts, objects: values.map((value) => new ManifestObject(value)), releases });
}
