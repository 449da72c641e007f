import assert from 'node:assert/strict';
import { setupOf } from '../../lib/input/load';
import { check as checkSetup, explain } from '../../lib/rules';

/** The findings on finished manifests. */
export const check = (objects) => checkSetup(setupOf(objects)).findings;

/** The ids of the rules that these objects trip, each once. */
export function rulesTripped(objects) {
  return [...new Set(check(objects).map(({ rule }) => rule))];
}

/** Asserts that the objects trip a rule, in words that match if a pattern is given. Returns the finding. */
export function assertTrips(id: string, objects, wording?: RegExp) {
  const findings = check(objects);
  const found = findings.find((finding) => finding.rule === id && (wording?.test(explain(finding)) ?? true));
  assert.ok(found, `expected ${id} ${wording ?? ''}, but found:\n${findings.map(explain).join('\n') || 'nothing'}`);
  return found;
}

/** Asserts that the objects raise neither an error nor a warning. */
export function assertClean(objects) {
  assert.deepEqual(check(objects).map(explain), []);
}

export interface Case {
  trips: unknown[];
  /** Nearly the same objects, which raise no finding at all. */
  nearMiss: unknown[];
  says?: RegExp;
  /** Where it is not the rule's own. */
  severity?: string;
}

/** By the rule's id. */
export type Cases = Record<string, Case[]>;

/** Makes cases in which one value decides. */
export function varying(build: (value) => unknown) {
  return (bad, good, says?: RegExp, severity?: string): Case => ({
    trips: [build(bad)].flat(),
    nearMiss: [build(good)].flat(),
    says,
    severity,
  });
}

/** Makes cases in which one field of an object decides, after some other changes. */
export function field(make: (changes) => unknown, path: string, changes = {}) {
  return varying((value) => make({ ...changes, [path]: value }));
}
