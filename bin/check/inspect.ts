import { basename, dirname, relative, resolve } from 'node:path';
import { Field } from '../../lib/manifest/field';
import { SUPPORTING_KINDS } from '../../lib/manifest/kinds';
import { ManifestObject } from '../../lib/manifest/object';
import { type Entry, readDocuments } from '../../lib/manifest/yaml/documents';
import type { InputNotice } from '../../lib/manifest/yaml/notice';
import { readSources, type Source, STDIN } from '../../lib/manifest/yaml/sources';
import { check } from '../../lib/rules';
import { isChecked } from '../../lib/rules/schema/rules';
import { TEKTON_GROUPS } from '../../lib/rules/table';
import type { Report } from './report';

interface Contents {
  readonly source: Pick<Source, 'file' | 'found'>;
  /** The objects that some rule reads. */
  readonly entries: Entry[];
  readonly notices: InputNotice[];
  /** How many of those the rules are about, and how many objects there are in all. */
  readonly counts: { checked: number; objects: number };
}

/** Reads everything that the paths name, and checks it as one set. */
export async function inspect(paths: readonly string[], arcVersions: readonly string[]): Promise<Report> {
  const all: Contents[] = [];
  const patches = new Set<string>();
  const unreadable: InputNotice[] = [];
  for await (const source of readSources(paths)) {
    if ('id' in source) unreadable.push(source);
    else {
      all.push(contentsOf(source));
      for (const patch of patchesOf(source)) patches.add(patch);
    }
  }
  const files = all.filter(({ source }) => !source.found || !patches.has(resolve(source.file)));
  const entries = files.flatMap(({ entries }) => entries);
  const origins = files.flatMap(({ source, entries }) => entries.map(() => originOf(source.file)));
  const findings = check(
    entries.map(({ value }) => value),
    { arcVersions, origins },
  ).flatMap((finding) => {
    const entry = entries[finding.object.index];
    return entry ? [{ ...entry.locate(finding.path), ...finding }] : [];
  });
  findings.sort((a, b) => a.object.index - b.object.index || a.line - b.line || a.column - b.column);

  const notices = [...unreadable, ...files.flatMap((file) => file.notices)];
  const total = (key: keyof Contents['counts']) => files.reduce((sum, { counts }) => sum + counts[key], 0);
  const checked = total('checked');
  if (checked === 0 && !notices.some(({ severity }) => severity === 'error'))
    notices.push(nothingToCheck(total('objects')));
  return { checked, findings, notices };
}

function contentsOf({ file, text, found }: Source): Contents {
  const contents: Contents = { source: { file, found }, entries: [], notices: [], counts: { checked: 0, objects: 0 } };
  // JSON with comments, a README that a shell's * took in: only YAML is expected to be well-formed whatever it holds.
  if (file !== STDIN && !/\.ya?ml$/i.test(file) && !text.includes('apiVersion') && (found || !/\.json$/i.test(file)))
    return contents;
  for (const item of readDocuments(file, text)) {
    if ('id' in item) {
      contents.notices.push(item);
      continue;
    }
    const object = new ManifestObject(item.value, 0, '');
    const checked = isChecked(object) || object.group.endsWith('tekton.dev');
    if (object.kind !== '' || checked) contents.counts.objects++;
    if (checked) contents.counts.checked++;
    const supports = TEKTON_GROUPS.includes(object.group) || SUPPORTING_KINDS.some((kind) => object.is(kind));
    if (checked || supports) contents.entries.push(item);
  }
  // A key that is there twice is no business of ours in other people's kinds.
  const notices = contents.notices.filter(({ severity }) => severity === 'error' || contents.counts.checked > 0);
  return { ...contents, notices };
}

/** The files that a kustomization merges into others. They look like manifests, and are only parts of them. */
function patchesOf({ file, text }: Source): string[] {
  if (!/^kustomization\.ya?ml$/.test(basename(file))) return [];
  const [entry] = readDocuments(file, text);
  const kustomization = new Field(entry && 'value' in entry ? entry.value : undefined);
  const paths = [
    ...kustomization.get('patchesStrategicMerge').texts,
    ...kustomization.get('patches').items.flatMap((patch) => patch.get('path').text ?? patch.text ?? []),
  ];
  return paths.map((path) => resolve(dirname(file), path));
}

/** Folders often stand for clusters. */
function originOf(file: string): string {
  return file === STDIN ? STDIN : relative('.', dirname(file)) || '.';
}

/** No object at all is what a command that failed leaves in a pipe, so that is an error. */
function nothingToCheck(objects: number): InputNotice {
  const kinds = "ARC's runners and autoscalers, CachePools and Tekton's objects";
  const found =
    objects === 0 ? 'the input holds no Kubernetes object' : `the rules are about ${kinds}, and the input has none`;
  return {
    id: 'nothing-to-check',
    severity: objects === 0 ? 'error' : 'warning',
    message: `Nothing to check: ${found}.`,
  };
}
