import assert from 'node:assert/strict';
import { test } from 'node:test';
import { toClaim } from '../../controller/pools/model/claim';
import { decideClaim } from '../../controller/pools/claim-gc/decide';
import { POOL_LABEL } from '../../lib/api/labels';
import { ago, pool } from './samples';

const ownerReferences = [
  { apiVersion: 'tekton.dev/v1', kind: 'PipelineRun', name: 'build', uid: 'first', controller: true },
];

function step(metadata, users = {}) {
  const claim = toClaim(
    {
      metadata: { namespace: 'ci', labels: { [POOL_LABEL]: 'builds' }, ownerReferences, ...metadata },
    },
    'warmfleet',
  );
  return decideClaim(claim, pool(), { statefulSet: undefined, run: undefined, pods: 0, ...users }).action;
}

test('a workspace waits for its own run, and not for a later run of the same name', () => {
  assert.deepEqual([step({}, { run: 'first' }), step({}, { run: 'second' })], ['wait', 'delete']);
});

test('a workspace is left alone outside the pool’s namespaces, or when its label names another pool', () => {
  assert.deepEqual([step({ namespace: 'other' }), step({ labels: { [POOL_LABEL]: 'other' } })], ['wait', 'wait']);
});

test('a deleted workspace loses its protection only with no live pod, and waits for other finalizers', () => {
  const deleted = (...finalizers: string[]) => ({ deletionTimestamp: ago(0), finalizers });
  assert.equal(step(deleted('kubernetes.io/pvc-protection'), { pods: 1 }), 'wait');
  assert.equal(step(deleted('kubernetes.io/pvc-protection')), 'unprotect');
  assert.equal(step(deleted('warmfleet.test/backup')), 'wait');
});

test('a claim is a RunnerSet’s only if the controller manager labelled it, under whatever name that runs', () => {
  const labels = { 'runnerset-name': 'builder', 'runner-template-hash': 'abc' };
  const originOf = (labeller: string, binder = 'kube-controller-manager') => {
    const managedFields = [
      { manager: labeller, fieldsV1: { 'f:metadata': { 'f:labels': { 'f:runnerset-name': {} } } } },
      { manager: binder, subresource: 'status', fieldsV1: { 'f:status': { 'f:phase': {} } } },
    ];
    return toClaim({ metadata: { name: 'cache-a-0', labels, managedFields } }, 'warmfleet').origin?.kind;
  };
  assert.deepEqual(
    [originOf('k3s'), originOf('kine', 'kine'), originOf('kubectl-create')],
    ['RunnerSet', 'RunnerSet', undefined],
  );
});
