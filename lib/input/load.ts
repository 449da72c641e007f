// What `check`, `import` and `diff` read: manifests, and releases of ARC's charts.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { ManifestObject } from '../manifest/object';
import type { InputNotice } from '../manifest/notice';
import { readSources, type Source, STDIN } from './read';
import { isChecked } from '../rules/schema/rules';
import type { Release } from '../arc/release';
import { type InputDocument, readTemplate, ValuesFiles } from './sources/files';
import { findReleases, mayDeclareRelease } from './sources/find';
import { isKustomization, patchFilesOf } from './sources/kustomize';
import { bareReleases } from './sources/values-file';

export interface Input {
  /** The manifests that were wanted. */
  readonly manifests: readonly InputDocument[];
  /** How many manifests there are in all. */
  readonly count: number;
  readonly releases: readonly Release[];
  readonly notices: readonly InputNotice[];
  /** The text of kustomize's patches, which are not applied. */
  readonly patches: readonly string[];
}

interface InputFile {
  readonly file: string;
  readonly found: boolean;
  readonly text?: string;
  readonly manifests: InputDocument[];
  /** Those that releases are looked for in. */
  readonly documents: InputDocument[];
  readonly notices: InputNotice[];
  count: number;
  judged: boolean;
}

export const isJudged = (object: ManifestObject) => isChecked(object) || object.group.endsWith('tekton.dev');

const MENTIONS_OURS =
  /actions\.(summerwind\.dev|github\.com)\/|warmfleet\.dev|tekton\.dev|githubConfig|gha-runner-scale-set/;
const HAS_TEMPLATE_SYNTAX = /\{\{|[$%]\{|\{%/;

/** Reads everything that the paths name. A manifest that is not wanted is counted and let go. */
export async function readInput(
  paths: readonly string[],
  isWanted: (object: ManifestObject) => boolean,
): Promise<Input> {
  const all: InputFile[] = [];
  const unreadable: InputNotice[] = [];
  for await (const source of readSources(paths)) {
    if ('id' in source) unreadable.push(source);
    else all.push(readFile(source, isWanted));
  }
  const kustomizations = all.flatMap(({ documents }) => documents.filter(isKustomization));
  const patchFiles = new Set(kustomizations.flatMap(patchFilesOf));
  const isPatch = ({ file, found }: InputFile) => found && patchFiles.size > 0 && patchFiles.has(resolve(file));
  const whole = all.filter((file) => !isPatch(file));

  const files = new ValuesFiles(new Set(all.map(({ file }) => resolve(file))));
  for (const { file, documents, count, judged } of whole) if (judged && count === 0) files.remember(file, documents);
  const names = whole.map(({ file }) => file);
  const releases = await findReleases(
    whole.flatMap(({ documents }) => documents),
    names,
    files,
  );

  // A key that is there twice is no business of ours in other people's kinds.
  const declaring = new Set(releases.map(({ at }) => at.file));
  const isOurs = ({ file, judged }: InputFile) => judged || declaring.has(file) || files.isUsed(file);
  const notices = whole.flatMap((file) => file.notices.filter(({ id }) => id !== 'duplicate-key' || isOurs(file)));
  return {
    manifests: whole.flatMap(({ manifests }) => manifests),
    count: whole.reduce((sum, { count }) => sum + count, 0),
    releases,
    notices: [...unreadable, ...notices, ...files.notices],
    patches: [
      ...all.filter(isPatch).map(({ text = '' }) => text),
      ...kustomizations.map(({ value }) =>
        JSON.stringify([value.patches, value.patchesStrategicMerge, value.replacements]),
      ),
    ],
  };
}

function readFile(source: Source, isWanted: (object: ManifestObject) => boolean): InputFile {
  const { file, text, found } = source;
  const result: InputFile = { file, found, manifests: [], documents: [], notices: [], count: 0, judged: false };
  // JSON with comments, a README that a shell's * took in: only YAML is expected to be well-formed whatever it holds.
  const isYaml = file === STDIN || /\.ya?ml$/i.test(file) || (!found && /\.json$/i.test(file));
  const isValues = text.includes('githubConfig') && !/\.(md|tf|sh|py|ts|js)$/i.test(file);
  if (!isYaml && !isValues && (!text.includes('apiVersion') || (found && !/\.json$/i.test(file)))) return result;
  for (const item of readTemplate(file, text)) {
    if ('id' in item) {
      result.notices.push(...inFolder(item, source));
      continue;
    }
    const object = new ManifestObject(item.value, 0, '');
    const isManifest = object.kind !== '' || isJudged(object);
    const holdsValues = !isManifest && bareReleases(item).length > 0;
    if (isManifest) result.count++;
    result.judged ||= holdsValues || isJudged(object);
    if (isManifest && isWanted(object)) result.manifests.push(item);
    if (holdsValues || mayDeclareRelease(item) || object.kind === 'Secret') result.documents.push(item);
  }
  return { ...result, text: text.includes('githubConfig') ? text : undefined };
}

/** A repository holds many templates. One that was only found in a folder is no mistake of the user's. */
function inFolder(notice: InputNotice, { file, text, found }: Source): InputNotice[] {
  if (!found || notice.severity !== 'error' || notice.id === 'unreadable') return [notice];
  if (!MENTIONS_OURS.test(text)) return HAS_TEMPLATE_SYNTAX.test(text) ? [] : [notice];
  return isInChart(file) ? [{ ...notice, severity: 'note' }] : [notice];
}

function isInChart(file: string): boolean {
  const [, chart] = /^(.*)[\\/]templates[\\/]/.exec(resolve(file)) ?? [];
  return chart !== undefined && existsSync(join(chart, 'Chart.yaml'));
}
