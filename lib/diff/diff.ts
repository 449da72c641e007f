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
import {
  type Effect,
  ifChanged,
  type Impact,
  IMPACTS,
  type KindEffects,
  type Outcome,
  type Pair,
  type Row,
} from './effect';
import { isHashed } from './fleets';
import { effectsOfKind } from './kinds';

export interface ObjectEffect {
  /** Such as `RunnerSet ci/builder`. */
  readonly object: string;
  readonly impact: Impact;
  readonly fields: readonly string[];
  readonly text: string;
}

const UNKNOWN = 'warmfleet does not know what that does to jobs and caches.';
const UNCLASSIFIED: Outcome = `unclassified: It is changed. ${UNKNOWN}`;
const STILL_NEEDED: Outcome =
  'not-in-place: It still needs these, which are no longer among the manifests. Keep them from being pruned.';
const IN_PLACE: Outcome = 'harmless: It is changed in place.';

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
    const { row = UNCLASSIFIED, depth = 0 } = rowFor(kind?.rows ?? {}, keysTo(field)) ?? {};
    const own = path.filter((_, index) => path.slice(0, index).filter((key) => typeof key === 'string').length < depth);
    const outcome = typeof row === 'function' ? row(old.get(...own), next.get(...own), pair) : row;
    const sides = [old.get(...path), next.get(...path)];
    const isShown = kind?.showsValues && path[0] === 'spec' && sides.every(({ value }) => typeof value !== 'object');
    const values = isShown ? `: ${sides.map(({ shown }) => shown).join(' → ')}` : '';
    return outcome ? { path, field: namedPlace(field) + values, outcome } : [];
  });
}

function effectsOn({ old, next, before, after }: Pick<Pair, 'before' | 'after'> & Partial<Pair>): Effect[] {
  const kind = next ? effectsOfKind(next, after) : old && effectsOfKind(old, before);
  const needed = (next && kind?.needs?.(next, before)) ?? [];
  const gone = needed.filter((object) => !after.find(object, object.name, object)).map(({ title }) => title);
  const beyond = [...((old && kind?.beyond?.({ old, next, before, after })) ?? []), ...ifChanged(gone, STILL_NEEDED)];
  if (old && next)
    return [
      ...beyond,
      ...changesOf({ old, next, before, after }, kind).map(({ field, outcome }): Effect => [outcome, [field]]),
    ];
  const said = `It is ${old ? 'removed' : 'added'}.`;
  // A first install has no job or cache to lose.
  if (before.all.length === 0) return [[`harmless: ${said}`, []]];
  const own = old ? kind?.removed?.(old, before) : next && kind?.added?.(next);
  return [[own || (kind ? `harmless: ${said}` : `unclassified: ${said} ${UNKNOWN}`), []], ...beyond];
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

/** Each rule that an object breaks. A finding's message is left out, since it may show a value of a pod. */
function errorsIn(setup: Setup) {
  const errors = check(setup).findings.filter(isError);
  return errors.map(({ object, rule }) => ({ title: setup.all[object.index]?.title ?? '', rule }));
}

/** What applying the new set-up, and pruning the old one, will do. The worst comes first. */
export function diff(old: Setup, next: Setup): ObjectEffect[] {
  const after = resembling(next, old);
  const before = resembling(old, after);
  const indexed = ({ all }: Setup) => new Map(all.map((object) => [object.identity ?? object.kind, object]));
  const [olds, news] = [indexed(before), indexed(after)];
  const found: { object: string; outcome: Outcome; fields: readonly string[] }[] = [];
  const add = (object: string, [outcome, fields]: Effect) => found.push({ object, outcome, fields });

  for (const [identity, { title }] of new Map([...olds, ...news]))
    for (const effect of effectsOn({ old: olds.get(identity), next: news.get(identity), before, after }))
      add(title, effect);
  const oldErrors = new Set(errorsIn(before).map(({ title, rule }) => `${title} ${rule}`));
  for (const { title, rule } of errorsIn(after).filter((error) => !oldErrors.has(`${error.title} ${error.rule}`)))
    add(title, ['new-error: It now breaks these rules. warmfleet check says how.', [rule]]);
  for (const { unseen } of [before, after].flatMap(({ parts }) => [...parts.objects, ...(parts.releases ?? [])]))
    if (unseen.length > 0)
      add('The input', ['unclassified: These could not be read, so they were not compared.', unseen]);
  if (String(before.parts.patches) !== String(after.parts.patches))
    add('kustomization.yaml', ['unclassified: It or a patch is changed. Compare the output of kustomize build.', []]);

  // A removed object that is the cause of another's effect is listed there, and is not harmless.
  const causes = new Set(found.flatMap(({ fields }) => fields));
  const kept = found.filter(({ object, outcome }) => !(outcome.startsWith('harmless') && causes.has(object)));
  // Fields that have the same effect are listed under it together.
  const groups = [...groupBy(kept, ({ object, outcome }) => `${object} ${outcome}`).values()];
  return IMPACTS.flatMap(([impact]) =>
    groups.flatMap((same) => {
      const [{ object, outcome }] = same;
      const fields = [...new Set(same.flatMap((each) => each.fields))];
      return outcome.startsWith(impact) ? { object, impact, fields, text: outcome.slice(impact.length + 2) } : [];
    }),
  );
}

export const losesSomething = ({ impact }: ObjectEffect) => impact === 'jobs-lost' || impact === 'caches-lost';
