// From the input to the objects that the app must make.
import { isFleet } from '../lib/arc/fleet';
import { SCALE_SET, VERSION_LABEL } from '../lib/arc/names';
import { SCALE_SET_CHART } from '../lib/arc/release';
import { ChartObject, HELM_VALUES, type RenderedRelease } from '../lib/arc/rendered';
import type { Setup } from '../lib/arc/setup';
import { InputDocument } from '../lib/input/files';
import { isArgoCdDocument } from '../lib/input/sources/argo-cd';
import { isFluxDocument } from '../lib/input/sources/flux';
import { changes } from '../lib/manifest/changes';
import { SECRET } from '../lib/manifest/kinds';
import { repeats } from '../lib/manifest/manifests';
import { ManifestObject } from '../lib/manifest/object';
import { placeholdersIn } from '../lib/manifest/placeholders';
import { redacted } from '../lib/manifest/secrets';
import { listed } from '../lib/manifest/spelling';
import { check } from '../lib/rules';
import { isDnsLabel, isDnsSubdomain } from '../lib/syntax';
import { withoutCredentials } from './credentials';
import { withValue } from './data';

export type Note = (text: string) => void;

const fileOf = (object: ManifestObject) =>
  object instanceof ChartObject ? object.rendered.release.at.file : object instanceof InputDocument ? object.file : '';

/** What installs a chart, and what holds its values, has done its work. */
const declaresRelease = (object: ManifestObject) =>
  isFluxDocument(object) ||
  isArgoCdDocument(object) ||
  (object.kind === 'ConfigMap' && JSON.stringify(object.value).includes('githubConfig'));

function noteGuesses(
  { release, values, version, controller, objects: [object] }: RenderedRelease,
  isAlone: boolean,
  note: Note,
): void {
  const { chart, name, bare, at } = release;
  if (chart === `${SCALE_SET_CHART}-experimental`)
    throw new Error(`${at.file} has a release of ${chart}. Import the output of helm template.`);
  if (chart !== SCALE_SET_CHART)
    return note(`Not imported: the release of ARC's controller in ${at.file}, which stays as it is.`);
  const layer = isAlone ? '' : ' To lay one values file over another, give each with -f.';
  if (name === undefined && !values.get('runnerScaleSetName').text)
    throw new Error(`${at.file} does not say what the release is called. Give its name with --name.${layer}`);
  if (!isAlone && bare !== undefined && !values.get('githubConfigUrl').isSet && !values.get('githubConfigSecret').isSet)
    throw new Error(`${at.file} has no githubConfigUrl, so it is not a release of its own.${layer}`);
  const say = (text: string) => note(`${object?.name}: ${text}`);
  if (version === undefined)
    say(
      "The input does not show ARC's version. A controller of another minor version than ArcController's deletes the scale set: give --arc-version.",
    );
  if (
    !(['name', 'namespace'] as const).every(
      (key) => values.get('controllerServiceAccount', key).text ?? controller.account[key],
    )
  )
    say(
      "The input does not show ARC's namespace and release. If they are not arc-systems and arc, tell ArcController.",
    );
  for (const source of release.unseen) say(`Not imported: ${source}.`);
}

/** Each with its namespace, and with no credential in it. `beside` has those that stand in a file with a fleet. */
export function objectsToImport(setup: Setup, note: Note) {
  const isAlone = setup.ofKind(SCALE_SET).length < 2;
  for (const release of setup.releases) noteGuesses(release, isAlone, note);
  const fleets = setup.all.filter(isFleet);
  if (fleets.length === 0)
    throw new Error('the input holds no runners: neither values for gha-runner-scale-set nor a manifest of them.');
  for (const { title, name, namespace = '' } of fleets) {
    if (!isDnsLabel(namespace)) throw new Error(`${title} has no usable namespace. Give one with --namespace.`);
    if (!isDnsSubdomain(name)) throw new Error(`${title} does not have a name that Kubernetes accepts.`);
  }
  const files = new Set(fleets.map(fileOf));
  const candidates = setup.all.filter((object) => !object.is(HELM_VALUES) && !declaresRelease(object));
  for (const [object, first] of repeats(candidates, ({ identity }) => identity)) {
    if (files.has(fileOf(object)) && changes(first, object).length > 0)
      throw new Error(
        `${fileOf(first)} and ${fileOf(object)} have different versions of ${object.title}. Import one, or lay one values file over the other with -f.`,
      );
  }
  for (const { rule, object, field, message } of check(setup).findings) {
    if (/^(values-|setting-ignored)/.test(rule) && !field.endsWith('githubConfigSecret'))
      note(`${object.name}: Has no effect today, and may be left out: ${message}`);
  }

  const [objects, beside] = [new Map<string, ManifestObject>(), new Set<ManifestObject>()];
  for (const read of candidates) {
    const isBeside = files.has(fileOf(read));
    const say = (text: string) => (isBeside ? note(`${read.title}: ${text}`) : undefined);
    if (read.is(SECRET)) {
      say('It is not printed. The app refers to it by name, so keep it in the cluster, or create it before you apply.');
      continue;
    }
    const object = new ManifestObject(withoutCredentials(cleaned(read, setup.parts.arcVersion, say), read.name, say));
    const placeholders = placeholdersIn(isFleet(object) ? object.spec : object.metadata.get('name')).map(
      ({ place }) => place,
    );
    if (placeholders.length > 0)
      say(`The placeholders in ${listed(placeholders, 'and')} are kept as text. Replace them, or use --set.`);
    for (const source of read.unseen) say(`Not imported: ${source}.`);
    objects.set(read.identity ?? String(objects.size), object);
    if (isBeside) beside.add(object);
  }
  return { objects: [...objects.values()], beside };
}

function cleaned(object: ManifestObject, arcVersion: string | undefined, say: Note): unknown {
  // kubectl's annotation repeats the whole object, credentials included.
  let value = withValue(
    object.value,
    ['metadata', 'annotations', 'kubectl.kubernetes.io/last-applied-configuration'],
    undefined,
  );
  if (!object.is(SCALE_SET)) return value;
  const [secret, label] = [object.spec.get('githubConfigSecret'), object.metadata.get('labels', VERSION_LABEL)];
  if (redacted(secret.text ?? '') !== (secret.text ?? '')) {
    value = withValue(value, secret.path, `${object.name}-gha-rs-github-secret`);
    say(
      `githubConfigSecret holds a token. Put it in the Secret ${object.name}-gha-rs-github-secret, as the key github_token.`,
    );
  }
  if (arcVersion === undefined || arcVersion === label.text) return value;
  say(`Its version is ${label.shown}, and the app has the one from --arc-version.`);
  return withValue(value, label.path, arcVersion);
}
