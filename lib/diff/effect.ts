import { type Field, isMap } from '../manifest/field';
import type { Manifests } from '../manifest/manifests';
import type { ManifestObject } from '../manifest/object';
import { meansTheSame } from './spelling';

/** The headings of a report, from the worst down. */
export const IMPACTS = {
  'jobs-lost': 'Running jobs are cancelled',
  'caches-lost': 'Caches are lost',
  'not-in-place': 'Cannot be changed in place',
  restart: 'Runners are replaced or removed, and running jobs finish',
  harmless: 'Harmless',
} as const;

export type Impact = keyof typeof IMPACTS;

export interface Effect {
  readonly impact: Impact;
  /** The fields that cause it. They hold users' text. */
  readonly fields: readonly string[];
  /** What happens. It never holds users' text, so that it needs no escaping. */
  readonly text: string;
}

export const effect = (impact: Impact, fields: readonly string[], text: string): Effect => ({ impact, fields, text });

/** The effect, if any of these fields changed. */
export const ifChanged = (impact: Impact, fields: readonly string[], text: string): Effect[] =>
  fields.length > 0 ? [effect(impact, fields, text)] : [];

export interface Sides {
  readonly old: Manifests;
  readonly new: Manifests;
}

/** What happens to the objects of one kind. A change that yields no effect is harmless. */
export interface KindEffects {
  added?(object: ManifestObject, sides: Sides): Effect[];
  removed?(object: ManifestObject, sides: Sides): Effect[];
  changed?(old: ManifestObject, next: ManifestObject, sides: Sides): Effect[];
}

/** The places where two values differ. A list's entry is named where it has a name. No value is shown: it may be secret. */
export function changedFields(old: Field, next: Field, place = next.place): string[] {
  if (meansTheSame(old, next)) return [];
  if (isMap(old.value) && isMap(next.value)) {
    const step = (key: string) => (/^[\w-]+$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`);
    return Object.keys({ ...old.value, ...next.value }).flatMap((key) =>
      changedFields(old.get(key), next.get(key), (place + step(key)).replace(/^\./, '')),
    );
  }
  if (!Array.isArray(old.value) || !Array.isArray(next.value) || old.value.length !== next.value.length) return [place];
  const changes = next.items.map((item, index) => {
    const name = item.get('name').text;
    const isNamed = name !== undefined && name === old.get(index, 'name').text;
    const inner = changedFields(old.get(index), item, `${place}[${name}]`);
    return isNamed || inner.length === 0 ? inner : [place];
  });
  return [...new Set(changes.flat())];
}

/** The changes under these keys of two maps. */
export const changedUnder = (old: Field, next: Field, keys: readonly string[]) =>
  keys.flatMap((key) => changedFields(old.get(key), next.get(key)));

export const keysOfBoth = (old: Field, next: Field) => [
  ...new Set([...old.members, ...next.members].map(({ key }) => String(key))),
];

/** For a field whose value is no secret. */
export const fromTo = (old: Field, next: Field) => `${next.place}: ${old.shown} → ${next.shown}`;
