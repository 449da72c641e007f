import assert from 'node:assert/strict';
import { check, explain } from '../../lib/rules';

/** The ids of the rules that these objects trip, each once. */
export function rulesTripped(objects, options = {}) {
  return [...new Set(check(objects, options).map(({ rule }) => rule))];
}

/** Asserts that the objects trip a rule, in words that match if a pattern is given. Returns the finding. */
export function assertTrips(id: string, objects, wording?: RegExp) {
  const findings = check(objects);
  const found = findings.find((finding) => finding.rule === id && (wording?.test(explain(finding)) ?? true));
  assert.ok(found, `expected ${id} ${wording ?? ''}, but found:\n${findings.map(explain).join('\n') || 'nothing'}`);
  return found;
}

/** Asserts that the objects raise neither an error nor a warning. */
export function assertClean(objects, options = {}) {
  assert.deepEqual(check(objects, options).map(explain), []);
}

/** For each rule's id: objects that trip it, and nearly the same ones that raise no finding at all. */
export type Cases = Record<string, { trips: unknown[]; nearMiss: unknown[]; says?: RegExp }[]>;
