// The whole app: its fleets, and the objects that stood beside them.
import { AUTOSCALER, RUNNER_DEPLOYMENT, RUNNER_SET, SCALE_SET, VERSION_LABEL } from '../lib/arc/names';
import { IGNORE_RULES_ANNOTATION } from '../lib/api/labels';
import { autoscalerOf } from '../lib/arc/autoscaler';
import { Manifests } from '../lib/manifest/manifests';
import type { ManifestObject } from '../lib/manifest/object';
import { check, explain } from '../lib/rules';
import { ignoredBy } from '../lib/rules/ignoring';
import { Call, call, Constant, Interpreter, Printer, type Statement } from './code';
import { mapIn, unlessEmpty, without } from './data';
import { fleetCode, objectsOf } from './fleet';
import { ownMetadata } from './remainder';
import { Scope } from './scope';

export const isFleet = (object: ManifestObject) =>
  [SCALE_SET, RUNNER_DEPLOYMENT, RUNNER_SET].some((kind) => object.is(kind));

/** A construct of the app, with the rules that it must switch off to synthesize. */
interface Part {
  readonly title: string;
  readonly path: string;
  readonly ignored: Set<string>;
  statements(): Statement[];
}

/**
 * The source of an app that makes these objects.
 *
 * @param objects each with its namespace, and with no credential in it
 * @param isCopied whether an object that no construct stands for is written out all the same
 */
export function appFor(
  objects: readonly ManifestObject[],
  isCopied: (object: ManifestObject) => boolean,
  note: (text: string) => void,
): string {
  const scope = new Scope();
  const manifests = new Manifests(objects, []);
  const covered = new Set<ManifestObject>();
  const paths = new Set<string>();
  const freeId = (namespace: string, ...candidates: string[]) => {
    const id = candidates.find((each) => !paths.has(`${namespace}/${each}`)) ?? `${candidates[0]}-${paths.size}`;
    paths.add(`${namespace}/${id}`);
    return id;
  };

  const fleets = objects.filter(isFleet).map((object): Part => {
    const { namespace = '', name, kind, title } = object;
    const id = freeId(namespace, name, `${name}-${kind.toLowerCase()}`);
    const neighbours = objects.filter((each) => each.namespace === namespace);
    const code = fleetCode(
      { object, autoscaler: autoscalerOf(object, manifests)?.object, neighbours, namespace, scope },
      id,
    );
    for (const text of code.notes) note(`${title}: ${text}`);
    for (const each of code.covered) covered.add(each);
    const ignored = new Set(code.covered.flatMap(ignoredBy));
    const statements = () => {
      const construct = new Constant(name, code.construction([...ignored]));
      const after = code.statements(construct);
      return after.length > 0 ? [construct, ...after] : [construct.value];
    };
    return { title, path: `${namespace}/${id}`, ignored, statements };
  });

  const home = objects.find(isFleet)?.namespace ?? '';
  const others = objects
    .filter((object) => !covered.has(object) && (isCopied(object) || object.is(AUTOSCALER)))
    .map((object): Part => {
      const { apiVersion, kind, name, namespace = home, title } = object;
      note(`${title} has no construct, so it is written out as an ApiObject.`);
      const id = freeId(namespace, `${name}-${kind.toLowerCase()}`);
      const ignored = new Set(ignoredBy(object));
      const statements = () => {
        const { labels, annotations } = ownMetadata(object);
        const all = { ...annotations, [IGNORE_RULES_ANNOTATION]: [...ignored].join(',') || undefined };
        const metadata = {
          name,
          labels: unlessEmpty(labels),
          annotations: unlessEmpty(all),
          finalizers: unlessEmpty(object.metadata.get('finalizers').texts),
        };
        return [
          call('new ApiObject', scope.chart(namespace), id, {
            apiVersion,
            kind,
            metadata,
            ...without(mapIn(object), 'apiVersion', 'kind', 'metadata', 'status'),
          }),
        ];
      };
      return { title, path: `${namespace}/${id}`, ignored, statements };
    });

  const parts = [...fleets, ...others];
  ignoreErrors(scope, parts, note);
  const printer = new Printer();
  printer.paragraph([scope.app, ...new Set(parts.map(({ path }) => scope.chart(path.split('/')[0] ?? '')))]);
  for (const part of parts) printer.paragraph(part.statements());
  printer.paragraph([new Call('synth', [], scope.app)]);
  return printer.text;
}

/** A mistake of the input's would stop the synthesis. It is kept, since to mend it is a change, and the user is told. */
function ignoreErrors(scope: Scope, parts: readonly Part[], note: (text: string) => void): void {
  const interpreter = new Interpreter();
  interpreter.run(parts.map((part) => part.statements()));
  const made = objectsOf(interpreter.run(scope.app));
  const arcVersions = [
    ...new Set(
      made.flatMap(({ object }) =>
        object.is(SCALE_SET) ? (object.metadata.get('labels', VERSION_LABEL).text ?? []) : [],
      ),
    ),
  ];
  for (const finding of check(
    made.map(({ object }) => object.value),
    { arcVersions },
  )) {
    const path = `${made[finding.object.index]?.path}/`;
    const part = parts.find((each) => path.startsWith(`${each.path}/`));
    if (finding.severity !== 'error' || !part) continue;
    part.ignored.add(finding.rule);
    note(`${part.title}: This is switched off with ignoreRules until you mend it: ${explain(finding)}`);
  }
}
