// The whole app: its fleets, and the objects that stood beside them.
import { isFleet } from '../lib/arc/fleet';
import { AUTOSCALER, SCALE_SET, VERSION_LABEL } from '../lib/arc/names';
import { Setup } from '../lib/arc/setup';
import { changesOf } from '../lib/diff/diff';
import { isError } from '../lib/manifest/notice';
import { listed } from '../lib/manifest/spelling';
import { IGNORE_RULES_ANNOTATION } from '../lib/api/labels';
import { autoscalerOf } from '../lib/arc/autoscaler';
import type { ManifestObject } from '../lib/manifest/object';
import { check, explain } from '../lib/rules';
import { ignoredBy } from '../lib/rules/ignoring';
import { Call, call, Constant, Interpreter, Printer, type Statement } from './code';
import { mapIn, unlessEmpty, without } from './data';
import { fleetCode, objectsOf } from './fleet';
import { type Note, objectsToImport } from './objects';
import { ownMetadata } from './remainder';
import { Scope } from './scope';
import { Field } from '../lib/manifest/field';

/** A construct of the app, with the rules that it must switch off to synthesize. */
interface Part {
  readonly title: string;
  readonly path: string;
  readonly ignored: Set<string>;
  statements(): Statement[];
}

/** The source of an app that makes a set-up's fleets. It throws a plain Error if that needs the user's help. */
export function appFor(setup: Setup, note: Note): string {
  const { objects, beside } = objectsToImport(setup, note);
  const scope = new Scope();
  const manifests = new Setup({ objects });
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
    const autoscaler = autoscalerOf(object, manifests)?.object;
    const code = fleetCode({ object, autoscaler, setup: manifests, namespace, scope }, id);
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
  const isCopied = (object: ManifestObject) => beside.has(object) || object.is(AUTOSCALER);
  const left = objects.filter((object) => !covered.has(object) && !isCopied(object)).map(({ title }) => title);
  if (left.length > 0)
    note(`Not imported, since they stand beside no fleet, or only install one: ${listed(left, 'and')}.`);
  const others = objects
    .filter((object) => !covered.has(object) && isCopied(object))
    .map((object): Part => {
      const { apiVersion, kind, name, namespace = home, title } = object;
      note(`${title} has no construct, so it is written out as an ApiObject.`);
      const id = freeId(namespace, `${name}-${kind.toLowerCase()}`);
      const ignored = new Set(ignoredBy(object));
      const statements = () => {
        const { labels, annotations } = ownMetadata(object);
        const all = { ...annotations, [IGNORE_RULES_ANNOTATION]: [...ignored].join(',') || undefined };
        const own = { labels, annotations: all, finalizers: object.metadata.get('finalizers').texts };
        const metadata = { name, ...Object.fromEntries(Object.entries(own).filter(([, each]) => unlessEmpty(each))) };
        const body = without(mapIn(object), 'apiVersion', 'kind', 'metadata', 'status');
        return [call('new ApiObject', scope.chart(namespace), id, { apiVersion, kind, metadata, ...body })];
      };
      return { title, path: `${namespace}/${id}`, ignored, statements };
    });

  const parts = [...fleets, ...others];
  const interpreter = new Interpreter();
  interpreter.run(parts.map((part) => part.statements()));
  const made = objectsOf(interpreter.run(scope.app));
  const labels = made.map(({ object }) => object.is(SCALE_SET) && object.metadata.get('labels', VERSION_LABEL).text);
  const named = [...new Set(labels)].flatMap((version) => (version ? { version, account: {} } : []));
  const result = new Setup({ objects: made.map(({ object }) => object), named });
  noteDifferences(manifests, result, note);
  // A mistake of the input's would stop the synthesis. It is kept, since to mend it is a change, and the user is told.
  for (const finding of check(result).findings.filter(isError)) {
    const part = parts.find(({ path }) => `${made[finding.object.index]?.path}/`.startsWith(`${path}/`));
    part?.ignored.add(finding.rule);
    note(`${part?.title}: This is switched off with ignoreRules until you mend it: ${explain(finding)}`);
  }
  const printer = new Printer();
  printer.paragraph([scope.app, ...new Set(parts.map(({ path }) => scope.chart(path.split('/')[0] ?? '')))]);
  for (const part of parts) printer.paragraph(part.statements());
  printer.paragraph([new Call('synth', [], scope.app)]);
  return printer.text;
}

/** Whatever the readers of each kind left out or added shows here, as it would in `warmfleet diff`. */
function noteDifferences(before: Setup, after: Setup, note: Note): void {
  const olds = new Map(before.all.map((object) => [object.identity, object]));
  for (const next of after.all) {
    const old = olds.get(next.identity);
    if (!old) {
      note(`${next.title} is new.`);
      continue;
    }
    const own = new Field({ metadata: ownMetadata(old) });
    const found = changesOf({ old, next, before, after });
    const fields = found.flatMap(({ path, field }) =>
      path[0] !== 'metadata' || !own.get(...path).isEmpty ? field : [],
    );
    if (fields.length > 0) note(`${old.title}: The app writes these differently: ${listed(fields, 'and')}.`);
    if (fields.length < found.length)
      note("The app has its own labels, annotations and finalizers in place of Helm's and ARC's.");
  }
}
