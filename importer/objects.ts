// From the input to the objects that the app must make.
import type { Input } from '../lib/input/load';
import { hasPlaceholder } from '../lib/manifest/placeholders';
import { type Release, SCALE_SET_CHART } from '../lib/arc/release';
import { controllersIn, placeholdersIn, RenderedRelease } from '../lib/arc/rendered';
import { VALUES_RULES } from '../lib/rules/values/rules';
import { isArgoCdDocument } from '../lib/input/sources/argo-cd';
import type { InputDocument } from '../lib/input/sources/files';
import { isFluxDocument } from '../lib/input/sources/flux';
import { isKustomization } from '../lib/input/sources/kustomize';
import { keysOf, type Layer, mergeValues, setValue, withSet } from '../lib/arc/values';
import { Field } from '../lib/manifest/field';
import { SECRET } from '../lib/manifest/kinds';
import { ManifestObject } from '../lib/manifest/object';
import { listed } from '../lib/manifest/spelling';
import { isDnsLabel, isDnsSubdomain } from '../lib/syntax';
import { isFleet } from './app';
import { holdsToken, withoutCredentials } from './credentials';
import { type Data, mapIn, withValue } from './data';

export interface ImportOptions {
  readonly name?: string;
  readonly namespace?: string;
  readonly arcVersion?: string;
  /** Each as `key=value`. */
  readonly set: readonly string[];
}

/** Input that cannot become an app without the user's help. */
export class CannotImport extends Error {}

/** Plain values files are laid over each other in the order given, as by `helm -f`. */
function scaleSetReleases({ releases }: Input): Release[] {
  const all = releases.filter(({ chart }) => chart === SCALE_SET_CHART);
  const [first, ...rest] = all.filter(({ bare, at }) => bare && at.path.length === 0);
  if (!first) return all;
  const merged = {
    ...first,
    layers: [first, ...rest].flatMap(({ layers }) => layers),
    unseen: [first, ...rest].flatMap(({ unseen }) => unseen),
  };
  return [...all.filter((release) => release !== first && !rest.includes(release)), merged];
}

function render(release: Release, input: Input, options: ImportOptions, note: (text: string) => void): Data[] {
  let layers: readonly Layer[] = release.layers;
  const set = (name: string, value: unknown) => (layers = withSet(layers, keysOf(name), value, release.at));
  for (const pair of options.set) set(pair.slice(0, pair.indexOf('=')), setValue(pair.slice(pair.indexOf('=') + 1)));
  const given = new Field(mergeValues(layers.map(({ value }) => value)));
  const known = (text: string | undefined) => (hasPlaceholder(text) ? undefined : text);
  const name = known(given.get('runnerScaleSetName').text) ?? known(release.name) ?? options.name;
  if (name === undefined)
    throw new CannotImport(`${release.at.file} does not say what the release is called. Give its name with --name.`);
  const say = (text: string) => note(`${name}: ${text}`);
  for (const key of ['runnerScaleSetName', 'namespaceOverride'].filter((each) =>
    hasPlaceholder(given.get(each).value),
  )) {
    set(key, null);
    say(`${key} is a placeholder, so the command's flag is used in its place.`);
  }
  if (holdsToken(given.get('githubConfigSecret').text ?? '')) set('githubConfigSecret', { github_token: 'given' });

  const controllers = controllersIn(input.releases);
  const version =
    options.arcVersion ?? release.version ?? controllers.find((each) => each.release.version)?.release.version;
  const namespace = known(release.namespace) ?? options.namespace;
  const rendered = new RenderedRelease(
    { ...release, name, namespace, version, layers },
    { name, controller: controllers[0]?.account },
  );
  const { values } = rendered;
  if (version === undefined)
    say(
      "The input does not show ARC's version. A controller of another minor version than ArcController's deletes the scale set: give --arc-version.",
    );
  if (!values.get('controllerServiceAccount').isSet && controllers.length === 0)
    say(
      "The input does not show ARC's namespace and release. If they are not arc-systems and arc, tell ArcController.",
    );
  for (const source of release.unseen) say(`Not imported: ${source}.`);
  const placeholders = placeholdersIn(values).filter(
    ({ path }) => path[0] !== 'githubConfigSecret' || path.length === 1,
  );
  if (placeholders.length > 0)
    say(
      `The placeholders in ${listed(
        placeholders.map(({ place }) => place),
        'and',
      )} are kept as text. Replace them, or use --set.`,
    );
  for (const rule of VALUES_RULES) {
    for (const { at, problem } of rule.check(values, rendered.release))
      if (at.path[0] !== 'githubConfigSecret') say(`Not imported: ${at.place} ${problem}`);
  }
  return rendered.objects.map(({ value }) => value);
}

/** What installs a chart, and what holds its values, has done its work. */
const declaresRelease = (document: InputDocument) =>
  isFluxDocument(document) ||
  isArgoCdDocument(document) ||
  isKustomization(document) ||
  (document.value.kind === 'ConfigMap' && JSON.stringify(document.value).includes('githubConfig'));

export function objectsToImport(input: Input, options: ImportOptions, note: (text: string) => void) {
  const releases = scaleSetReleases(input);
  const documents = input.manifests.filter((document) => !declaresRelease(document));
  const withFleets = new Set([
    ...documents.filter(({ value }) => isFleet(new ManifestObject(value, 0, ''))).map(({ file }) => file),
    ...releases.map(({ at }) => at.file),
  ]);
  const candidates = [
    ...releases.flatMap((release) => render(release, input, options, note)).map((value) => ({ value, beside: true })),
    ...documents.map(({ value, file }) => ({ value, beside: withFleets.has(file) })),
  ];

  const byTitle = new Map<string, ManifestObject>();
  const copied = new Set<ManifestObject>();
  for (const [index, { value, beside }] of candidates.entries()) {
    const read = new ManifestObject(value, index, '');
    const namespace =
      read.namespace === undefined || hasPlaceholder(read.namespace) ? options.namespace : read.namespace;
    if (isFleet(read) && !isDnsLabel(namespace ?? ''))
      throw new CannotImport(`${read.title} has no usable namespace. Give one with --namespace.`);
    if (isFleet(read) && !isDnsSubdomain(read.name))
      throw new CannotImport(`${read.title} does not have a name that Kubernetes accepts.`);
    const placed = mapIn(new Field(withValue(value, ['metadata', 'namespace'], namespace)));
    if (read.is(SECRET)) {
      if (beside)
        note(
          `The Secret ${read.name} is not printed. The app refers to it by name, so keep it in the cluster, or create it before you apply.`,
        );
      continue;
    }
    // kubectl's annotation repeats the whole object, credentials included.
    const plain = mapIn(
      new Field(
        withValue(placed, ['metadata', 'annotations', 'kubectl.kubernetes.io/last-applied-configuration'], undefined),
      ),
    );
    const say = (text: string) => (beside ? note(`${read.title}: ${text}`) : undefined);
    const object = new ManifestObject(withoutCredentials(plain, read.name, say), index, '');
    if (isFleet(object) && byTitle.has(object.title))
      note(`${object.title} is in the input twice. The last one is imported.`);
    byTitle.set(isFleet(object) ? object.title : `${object.group} ${object.title}`, object);
    if (beside) copied.add(object);
  }
  const objects = [...byTitle.values()];
  if (!objects.some(isFleet))
    throw new CannotImport(
      'the input holds no runners: neither values for gha-runner-scale-set nor a manifest of them.',
    );
  return { objects, copied };
}
