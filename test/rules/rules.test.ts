import assert from 'node:assert/strict';
import { test } from 'node:test';
import { RULES } from '../../lib/rules/table';
import { CASES } from './cases/all';
import { assertClean, assertTrips } from './findings';

test('every rule has an id of its own, a case that trips it and a near miss', () => {
  const tested = Object.keys(CASES).filter((id) => CASES[id].length > 0);
  assert.deepEqual(RULES.map(({ id }) => id).sort(), tested.sort());
});

for (const rule of RULES) {
  for (const [index, { trips, nearMiss, says, severity = rule.severity }] of (CASES[rule.id] ?? []).entries()) {
    test(`${rule.id} trips on case ${index + 1}, and not on its near miss`, () => {
      const finding = assertTrips(rule.id, trips, says);
      assert.equal(finding.severity, severity);
      assert.match(finding.message, /^\S+ .+\.$/);
      assert.match(finding.remedy, /^[A-Z].+[.?]$/);
      assert.doesNotMatch(finding.message + finding.remedy, /undefined|NaN|\[object/);
      assertClean(nearMiss);
    });
  }
}
