// From the input to the objects that the app must make.
import { isFleet } from '../lib/arc/fleet';
import { SCALE_SET, VERSION_LABEL } from '../lib/arc/names';
import { CONTROLLER_CHART, SCALE_SET_CHART } from '../lib/arc/release';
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
import { check } from '../lib/rules';
import { isDnsLabel, isDnsSubdomain } from '../lib/syntax';
import { withoutCredentials } from './credentials';
import { withValue } from './data';

export type Note = (text: string) => void;

const LAYERS = 'To lay one values file over another, give each with -f.';

const fileOf = (object: ManifestObject) =>
  object instanceof ChartObject ? object.rendered.release.at.file : object instanceof InputDocument ? object.file : '';

/** What installs a chart, and what holds its values, has done its work. */
const declaresRelease = (object: ManifestObject) =>
  [isFluxDocument, isArgoCdDocument].some((is) => is(object)) ||
  object.is(HELM_VALUES) ||
  (object.kind === 'ConfigMap' && JSON.stringify(object.value).includes('githubConfig'));

/** What a release leaves to a guess, or leaves out. It throws if the release cannot be imported. */
function* doubtsOn({ release, values, version, controller }: RenderedRelease, isAlone: boolean): Iterable<string> {
  const { chart, name, bare, at, unseen } = release;
  const refusal = (why: string) => new Error(`${at.file} ${why}${isAlone ? '' : ` ${LAYERS}`}`);
  if (chart !== SCALE_SET_CHART) throw new Error(`${at.file} installs ${chart}. Import the output of helm template.`);
  if (name === undefined && !values.get('runnerScaleSetName').text)
    throw refusal('does not say what the release is called. Give its name with --name.');
  if (!isAlone && bare !== undefined && !values.get('githubConfigUrl').isSet && !values.get('githubConfigSecret').isSet)
    throw refusal('has no githubConfigUrl, so it is not a release of its own.');
  if (version === undefined)
    yield "The input does not show ARC's version. A controller of another minor version than ArcController's deletes the scale set: give --arc-version.";
  const account = { ...controller.account, ...values.get('controllerServiceAccount').textMap };
  if (!account.name || !account.namespace)
    yield "The input does not show ARC's namespace and release. If they are not arc-systems and arc, tell ArcController.";
  for (const source of unseen) yield `Not imported: ${source}.`;
}

/** Each with its namespace, and with no credential in it. `beside` has those that stand in a file with a fleet. */
export function objectsToImport(setup: Setup, note: Note) {
  const isAlone = setup.ofKind(SCALE_SET).length < 2;
  for (const release of setup.releases.filter((each) => !each.release.chart.startsWith(CONTROLLER_CHART)))
    for (const text of doubtsOn(release, isAlone)) note(`${release.objects[0]?.name}: ${text}`);
  const fleets = setup.all.filter(isFleet);
  if (fleets.length === 0)
    throw new Error('the input holds no runners: neither values for gha-runner-scale-set nor a manifest of them.');
  for (const { title, name, namespace = '' } of fleets) {
    if (!isDnsLabel(namespace)) throw new Error(`${title} has no usable namespace. Give one with --namespace.`);
    if (!isDnsSubdomain(name)) throw new Error(`${title} does not have a name that Kubernetes accepts.`);
  }
  const files = new Set(fleets.map(fileOf));
  const isBeside = (object: ManifestObject) => files.has(fileOf(object)) && !declaresRelease(object);
  for (const [object, first] of repeats(setup.all.filter(isBeside), ({ identity }) => identity)) {
    const both = `${fileOf(first)} and ${fileOf(object)}`;
    if (changes(first, object).length > 0) throw new Error(`${both} have two versions of ${object.title}. ${LAYERS}`);
  }
  for (const { rule, object, field, message } of check(setup).findings) {
    if (/^(values-|setting-ignored)/.test(rule) && !field.endsWith('githubConfigSecret'))
      note(`${object.name}: Has no effect today, and may be left out: ${message}`);
  }

  const [objects, beside] = [new Map<string, ManifestObject>(), new Set<ManifestObject>()];
  for (const read of setup.all) {
    const say = (text: string) => (isBeside(read) || read.is(SECRET) ? note(`${read.title}: ${text}`) : undefined);
    if (read.is(SECRET)) {
      say('It is not printed. The app refers to it by name, so keep it in the cluster, or create it before you apply.');
      continue;
    }
    const object = new ManifestObject(withoutCredentials(cleaned(read, setup.parts.arcVersion, say), read.name, say));
    for (const { place } of placeholdersIn(object.spec))
      say(`The placeholder in ${place} is kept as text. Replace it.`);
    for (const source of read.unseen) say(`Not imported: ${source}.`);
    objects.set(read.identity ?? String(objects.size), object);
    if (isBeside(read)) beside.add(object);
  }
  return { objects: [...objects.values()], beside };
}

function cleaned(object: ManifestObject, arcVersion: string | undefined, say: Note): unknown {
  // kubectl's annotation repeats the whole object, credentials included.
  const repeated = object.metadata.get('annotations', 'kubectl.kubernetes.io/last-applied-configuration');
  let value = withValue(object.value, repeated.path, undefined);
  if (!object.is(SCALE_SET)) return value;
  const [secret, label] = [object.spec.get('githubConfigSecret'), object.metadata.get('labels', VERSION_LABEL)];
  if (redacted(secret.text ?? '') !== (secret.text ?? '')) {
    const name = `${object.name}-gha-rs-github-secret`;
    value = withValue(value, secret.path, name);
    say(`githubConfigSecret holds a token. Put it in the Secret ${name}, as the key github_token.`);
  }
  if (arcVersion === undefined || arcVersion === label.text) return value;
  say(`Its version is ${label.shown}, and the app has the one from --arc-version.`);
  return withValue(value, label.path, arcVersion);
}
