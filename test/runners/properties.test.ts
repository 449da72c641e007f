import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { explain } from '../../lib/rules';
import { anyFleet, buildFleet } from './any-fleet';
import { check } from '../rules/findings';

const usual = anyFleet({ wild: false });

test('any combination of usual props gives output with no errors', () => {
  const property = fc.property(usual, (fleet) => {
    const errors = check(buildFleet(fleet).all).filter(({ severity }) => severity === 'error');
    assert.deepEqual(errors.map(explain), []);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('the same props give the same bytes, with no null and no empty list', () => {
  const property = fc.property(usual, (fleet) => {
    const output = JSON.stringify(buildFleet(fleet).own, (key, value) => {
      assert.ok(value !== null && !(Array.isArray(value) && value.length === 0), key);
      return value;
    });
    assert.equal(JSON.stringify(buildFleet(fleet).own), output);
  });
  fc.assert(property, { seed: 2, numRuns: 100 });
});
