// A finding is moved to the place where its cause is written, and kept only if the input is enough to tell.
import { VERSION_LABEL } from '../arc/names';
import { SCALE_SET_CHART } from '../arc/release';
import { ChartObject, type RenderedRelease } from '../arc/rendered';
import { isChecked } from '../arc/schema/kinds';
import type { Setup } from '../arc/setup';
import { InputDocument } from '../input/files';
import { type Field, placeOf } from '../manifest/field';
import type { InputNotice, Position, Written } from '../manifest/notice';
import type { ManifestObject } from '../manifest/object';
import { hasPlaceholder, placeholdersIn } from '../manifest/placeholders';
import { listed } from '../manifest/spelling';
import type { Finding } from './rule';
import { keysTo, namedPlace } from '../manifest/changes';

/** A finding, a note in its place, or nothing. */
export type Verdict = Finding | InputNotice | undefined;

/** Rules that read nothing but the value that they report, which more values could only replace. */
const SELF_CONTAINED = new Set(
  `unknown-kind unknown-field wrong-type invalid-value invalid-name name-too-long scale-set-url scale-set-version
  scale-set-runner-container`.split(/\s+/),
);

/** A placeholder under one of these keys can change what the rules make of other values. */
const SHAPING_KEYS = new Set(
  `template spec containers initContainers volumes volumeMounts mountPath env name containerMode type securityContext
  privileged runAsUser fsGroup restartPolicy kubernetesModeWorkVolumeClaim dockerEnabled dockerdWithinRunnerContainer
  terminationGracePeriodSeconds fieldPath apiGroups resources verbs reclaimPolicy volumeBindingMode namespaces
  allowedPools volumeSizeLimit automountServiceAccountToken`.split(/\s+/),
);

/** So can one in a label or an annotation by which objects find each other. */
const SHAPING_PATHS =
  /^spec\.(selector|template\.metadata\.labels)\.|^metadata\.\w+\.(warmfleet\.dev\/|actions\.github\.com\/cleanup)/;

/** The containers that the chart leaves empty when the values name no runner. */
const MADE_UP = /^spec\.template\.spec\.(containers\[runner\]|initContainers\[init-dind-externals\])/;

/** What a command line usually adds to a values file. */
const SET_ELSEWHERE = ['githubConfigUrl', 'githubConfigSecret'];

/** These warn of a Tekton variable that was written in braces, which only looks like a placeholder. */
const WARN_OF_BRACES = new Set(['key-undeclared-param', 'group-key-unfilled']);

