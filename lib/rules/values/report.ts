// Findings on a Helm release: they are moved to the values that cause them, and kept only if the input is enough to tell.
import { VERSION_LABEL } from '../../arc/names';
import { IGNORE_RULES_ANNOTATION } from '../../api/labels';
import type { RenderedObject } from '../../arc/chart/render';
import { hasPlaceholder } from '../../manifest/placeholders';
import { SCALE_SET_CHART } from '../../arc/release';
import { placeholdersIn, type RenderedRelease } from '../../arc/rendered';
import { VALUES_RULES } from './rules';
import type { Written } from '../../arc/values';
import { Field, placeOf } from '../../manifest/field';
import { listed } from '../../manifest/spelling';
import type { InputNotice, Position } from '../../manifest/notice';
import type { Finding } from '..';

/** A finding, and where it is written. */
export type Located = Position & Finding;

/** Rules that read nothing but the value that they report, which more values could only replace. */
const SELF_CONTAINED = new Set([
  ...VALUES_RULES.map(({ id }) => id),
  ...'unknown-field wrong-type invalid-value invalid-name name-too-long scale-set-url scale-set-version scale-set-runner-container'.split(
    ' ',
  ),
]);

/** A placeholder under one of these keys can change what the rules make of other values. */
const SHAPING_KEYS = new Set(
  `template spec containers initContainers volumes volumeMounts mountPath env name containerMode type securityContext
  privileged runAsUser fsGroup restartPolicy kubernetesModeWorkVolumeClaim`.split(/\s+/),
);

/** What a command line usually adds to a values file. */
const SET_ELSEWHERE = ['githubConfigUrl', 'githubConfigSecret'];

/** These warn of a Tekton variable that was written in braces, which only looks like a placeholder. */
const WARN_OF_BRACES = new Set(['key-undeclared-param', 'group-key-unfilled']);

