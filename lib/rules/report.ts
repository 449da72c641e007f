import { dirname, relative } from 'node:path';
import { isJudged, readInput } from '../input/load';
import { controllersIn, renderReleases } from '../arc/rendered';
import { Field } from '../manifest/field';
import { SUPPORTING_KINDS } from '../manifest/kinds';
import { ManifestObject } from '../manifest/object';
import type { InputNotice } from '../manifest/notice';
import { STDIN } from '../input/read';
import { check, type Finding } from '.';
import { TEKTON_GROUPS } from './table';
import { isAboutPlaceholder, ReleaseReport } from './values/report';
import type { Report } from './summary';

export interface InspectOptions {
  /** It wins over the versions of the controllers in the input. */
  readonly arcVersion?: string;
  readonly ignore: readonly string[];
}

/** An object for the rules, and what becomes of their findings on it. */
interface Subject {
  readonly value: unknown;
  readonly origin: string;
  report(finding: Finding): void;
}

const isRead = (object: ManifestObject) =>
  isJudged(object) || TEKTON_GROUPS.includes(object.group) || SUPPORTING_KINDS.some((kind) => object.is(kind));

/** Reads everything that the paths name, and checks it as one set. */
export async function inspect(paths: readonly string[], { arcVersion, ignore }: InspectOptions): Promise<Report> {
  const input = await readInput(paths, isRead);
  const controllers = controllersIn(input.releases);
  const arcVersions = arcVersion
    ? [arcVersion]
    : [...new Set(controllers.flatMap(({ release }) => release.version ?? []))];
  const context = {
    knowsController: arcVersions.length > 0,
    isPatched: (key: string) => input.patches.some((text) => text.includes(key)),
  };
  const releases = renderReleases(input.releases, arcVersion).map((rendered) => new ReleaseReport(rendered, context));

  const onManifests: Report['findings'][number][] = [];
  const notices = [...input.notices];
  const manifests = input.manifests.map((document): Subject => ({
    value: document.value,
    origin: originOf(document.file),
    report(finding) {
      const at = document.locate(finding.path);
      if (!isAboutPlaceholder(new Field(document.value).get(...finding.path), finding))
        onManifests.push({ ...at, ...finding });
      else
        notices.push({
          ...at,
          id: 'not-judged',
          severity: 'note',
          message: `Not judged: the placeholder in ${finding.field}.`,
        });
    },
  }));
  const rendered = releases.flatMap((release) => {
    const { at, bare } = release.rendered.release;
    const origin = bare ? relative('.', at.file) : originOf(at.file);
    return release.rendered.objects.map((object): Subject => ({
      value: object.value,
      origin,
      report: (finding) => release.add(object, finding),
    }));
  });
  const subjects = [...manifests, ...rendered];

  const excluded = controllers.flatMap(({ values }) => values.get('flags', 'excludeLabelPropagationPrefixes').texts);
  const isMoot = ({ rule, path, object }: Finding) =>
    (rule === 'tracking-label-copied' &&
      path[0] === 'metadata' &&
      excluded.some((prefix) => String(path.at(-1)).startsWith(prefix))) ||
    (rule === 'duplicate-object' && !isJudged(new ManifestObject(subjects[object.index]?.value, 0, '')));
  const origins = subjects.map(({ origin }) => origin);
  for (const finding of check(
    subjects.map(({ value }) => value),
    { arcVersions, origins },
  )) {
    if (!isMoot(finding)) subjects[finding.object.index]?.report(finding);
  }

  onManifests.sort((a, b) => a.object.index - b.object.index || a.line - b.line || a.column - b.column);
  for (const [index, release] of releases.entries()) {
    const {
      objects: [scaleSet],
      release: { name = '', namespace },
    } = release.rendered;
    const object = new ManifestObject(
      scaleSet?.value ?? { kind: 'Helm release', metadata: { name, namespace } },
      0,
      '',
    );
    release.checkValues({
      index: subjects.length + index,
      kind: object.kind,
      name: object.name,
      namespace: object.namespace,
    });
    release.findings.sort((a, b) => a.file.localeCompare(b.file) || a.line - b.line || a.column - b.column);
    notices.push(...release.notices);
  }
  // Releases that share a values file share its mistakes.
  const onReleases = distinct(releases.flatMap(({ findings }) => findings));
  const findings = [...onManifests, ...onReleases].filter(({ rule }) => !ignore.includes(rule));

  const checked =
    releases.length + input.manifests.filter(({ value }) => isJudged(new ManifestObject(value, 0, ''))).length;
  if (checked === 0 && !notices.some(({ severity }) => severity === 'error')) notices.push(nothingToCheck(input.count));
  return { checked, findings, notices: distinct(notices) };
}

function distinct<Line extends Omit<InputNotice, 'id'>>(lines: readonly Line[]): Line[] {
  const seen = new Set<string>();
  return lines.filter(({ file, line, column, message }) => {
    const key = `${file}:${line}:${column} ${message}`;
    if (seen.has(key)) return false;
    seen.add(key);
    return true;
  });
}

/** Folders often stand for clusters. */
function originOf(file: string): string {
  return file === STDIN ? STDIN : relative('.', dirname(file)) || '.';
}

/** No object at all is what a command that failed leaves in a pipe, so that is an error. */
function nothingToCheck(objects: number): InputNotice {
  const kinds = "ARC's runners, autoscalers and Helm values, CachePools and Tekton's objects";
  const found =
    objects === 0
      ? "the input holds no Kubernetes object, and no values for ARC's charts"
      : `the rules are about ${kinds}, and the input has none`;
  return {
    id: 'nothing-to-check',
    severity: objects === 0 ? 'error' : 'warning',
    message: `Nothing to check: ${found}.`,
  };
}
