import type { Setup } from '../arc/setup';
import type { Field } from '../manifest/field';
import type { ManifestObject } from '../manifest/object';

/** From the worst down, each with its heading in a report. */
export const IMPACTS = [
  ['jobs-lost', 'Running jobs are cancelled'],
  ['caches-lost', 'Caches are lost'],
  ['new-error', 'New errors'],
  ['not-in-place', 'Cannot be changed in place'],
  ['restart', 'Runners are replaced or removed, and running jobs finish'],
  ['unclassified', 'Unclassified'],
  ['harmless', 'Harmless'],
] as const;

export type Impact = (typeof IMPACTS)[number][0];

/** What happens. It never holds users' text, so that it needs no escaping. */
export type Outcome = `${Impact}: ${string}`;

/** An outcome, and the fields that cause it, which hold users' text. */
export type Effect = readonly [outcome: Outcome, fields: readonly string[]];

/** The effect, if any of these fields changed. */
export const ifChanged = (fields: readonly string[], outcome: Outcome): Effect[] =>
  fields.length > 0 ? [[outcome, fields]] : [];

/** One object before and after a change, with the set-ups that it is part of. */
export interface Pair {
  readonly old: ManifestObject;
  readonly next: ManifestObject;
  readonly before: Setup;
  readonly after: Setup;
}

/** A function gets the row's field on both sides, and gives nothing if the two mean the same. */
export type Row = Outcome | ((old: Field, next: Field, pair: Pair) => Outcome | undefined);

/** What happens to the objects of one kind. */
export interface KindEffects {
  /**
   * By path, such as `spec.maxAge`; several are separated by spaces. A row also claims what is below its path, unless
   * there are rows for that. A change that no row claims is unclassified.
   */
  readonly rows: Readonly<Record<string, Row>>;
  /** Whether a report may show the values of its spec, which then holds no secret. */
  readonly showsValues?: boolean;
  added?(object: ManifestObject): Outcome | false;
  removed?(object: ManifestObject, before: Setup): Outcome | false;
  /** The objects of a set-up that it cannot do without. */
  needs?(object: ManifestObject, setup: Setup): ManifestObject[];
  /** What follows from other objects, or from the fleet as a whole. For an object that is removed, `next` is absent. */
  beyond?(pair: Omit<Pair, 'next'> & Partial<Pair>): Effect[];
}

/** The row of a field whose change is reported elsewhere, or is not the user's. */
export const SILENT: Row = () => undefined;
