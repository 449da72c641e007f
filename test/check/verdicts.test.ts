import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { warmfleetCheck } from './command';

const FIXTURES = join(__dirname, 'fixtures');

/** The rule that stands for the reason on each file's first line. */
const REASONS = {
  'autoscaler-without-bounds.yaml': 'autoscaler-bounds-missing',
  'bounds-on-the-deployment.yaml': 'unknown-field',
  'busy-metric-from-zero.yaml': 'autoscaler-stuck-at-zero',
  'claims-on-delete-class.yaml': 'claim-on-delete-class',
  'duration-in-days.yaml': 'invalid-value',
  'finalizer-without-annotation.yaml': 'finalizer-never-removed',
  'long-runner-set-name.yaml': 'name-too-long',
  'metrics-in-wrong-order.yaml': 'metrics-unsupported',
  'no-platform-labels.yaml': 'platform-labels-missing',
  'replicas-beside-autoscaler.yaml': 'replicas-with-autoscaler',
  'runner-set-without-scope.yaml': 'runner-scope',
  'scale-set-of-older-version.yaml': 'scale-set-version',
  'scale-set-with-tracking-label.yaml': 'tracking-label-copied',
  'scale-set-without-manager-role.yaml': 'manager-role-missing',
  'scale-set-without-version.yaml': 'scale-set-version',
  'schedule-with-zone-offset.yaml': 'schedule-not-utc',
  'target-kind-omitted.yaml': 'autoscaler-target-missing',
  'two-caches-on-one-class.yaml': 'class-shared-by-caches',
  'webhook-labels-overlap.yaml': 'webhook-labels-ambiguous',
  'work-volume-owned-by-root.yaml': 'volume-not-writable',
};

const EXITS = { REJECT: [1, 1], WARN: [0, 1], ACCEPT: [0, 0] };

for (const name of readdirSync(FIXTURES)) {
  const file = join(FIXTURES, name);
  const [, verdict, reason] = /^# (\w+): (.*)/.exec(readFileSync(file, 'utf8'));

  test(`${verdict}: ${reason}`, async () => {
    const [plain, strict] = [await warmfleetCheck('--format=json', file), await warmfleetCheck('--strict', file)];
    assert.deepEqual([plain.code, strict.code], EXITS[verdict]);
    const deciding = JSON.parse(plain.out).findings.filter(
      ({ severity }) => verdict !== 'REJECT' || severity === 'error',
    );
    assert.deepEqual([...new Set(deciding.map(({ rule }) => rule))], verdict === 'ACCEPT' ? [] : [REASONS[name]]);
  });
}
