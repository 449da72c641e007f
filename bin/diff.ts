import { statSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { SCALE_SET, VERSION_LABEL } from '../lib/arc/names';
import { isClusterScoped } from '../lib/api/kinds';
import { type Input, readInput } from '../lib/input/load';
import { renderReleases } from '../lib/arc/rendered';
import { isKustomization } from '../lib/input/sources/kustomize';
import { mergeValues } from '../lib/arc/values';
import { repeats } from '../lib/manifest/manifests';
import { ManifestObject } from '../lib/manifest/object';
import { listed } from '../lib/manifest/spelling';
import { asText, type Output, printable, readCommandLine } from './command';
import { compare, losesSomething } from '../lib/diff/compare';
import { DIFF_FORMATS } from './diff-formats';

const FORMAT_NAMES = listed([...DIFF_FORMATS.keys()], 'or');

const USAGE = `Usage: warmfleet diff [flags] OLD NEW

Says what applying NEW in place of OLD will do to running jobs and to caches. It needs no cluster.
Each is a file or a folder of manifests or Helm values, and one may be - for standard input.

  --format FORMAT        ${FORMAT_NAMES} (default text)
  --name NAME            the Helm release's name, for a values file
  --namespace NAMESPACE  the namespace of what does not name one

Exits 1 if jobs or caches would be lost, 0 if not, and 2 when input cannot be read or the usage is wrong.`;

const FLAGS = {
  format: { type: 'string', default: 'text' },
  name: { type: 'string' },
  namespace: { type: 'string', short: 'n' },
  help: { type: 'boolean', short: 'h' },
} as const;

/** Runs `warmfleet diff`, and returns its exit code. */
export async function runDiff(args: string[], output: Output = console): Promise<number> {
  const line = readCommandLine({ name: 'diff', usage: USAGE, flags: FLAGS }, args, output);
  if (typeof line === 'number') return line;
  const { flags, paths, refuse } = line;
  const format = DIFF_FORMATS.get(flags.format);
  if (!format) return refuse(`there is no format "${flags.format}". Use ${FORMAT_NAMES}.`);
  if (paths.length !== 2 || paths.every((path) => path === '-'))
    return refuse('name the old manifests and the new ones. Only one can be -.');

  const inputs = await Promise.all(paths.map((path) => readInput([path], () => true)));
  const notices = inputs.flatMap((input) => input.notices);
  for (const notice of notices) output.error(asText(notice));
  if (notices.some(({ severity }) => severity === 'error')) return 2;

  // A values file is most likely for the one scale set of the other side.
  const scaleSets = inputs
    .flatMap(({ manifests }) => manifests.map(({ value }) => new ManifestObject(value, 0, '')))
    .filter((each) => each.is(SCALE_SET));
  const only = scaleSets.length === 1 ? scaleSets[0] : undefined;
  const sides = inputs.map((input) => objectsIn(input, flags.name ?? only?.name ?? 'runners', flags.namespace, only));
  const problems = sides.flatMap((objects, index) => problemsOf(paths[index] ?? '', objects, index === 0));
  for (const problem of problems) output.error(printable(`warmfleet diff: ${problem}`));
  if (problems.length > 0) return 2;
  for (const source of new Set(inputs.flatMap(({ releases }) => releases.flatMap(({ unseen }) => unseen))))
    output.error(printable(`note: Not compared: ${source}.`));

  const effects = compare(sides[0] ?? [], sides[1] ?? []);
  output.log(format(effects));
  return effects.some(losesSomething) ? 1 : 0;
}

function objectsIn(
  input: Input,
  name: string,
  namespace: string | undefined,
  peer: ManifestObject | undefined,
): ManifestObject[] {
  const releases = input.releases.map((release) => ({
    ...release,
    name: release.name ?? name,
    namespace: release.namespace ?? namespace ?? peer?.namespace,
  }));
  const version = peer?.metadata.get('labels', VERSION_LABEL).text;
  const rendered = renderReleases(releases, version).flatMap(({ objects }) => objects);
  return [...input.manifests.filter((document) => !isKustomization(document)), ...rendered].map(({ value }, index) => {
    const object = new ManifestObject(value, index, '');
    if (namespace === undefined || object.namespace !== undefined || isClusterScoped(object.kind)) return object;
    return new ManifestObject(mergeValues([value, { metadata: { namespace } }]), index, '');
  });
}

/** OLD is an empty folder before a first install. Any other empty side is what a failed command leaves. */
function problemsOf(path: string, objects: readonly ManifestObject[], isOld: boolean): string[] {
  if (objects.length === 0)
    return isOld && path !== '-' && statSync(path).isDirectory() ? [] : [`${path} holds no Kubernetes object.`];
  const twice = [...repeats(objects, ({ group, name, title }) => (name === '' ? undefined : `${group} ${title}`))];
  return twice
    .filter(([object, first]) => !isDeepStrictEqual(object.value, first.value))
    .map(
      ([object]) => `${path} has two different versions of ${object.title}. Compare one cluster's manifests at a time.`,
    );
}