function isAboutPlaceholder(field: Field | undefined, { rule, severity, message, remedy }: Finding): boolean {
  if (severity === 'warning' && WARN_OF_BRACES.has(rule)) return false;
  const above = (at?: Field): boolean =>
    at !== undefined && (hasPlaceholder(at.value) || hasPlaceholder(at.key) || above(at.parent));
  return above(field) || hasPlaceholder(field?.get('value').value) || /[$%]\{|\{\{/.test(message + remedy);
}

function isShaping(field: Field): boolean {
  const path = keysTo(field);
  const isOnlyName = /^(controllerServiceAccount|metadata|spec\.scaleTargetRef)\.name$/.test(path);
  // ARC finds by its name the object to take a finalizer off.
  if (isOnlyName) return !field.root.get('metadata', 'finalizers').isEmpty;
  return SHAPING_PATHS.test(path) || SHAPING_KEYS.has(path.replace(/.*\./, ''));
}

/** What the input does not show of a manifest or of a release. */
interface Unknowns {
  readonly placeholders: readonly Field[];
  /** Required keys that are not here, and may be given somewhere else. */
  readonly elsewhere: readonly string[];
  /** Whether only a value on its own can be judged. */
  readonly incomplete: boolean;
}

const found = new WeakMap<object, Unknowns>();

export function unknownsOf(subject: InputDocument | RenderedRelease, { parts: { patches = [] } }: Setup): Unknowns {
  const known = found.get(subject);
  if (known) return known;
  const [values, release] = subject instanceof InputDocument ? [subject] : [subject.values, subject.release];
  const { unseen } = subject instanceof InputDocument ? subject : subject.release;
  const placeholders = placeholdersIn(values);
  const isBlank = (field: Field) =>
    field.members.every(({ value }) => !value) && (field.text ?? field.number) === undefined;
  const mayBeGiven = (key: string) =>
    release?.bare !== undefined || unseen.length > 0 || patches.some((text) => text.includes(key));
  const elsewhere =
    release?.chart === SCALE_SET_CHART
      ? SET_ELSEWHERE.filter((key) => isBlank(values.get(key)) && mayBeGiven(key))
      : [];
  // A file with neither key is most likely one of several that are laid over each other.
  const isOverlay =
    !release?.whole && SET_ELSEWHERE.every((key) => elsewhere.includes(key) && values.get(key).value === undefined);
  const incomplete = unseen.length > 0 || isOverlay || placeholders.some(isShaping);
  const unknowns = { placeholders, elsewhere, incomplete };
  found.set(subject, unknowns);
  return unknowns;
}

function note({ file, line, column }: Partial<Position>, message: string): InputNotice {
  return { file, line, column, id: 'not-judged', severity: 'note', message };
}

/** The finding at its place, with the key as the user wrote it in place of the manifest's. */
function moved(finding: Finding, { file, line, column, path }: Written): Finding {
  const field = placeOf(path);
  const message = field + (finding.field === '' ? ': ' : '') + finding.message.slice(finding.field.length);
  return { file, line, column, ...finding, ...(path.length > 0 && { path, field, message }) };
}

/** Takes a finding on a release's values. */
export function placed(finding: Finding, release: RenderedRelease, setup: Setup, written?: Written): Verdict {
  if (!written && unknownsOf(release, setup).elsewhere.includes(String(finding.path[0]))) return undefined;
  return moved(finding, written ?? release.locate(finding.path));
}

/** Takes a finding on an object. One that an app made is final, so all that is said of it holds. */
export function judged(finding: Finding, object: ManifestObject, setup: Setup): Verdict {
  if (!(object instanceof InputDocument || object instanceof ChartObject)) return finding;
  const { rule, path } = finding;
  if (rule === 'duplicate-object' && !isChecked(object)) return undefined;
  const [field, written] = [object.get(...path), object.locate(path)];
  const own = object instanceof ChartObject ? object.sourceOf(path) : field;
  if (isAboutPlaceholder(field, finding) || isAboutPlaceholder(own, finding)) {
    return object instanceof InputDocument && written
      ? note(written, `Not judged: the placeholder in ${finding.field}.`)
      : undefined;
  }
  const subject = object instanceof ChartObject ? object.rendered : object;
  const { elsewhere, incomplete, placeholders } = unknownsOf(subject, setup);
  if (object instanceof ChartObject) {
    const { release, version } = object.rendered;
    const [top] = own?.path ?? [];
    const isMadeUp = object.madeUpRunner && MADE_UP.test(namedPlace(field));
    const isMoot =
      (isMadeUp && rule !== 'scale-set-runner-container') ||
      elsewhere.includes(String(top)) ||
      (top === 'githubConfigSecret' && placeholders.some(({ path: [key] }) => key === top)) ||
      // Two values files may be two ways to install one release.
      (rule === 'duplicate-object' && release.bare !== undefined) ||
      (rule === 'field-newer-than-arc' && version === undefined) ||
      (path.at(-1) === VERSION_LABEL && (release.version === undefined || setup.controllersOf(object).length === 0));
    if (isMoot) return undefined;
    if (!written)
      return incomplete && !SELF_CONTAINED.has(rule) ? undefined : moved(finding, { ...release.at, path: [] });
  }
  const located = written && moved(finding, written);
  if (!incomplete || (SELF_CONTAINED.has(rule) && (!own || (own.isSet && !placeholdersIn(own).some(isShaping)))))
    return located;
  // Synthesis shows no notes.
  if (located && object instanceof ChartObject && object.rendered.release.whole)
    return { ...located, severity: 'warning' };
  const isWorthSaying = own?.isSet === true || object instanceof InputDocument;
  return located && isWorthSaying ? doubted(located) : undefined;
}

export const doubted = (finding: Finding) =>
  note(finding, `Unless values that are not shown change it, ${finding.message} [${finding.rule}]`);

/** What could not be judged of a release. */
export function notesOn(rendered: RenderedRelease, setup: Setup): InputNotice | undefined {
  const { release, values, controller } = rendered;
  const { placeholders, elsewhere, incomplete } = unknownsOf(rendered, setup);
  const named = placeholders.map(({ place }) => place);
  const shown = named.length > 4 ? [...named.slice(0, 3), `${named.length - 3} more`] : named;
  const isScaleSet = release.chart === SCALE_SET_CHART;
  const isUnmatched = isScaleSet && release.version && !controller.version;
  const isAccountOpen = isScaleSet && release.offline && !values.get('controllerServiceAccount', 'name').isSet;
  const parts = [
    shown.length > 0 && `the placeholder${named.length > 1 ? 's' : ''} in ${listed(shown, 'and')}`,
    elsewhere.length > 0 && `${listed(elsewhere, 'and')}, which must come from elsewhere`,
    ...release.unseen,
    isUnmatched && `whether the controller is also ${release.version} (give --arc-version)`,
    isAccountOpen && 'controllerServiceAccount, without which the chart fails unless Helm can look into the cluster',
  ].filter(Boolean);
  const rest = incomplete ? ' So each value was judged only on its own.' : '';
  return parts.length > 0 ? note(release.at, `Not judged: ${parts.join('; ')}.${rest}`) : undefined;
}