/** Whether a finding is about a placeholder, or quotes one. */
export function isAboutPlaceholder(field: Field, { rule, severity, message, remedy }: Finding): boolean {
  if (severity === 'warning' && WARN_OF_BRACES.has(rule)) return false;
  const above = (at?: Field): boolean =>
    at !== undefined && (hasPlaceholder(at.value) || hasPlaceholder(at.key) || above(at.parent));
  return above(field) || /[$%]\{|\{\{/.test(message + remedy);
}

export interface ReleaseContext {
  /** Whether any controller's version is known. */
  readonly knowsController: boolean;
  /** Whether a kustomize patch in the input mentions this key. */
  isPatched(key: string): boolean;
}

/** Collects what is said of one release. */
export class ReleaseReport {
  readonly findings: Located[] = [];
  private readonly doubts: InputNotice[] = [];
  private readonly placeholders: Field[];
  /** Required keys that are not here, and may be given somewhere else. */
  private readonly elsewhere: string[];
  private readonly incomplete: boolean;

  constructor(
    readonly rendered: RenderedRelease,
    private readonly context: ReleaseContext,
  ) {
    const { values, release } = rendered;
    const isBlank = (field: Field) =>
      field.members.every(({ value }) => !value) && field.text === undefined && field.number === undefined;
    const mayBeGiven = (key: string) => release.bare || release.unseen.length > 0 || context.isPatched(key);
    this.placeholders = placeholdersIn(values);
    this.elsewhere =
      release.chart === SCALE_SET_CHART
        ? SET_ELSEWHERE.filter((key) => isBlank(values.get(key)) && mayBeGiven(key))
        : [];
    const isShaping = ({ key, path }: Field) =>
      path[0] !== 'controllerServiceAccount' &&
      (typeof key === 'number' ? SHAPING_KEYS.has(String(path.at(-2))) : SHAPING_KEYS.has(String(key)));
    // A file with neither key is most likely one of several that are laid over each other.
    const isOverlay =
      this.elsewhere.length === SET_ELSEWHERE.length &&
      SET_ELSEWHERE.every((key) => values.get(key).value === undefined);
    this.incomplete = release.unseen.length > 0 || isOverlay || this.placeholders.some(isShaping);
  }

  /** Runs the rules that are about values. */
  checkValues(object: Finding['object']): void {
    const { values, release } = this.rendered;
    const ignored = values.get('annotations', IGNORE_RULES_ANNOTATION).text?.split(/[\s,]+/) ?? [];
    for (const rule of VALUES_RULES.filter(({ id }) => !ignored.includes(id))) {
      for (const { at, problem, remedy } of rule.check(values, release)) {
        const finding = {
          rule: rule.id,
          severity: rule.severity,
          object,
          path: at.path,
          field: at.place,
          message: `${at.place} ${problem}`,
          remedy,
        };
        if (!this.elsewhere.includes(String(at.path[0]))) this.keep(finding, this.rendered.locateValue(at.path));
      }
    }
  }

  /** Takes a finding on one of the release's objects. */
  add(object: RenderedObject, finding: Finding): void {
    const { release, values } = this.rendered;
    const source = object.sourceOf(finding.path);
    const own = source && values.get(...source.path);
    if (
      [own, new Field(object.value).get(...finding.path)].some((field) => field && isAboutPlaceholder(field, finding))
    )
      return;
    if (this.elsewhere.includes(String(source?.path[0]))) return;
    // Two values files may be two ways to install one release, and the chart's other objects are named after the set.
    if (finding.rule === 'duplicate-object' && (release.bare || object !== this.rendered.objects[0])) return;
    if (finding.path.at(-1) === VERSION_LABEL && !this.context.knowsController) return;
    if (
      source?.path[0] === 'githubConfigSecret' &&
      this.placeholders.some(({ path }) => path[0] === 'githubConfigSecret')
    )
      return;

    const written = this.rendered.locateField(object, finding.path);
    const isCertain = !this.incomplete || (SELF_CONTAINED.has(finding.rule) && (own?.isSet ?? true));
    if (isCertain) this.keep(finding, written);
    else if (own?.isSet && written) {
      const { file, line, column } = written;
      const message = `Unless values that are not shown change it, ${reworded(finding, written)} [${finding.rule}]`;
      this.doubts.push({ file, line, column, id: 'not-judged', severity: 'note', message });
    }
  }

  /** What could not be judged. */
  get notices(): InputNotice[] {
    const { release, values } = this.rendered;
    const named = this.placeholders.map(({ place }) => place);
    const shown = named.length > 4 ? [...named.slice(0, 3), `${named.length - 3} more`] : named;
    const isScaleSet = release.chart === SCALE_SET_CHART;
    const parts = [
      ...(shown.length > 0 ? [`the placeholder${named.length > 1 ? 's' : ''} in ${listed(shown, 'and')}`] : []),
      ...(this.elsewhere.length > 0 ? [`${listed(this.elsewhere, 'and')}, which must come from elsewhere`] : []),
      ...release.unseen,
      ...(isScaleSet && release.version && !this.context.knowsController
        ? [`whether the controller is also ${release.version} (give --arc-version)`]
        : []),
      ...(isScaleSet && release.offline && !values.get('controllerServiceAccount', 'name').isSet
        ? ['controllerServiceAccount, without which the chart fails unless Helm can look into the cluster']
        : []),
    ];
    if (parts.length === 0) return this.doubts;
    const { file, line, column } = release.at;
    const rest = this.incomplete ? ' So each value was judged only on its own.' : '';
    return [
      { file, line, column, id: 'not-judged', severity: 'note', message: `Not judged: ${parts.join('; ')}.${rest}` },
      ...this.doubts,
    ];
  }

  private keep(finding: Finding, written: Written | undefined): void {
    const { file, line, column } = written ?? this.rendered.release.at;
    const inValues = written &&
      written.path.length > 0 && {
        path: written.path,
        field: placeOf(written.path),
        message: reworded(finding, written),
      };
    this.findings.push({ file, line, column, ...finding, ...inValues });
  }
}

/** The message, with the key as the user wrote it in place of the manifest's. */
function reworded({ field, message }: Finding, { path }: Written): string {
  return field === '' ? `${placeOf(path)}: ${message}` : placeOf(path) + message.slice(field.length);
}
