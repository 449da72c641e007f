import assert from 'node:assert/strict';
import { test } from 'node:test';
import { toPod } from '../../controller/pools/model/pod';

const RUNNING = { state: { running: {} } };
const exited = (exitCode: number, reason = 'Error') => ({ state: { terminated: { exitCode, reason } } });
const NOT_FOUND = exited(137, 'ContainerStatusUnknown');
const DISRUPTED = { conditions: [{ type: 'DisruptionTarget', status: 'True' }] };

const CASES = [
  ['is running', false, 'Running', RUNNING],
  ['has passed', false, 'Succeeded', exited(0, 'Completed')],
  ['has failed', false, 'Failed', exited(1)],
  ['is asked to stop', false, 'Running', RUNNING, { grace: 30 }],
  ['has stopped when asked to', false, 'Failed', exited(143), { grace: 0 }],
  ['was deleted before it started', false, 'Failed', NOT_FOUND, { grace: 0 }],
  ['was preempted before it started', false, 'Pending', { state: { waiting: {} } }, { status: DISRUPTED }],
  ['has failed, and was then drained', false, 'Failed', exited(1), { status: DISRUPTED }],
  ['had its sidecar killed', false, 'Failed', { ...exited(137), name: 'sidecar-database' }],
  ['is being evicted', true, 'Running', RUNNING, { status: DISRUPTED, grace: 30 }],
  ['has lost its node', true, 'Failed', RUNNING, { status: DISRUPTED }],
  ['was deleted by force', true, 'Running', RUNNING, { grace: 0 }],
  ['ran out of memory', true, 'Failed', exited(1, 'OOMKilled')],
  ['was killed after its grace period', true, 'Failed', exited(137)],
  ['was on a node that restarted', true, 'Failed', exited(255, 'Unknown')],
  ['was lost by its kubelet', true, 'Failed', { ...NOT_FOUND, lastState: NOT_FOUND.state }],
] as const;

for (const [what, killed, phase, step, { status, grace } = {}] of CASES) {
  test(`a Tekton pod that ${what} ${killed ? 'costs' : 'keeps'} its disk`, () => {
    const pod = toPod({
      metadata: {
        name: 'build-pod',
        namespace: 'ci',
        uid: '1',
        resourceVersion: '1',
        deletionGracePeriodSeconds: grace,
      },
      spec: {
        containers: [{ name: 'step-build' }],
        volumes: [{ name: 'cache', persistentVolumeClaim: { claimName: 'pvc-1' } }],
      },
      status: { phase, containerStatuses: [{ name: 'step-build', ...step }], ...status },
    });
    assert.equal(pod?.killed ?? false, killed);
  });
}
