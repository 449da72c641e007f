import assert from 'node:assert/strict';
import { test } from 'node:test';
import { formatDuration, parseDuration } from '../../lib/duration';
import { canonicalQuantity, parseQuantity } from '../../lib/quantity';
import { selects } from '../../lib/selector';
import { isDnsSubdomain, isLabelKey, isLabelValue } from '../../lib/syntax';

test('Go durations have no days and no bare numbers', () => {
  assert.deepEqual(['96h', '1h30m', '1.5s', '250ms', '0'].map(parseDuration), [345_600_000, 5_400_000, 1500, 250, 0]);
  for (const text of ['1d', '10', '', 'h', '-1h', '1h ']) assert.equal(parseDuration(text), undefined, text);
  assert.deepEqual([345_600_000, 5_400_000, 1000, 1500, 0].map(formatDuration), ['96h', '90m', '1s', '1500ms', '0s']);
});

test('quantities are read with binary, decimal and exponent suffixes', () => {
  assert.deepEqual(['100Gi', '1G', '500m', '1e3', '.5', 2].map(parseQuantity), [100 * 2 ** 30, 1e9, 0.5, 1000, 0.5, 2]);
  for (const text of ['', 'Gi', '1GB', '1 Gi', '1K', '.']) assert.equal(parseQuantity(text), undefined, text);
});

test('quantities take the form that the API server gives them', () => {
  const forms = {
    '1024Mi': '1Gi',
    '1.5Gi': '1536Mi',
    '0.5': '500m',
    '2000m': '2',
    '1000': '1k',
    '0Gi': '0',
    '12e2': '1200',
  };
  for (const [given, canonical] of Object.entries(forms)) assert.equal(canonicalQuantity(given), canonical);
});

test('a selector needs all of its labels and expressions', () => {
  const selector = {
    matchLabels: { app: 'web' },
    matchExpressions: [{ key: 'env', operator: 'NotIn', values: ['prod'] }],
  };
  assert.equal(selects(selector, { app: 'web' }), true);
  assert.equal(selects(selector, { app: 'web', env: 'prod' }), false);
  assert.equal(selects(selector, {}), false);
  assert.equal(selects({}, undefined), true);
  assert.equal(selects({ matchExpressions: [{ key: 'constructor', operator: 'Exists' }] }, {}), false);
});

test('names and labels follow the rules of Kubernetes', () => {
  assert.deepEqual(['a.b-c', 'A', 'a_b', 'a.', ''].map(isDnsSubdomain), [true, false, false, false, false]);
  assert.deepEqual(['', 'A_b.c', 'main-', 'a/b', 'x'.repeat(64)].map(isLabelValue), [true, true, false, false, false]);
  assert.deepEqual(['a', 'a.io/B', '/a', 'a/', 'a/b/c'].map(isLabelKey), [true, true, false, false, false]);
});
