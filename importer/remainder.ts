// What is left when a fleet's props are written: its metadata, changes to its RBAC, and JSON patches.
import { AUTOSCALER, CLEANUP } from '../lib/arc/names';
import { IGNORE_RULES_ANNOTATION } from '../lib/api/labels';
import { isChartLabel } from '../lib/arc/chart/render';
import { Field } from '../lib/manifest/field';
import type { ManifestObject } from '../lib/manifest/object';
import { rightsIn } from '../lib/manifest/rights';
import { Call, call, type Constant } from './code';
import { type Data, differences, mapIn, without } from './data';
import type { InputFleet } from './reading';
import type { Change } from '../lib/manifest/changes';

/** An object that a construct made. */
export interface Made {
  readonly id: string;
  readonly path: string;
  readonly object: ManifestObject;
}

export interface Remainder {
  /** The statements that follow the construct. */
  statements(construct: Constant): Call[];
  readonly patches: number;
  readonly notes: readonly string[];
  /** The objects of the input that the construct stands for. */
  readonly covered: readonly ManifestObject[];
}

/** Annotations that Helm, kubectl, a GitOps tool or ARC wrote, and the one that becomes `ignoreRules`. */
const NOT_THE_USERS = new RegExp(
  `^(meta\\.helm\\.sh/|kubectl\\.kubernetes\\.io/|argocd\\.argoproj\\.io/tracking-id$|runner-scale-set-id$|actions\\.github\\.com/(?!cleanup-)|${IGNORE_RULES_ANNOTATION}$)`,
);

/** The labels and annotations that a person gave an object. */
export function ownMetadata({ metadata }: ManifestObject): Record<'labels' | 'annotations', Record<string, string>> {
  const [labels, annotations] = [
    Object.entries(metadata.get('labels').textMap),
    Object.entries(metadata.get('annotations').textMap),
  ];
  const fromChart = metadata.get('labels', 'app.kubernetes.io/part-of').text === 'gha-rs';
  const isOwn = (key: string) =>
    !(fromChart && isChartLabel(key)) && !/^(actions\.github\.com|(helm|kustomize)\.toolkit\.fluxcd\.io)\//.test(key);
  return {
    labels: Object.fromEntries(labels.filter(([key]) => isOwn(key))),
    annotations: Object.fromEntries(annotations.filter(([key]) => !NOT_THE_USERS.test(key))),
  };
}

function rbacDifferences(actual: ManifestObject, wanted: ManifestObject): Change[] {
  const granted = new Set(actual.get('rules').items.flatMap(rightsIn));
  const rules = wanted.get('rules').items.filter((rule) => rightsIn(rule).some((right) => !granted.has(right)));
  const rest = (object: ManifestObject): Data => ({
    ...without(mapIn(object), 'rules', 'secrets'),
    metadata: { name: object.name },
  });
  return [
    ...differences(new Field(rest(actual)), new Field(rest(wanted))),
    ...rules.map((next) => ({ old: actual.get('rules', '-'), next })),
  ];
}

/** The input's object for one that the construct made: that which ARC's annotation names, or else the one of its name. */
function counterpart(
  { object }: Made,
  ours: ManifestObject | undefined,
  fleet: InputFleet,
): ManifestObject | undefined {
  if (object.is(AUTOSCALER)) return fleet.autoscaler;
  if (object.kind === fleet.object.kind) return fleet.object;
  const annotation = Object.values(CLEANUP).find(
    (each) => each.kind === object.kind && ours?.metadata.get('annotations', each.annotation).text === object.name,
  )?.annotation;
  const name = fleet.object.metadata.get('annotations', annotation ?? '').text ?? object.name;
  return fleet.setup.find(object, name, fleet.object);
}

export function remainderOf(
  fleet: InputFleet,
  made: readonly Made[],
  specs: Record<'fleet' | 'autoscaler', Change[]>,
): Remainder {
  const ours = made.find(({ object }) => object.kind === fleet.object.kind)?.object;
  const notes: string[] = [];
  const pairs = made.flatMap((each) => {
    const wanted = counterpart(each, ours, fleet);
    if (!wanted) return [];
    const isFleet = wanted === fleet.object;
    const changes = isFleet
      ? specs.fleet
      : wanted === fleet.autoscaler
        ? specs.autoscaler
        : rbacDifferences(each.object, wanted);
    for (const { old } of changes) notes.push(`${old.place} of ${wanted.kind} has no prop, so it is a JSON patch.`);
    const metadata = Object.entries(ownMetadata(wanted)).flatMap(([map, entries]) =>
      Object.entries(entries)
        .filter(
          ([key, value]) =>
            each.object.metadata.get(map, key).value !== value &&
            !(map === 'labels' && each.object.metadata.get(map, key).isSet),
        )
        .map((entry) => ({ method: map === 'labels' ? 'addLabel' : 'addAnnotation', entry })),
    );
    return [{ id: each.id, isFleet, wanted, changes, metadata }];
  });

  const patch = ({ old, next }: Change) => {
    const pointer = old.path.map((key) => `/${String(key).replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
    return next.isSet
      ? call(`JsonPatch.${old.isSet ? 'replace' : 'add'}`, pointer, next.value)
      : call('JsonPatch.remove', pointer);
  };
  return {
    notes,
    patches: pairs.reduce((sum, { changes }) => sum + changes.length, 0),
    covered: pairs.map(({ wanted }) => wanted),
    statements: (construct) =>
      pairs.flatMap(({ id, isFleet, changes, metadata }) => {
        const on = isFleet ? construct : call('ApiObject.of', new Call('node.findChild', [id], construct));
        const method = (name: string, args: unknown[]) => new Call(`${isFleet ? 'apiObject.' : ''}${name}`, args, on);
        return [
          ...metadata.map(({ method: name, entry }) => method(`metadata.${name}`, entry)),
          ...(changes.length > 0 ? [method('addJsonPatch', changes.map(patch))] : []),
        ];
      }),
  };
}
