// Every changed field is listed first, and then given its effect by the table of its kind.
import { SCALE_SET, VERSION_LABEL } from '../arc/names';
import { SCALE_SET_CHART } from '../arc/release';
import { Setup } from '../arc/setup';
import { changes, keysTo, namedPlace, normalized } from '../manifest/changes';
import { Field } from '../manifest/field';
import { groupBy } from '../manifest/manifests';
import { isError } from '../manifest/notice';
import type { ManifestObject } from '../manifest/object';
import { check } from '../rules';
import { type Effect, ifChanged, IMPACTS, type KindEffects, type Outcome, type Pair, type Row } from './effect';
import { isHashed } from './fleets';
import { effectsOfKind } from './kinds';

export interface ObjectEffect extends Effect {
  /** Such as `RunnerSet ci/builder`. */
  readonly object: string;
}

const UNKNOWN = 'warmfleet does not know what that does to jobs and caches.';
const UNCLASSIFIED: Outcome = ['unclassified', `It is changed. ${UNKNOWN}`];
const IN_PLACE: Outcome = ['harmless', 'It is changed in place.'];

/** The row that claims a path such as `spec.template.spec.containers.image`, and the length of its own path. */
export function rowFor(rows: KindEffects['rows'], path: string): { row: Row; depth: number } | undefined {
  const all = Object.entries({ 'apiVersion metadata': IN_PLACE, ...rows }).flatMap(([paths, row]) =>
    paths.split(/\s+/).map((own) => ({ own, row, depth: own.split('.').length })),
  );
  const isAbove = (own: string, other: string) => other.startsWith(`${own}.`);
  return all.findLast(
    ({ own }) => own === path || (isAbove(own, path) && !all.some((other) => isAbove(own, other.own))),
  );
}

/** Each changed field with its outcome, apart from spellings and from what the API server and controllers write. */
export function changesOf(pair: Pair, kind = effectsOfKind(pair.next, pair.after)) {
  const { old, next } = pair;
  const normal = (object: ManifestObject) => new Field(normalized(object, isHashed));
  return changes(normal(old), normal(next)).flatMap(({ next: field }) => {
    const { path } = field;
    if (path[0] === 'status' || (path[0] === 'metadata' && (old.isLive || next.isLive))) return [];
    const { row = UNCLASSIFIED, depth } = rowFor(kind?.rows ?? {}, keysTo(field)) ?? {};
    const [before, after] = [old.get(...path.slice(0, depth)), next.get(...path.slice(0, depth))];
    const outcome = typeof row === 'function' ? row(before, after, pair) : row;
    const sides = [old.get(...path), next.get(...path)];
    const isShown = kind?.showsValues && path[0] === 'spec' && sides.every(({ value }) => typeof value !== 'object');
    const values = isShown ? `: ${sides.map(({ shown }) => shown).join(' → ')}` : '';
    return outcome ? { path, field: namedPlace(field) + values, outcome } : [];
  });
}

function effectsOn(
  old: ManifestObject | undefined,
  next: ManifestObject | undefined,
  before: Setup,
  after: Setup,
): Effect[] {
  const object = next ?? old;
  const kind = object && effectsOfKind(object, next ? after : before);
  if (old && next) {
    const pair = { old, next, before, after };
    return [
      ...(kind?.beyond?.(pair) ?? []),
      ...changesOf(pair, kind).flatMap(({ field, outcome }) => ifChanged([field], ...outcome)),
    ];
  }
  const said = `It is ${old ? 'removed' : 'added'}.`;
  // A first install has no job or cache to lose.
  const isFirst = before.all.length === 0;
  const own = old ? kind?.removed?.(old, before) : next && !isFirst ? kind?.added?.(next) : undefined;
  const [impact, text] = own ?? (kind || isFirst ? ['harmless', said] : ['unclassified', `${said} ${UNKNOWN}`]);
  return [{ impact, fields: [], text }, ...(old ? (kind?.beyond?.({ old, before, after }) ?? []) : [])];
}

/** A values file says nothing of its release, which is most likely the other side's scale set. */
function resembling(setup: Setup, other: Setup): Setup {
  const [own, peers] = [setup.ofKind(SCALE_SET), other.ofKind(SCALE_SET)];
  const releases = setup.releases.map(({ release, version, objects: [object] }) => {
    const [peer] = own.length === 1 && peers.length === 1 ? peers : other.named(SCALE_SET, object?.name ?? '');
    if (release.chart !== SCALE_SET_CHART || release.bare === undefined || !peer) return release;
    const { name = peer.name, namespace = peer.namespace } = release;
    return { ...release, name, namespace, version: version ?? peer.metadata.get('labels', VERSION_LABEL).text };
  });
  return releases.some(({ bare }) => bare !== undefined) ? new Setup({ ...setup.parts, releases }) : setup;
}

/** The rules that each object breaks. A finding's message is left out, since it may show a value of a pod. */
function errorsIn(setup: Setup): Map<string, string[]> {
  const errors = check(setup).findings.filter(isError);
  const byObject = groupBy(errors, ({ object }) => setup.all[object.index]?.title);
  return new Map([...byObject].map(([title, found]) => [title, [...new Set(found.map(({ rule }) => rule))]]));
}

/** What applying the new set-up, and pruning the old one, will do. The worst comes first. */
export function diff(old: Setup, next: Setup): ObjectEffect[] {
  const after = resembling(next, old);
  const before = resembling(old, after);
  const indexed = ({ all }: Setup) => new Map(all.map((object) => [object.identity ?? object.kind, object]));
  const [olds, news, oldErrors] = [indexed(before), indexed(after), errorsIn(before)];
  const of = (object: string, effects: readonly Effect[]) => effects.map((effect) => ({ object, ...effect }));
  const unread = [before, after].flatMap(({ releases, parts }) => [
    ...releases.flatMap(({ release }) => release.unseen),
    ...parts.objects.flatMap((object) => object.unseen),
  ]);
  const isPatchedAlike = String(before.parts.patches) === String(after.parts.patches);

  const effects = [
    ...[...new Map([...olds, ...news])].flatMap(([identity, { title }]) =>
      of(title, effectsOn(olds.get(identity), news.get(identity), before, after)),
    ),
    ...[...errorsIn(after)].flatMap(([title, rules]) => {
      const added = rules.filter((rule) => !oldErrors.get(title)?.includes(rule));
      return of(title, ifChanged(added, 'new-error', 'It now breaks these rules. warmfleet check says how.'));
    }),
    ...of(
      'The input',
      ifChanged([...new Set(unread)], 'unclassified', 'These could not be read, so they were not compared.'),
    ),
    ...of(
      'kustomize',
      ifChanged(
        isPatchedAlike ? [] : ['kustomization.yaml'],
        'unclassified',
        'It or a patch is changed. Compare the output of kustomize build.',
      ),
    ),
  ];
  // Fields that have the same effect are listed under it together.
  const merged = [...groupBy(effects, ({ object, impact, text }) => `${object} ${impact} ${text}`).values()].flatMap(
    (same) =>
      same.slice(0, 1).map((first) => ({ ...first, fields: [...new Set(same.flatMap(({ fields }) => fields))] })),
  );
  return Object.keys(IMPACTS).flatMap((impact) => merged.filter((each) => each.impact === impact));
}

export const losesSomething = ({ impact }: Effect) => impact === 'jobs-lost' || impact === 'caches-lost';
