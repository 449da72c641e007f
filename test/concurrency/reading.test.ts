import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { trackRun } from '../../controller/concurrency/state/tracked-run';
import { toControl } from '../../controller/concurrency/model/control';
import { toTaskPod } from '../../controller/concurrency/model/pod';
import { toRun } from '../../controller/concurrency/model/run';
import { parseRecord } from '../../controller/concurrency/model/record';
import { fillKey, keyLabel } from '../../lib/concurrency/key';
import { isLabelValue } from '../../lib/syntax';

test('any key gives a valid label, and keys that differ give different ones', () => {
  const key = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ minLength: 50, maxLength: 300 }));
  fc.assert(fc.property(key, (text) => isLabelValue(keyLabel(text)) && keyLabel(text) !== keyLabel(`${text}/`)));
  assert.equal(keyLabel('foo-bar'), 'foo-bar');
});

test('a value that looks like a variable stays text', () => {
  const values = new Map(Object.entries({ a: '$(params.b)', b: '$&' }));
  assert.equal(fillKey('$(params.a)-$(params.b)', values), '$(params.b)-$&');
});

test('no annotation passes for a record but one written for that run', () => {
  const record = { uid: 'one', arrival: [1000, '7'], groups: { deploys: 'x' } };
  assert.equal(parseRecord(JSON.stringify(record), 'one').groups.get('deploys'), 'x');
  assert.equal(parseRecord(JSON.stringify(record), 'two'), undefined);
  assert.equal(parseRecord(JSON.stringify({ ...record, arrival: [1000, '7x'] }), 'one'), undefined);
  fc.assert(fc.property(fc.oneof(fc.string(), fc.json()), (text) => parseRecord(text, 'one') === undefined));
});

test('a control that was stored without a schema is not enforced, and says why', () => {
  const flawOf = (spec) => toControl({ metadata: { name: 'old' }, spec }).invalidReason;
  assert.equal(flawOf({ selector: {}, groupBy: ['app'] }), undefined);
  assert.match(flawOf(undefined), /set selector: \{\}/);
  assert.match(flawOf({ selector: {}, strategy: 'cancel' }), /strategy is not one of Cancel/);
  assert.match(flawOf({ selector: { matchExpressions: 7 } }), /wrong type/);
  const fields = Object.fromEntries(
    'key params selector groupBy maxWait'.split(' ').map((name) => [name, fc.jsonValue()]),
  );
  fc.assert(
    fc.property(fc.record(fields, { requiredKeys: [] }), (spec) => void flawOf(spec)),
    { numRuns: 2000 },
  );
});

test("a run that is done frees its slot unasked only once each task's last pod was seen to stop", () => {
  const metadata = { name: 'run', namespace: 'ci', uid: 'one' };
  function phaseOf(reason: string, podPhases: string[], retries = 0) {
    const status = {
      conditions: [{ type: 'Succeeded', status: reason === 'Succeeded' ? 'True' : 'False', reason }],
      childReferences: [{ name: 'task-0' }, { name: 'task-1' }],
      pipelineSpec: { tasks: [{}, { retries }] },
    };
    const pods = podPhases.map((phase, at) =>
      toTaskPod({
        metadata: {
          name: `task-${at}-pod`,
          labels: { 'tekton.dev/pipelineRun': 'run', 'tekton.dev/taskRun': `task-${at}` },
        },
        status: { phase },
      }),
    );
    return trackRun(toRun({ metadata, status }), { firstVersion: '1', since: 0 }, pods, []).phase;
  }
  assert.equal(phaseOf('Succeeded', ['Succeeded', 'Succeeded'], 1), 'done');
  assert.equal(phaseOf('Failed', ['Succeeded', 'Failed']), 'done');
  assert.equal(phaseOf('Succeeded', ['Succeeded']), 'draining');
  assert.equal(phaseOf('Succeeded', ['Succeeded', 'Running']), 'draining');
  assert.equal(phaseOf('Failed', ['Succeeded', 'Failed'], 1), 'draining');
  assert.equal(phaseOf('Cancelled', ['Succeeded', 'Failed']), 'draining');
});

test("a pod with a run's labels is that run's only if Tekton made it", () => {
  const labels = { 'tekton.dev/pipelineRun': 'run', 'tekton.dev/taskRun': 'run-build' };
  const counts = (name: string, apiVersion?: string) =>
    toTaskPod({ metadata: { name, labels, ownerReferences: apiVersion && [{ apiVersion }] } }) !== undefined;
  assert.deepEqual(
    [counts('any', 'tekton.dev/v1'), counts('run-build-pod'), counts('run-build-pod-retry2')],
    [true, true, true],
  );
  assert.deepEqual([counts('run-build-pod', 'apps/v1'), counts('preview'), counts('debug-pod')], [false, false, false]);
});

test('a run that fails without cancelling its TaskRuns has abandoned them', () => {
  const abandoned = (reason: string) =>
    toRun({ status: { conditions: [{ type: 'Succeeded', status: 'False', reason }] } }).abandoned;
  assert.deepEqual(['Failed', 'Cancelled', 'PipelineRunTimeout', 'CreateRunFailed'].map(abandoned), [
    false,
    false,
    false,
    true,
  ]);
});
