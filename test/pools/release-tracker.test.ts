import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Store } from '../../controller/kube/store';
import { toPod } from '../../controller/pools/model/pod';
import { ReleaseTracker } from '../../controller/pools/state/release-tracker';
import { ModelClock } from './simulation/api-server';
import { volume } from './samples';

let versions = 0;

/** A cache whose watch the test plays. */
class Feed extends Store<never, 'claim' | 'mount'> {
  shows(item) {
    this.observed(item, { ...item, resourceVersion: String(++versions) });
  }

  showsComeAndGo(item) {
    this.shows(item);
    this.observed(item, undefined);
  }
}

const EXITED = { terminated: { exitCode: 0 } };

/** The pod of the claim `ci/job-cache`, with an init container, a sidecar and an ephemeral container. */
function jobPod({ uid = 'pod', nodeName = 'node-a', phase = 'Succeeded', ...states } = {}) {
  const statuses = (...names: string[]) => names.map((name) => ({ name, state: EXITED, ...states[name] }));
  const spec = {
    nodeName,
    volumes: [{ name: 'cache', ephemeral: {} }],
    initContainers: [{ name: 'init' }, { name: 'sidecar', restartPolicy: 'Always' }],
    containers: [{ name: 'runner' }],
    ephemeralContainers: [{ name: 'debug' }],
  };
  const status = {
    phase,
    initContainerStatuses: statuses('init', 'sidecar'),
    containerStatuses: statuses('runner'),
    ephemeralContainerStatuses: statuses('debug'),
  };
  return toPod(Object({ metadata: { namespace: 'ci', name: 'job', uid }, spec, status }));
}

const claimedBy = (uid: string, phase: string, spec = {}) =>
  volume('disk', { phase, spec: { claimRef: { namespace: 'ci', name: 'job-cache', uid }, ...spec } });

/** Whether the pod is known to be gone and to have exited, after a job that ends as `happen` says. */
function proofAfter(happen, { origin = { kind: 'Pod', uid: 'pod' }, spec = {} } = {}) {
  const volumes = new Feed(Object({ claim: ({ claim }) => (claim ? [claim.key] : []) }));
  const pods = new Feed(Object({ mount: ({ mounts }) => mounts.map(({ claim }) => claim) }));
  const caches = { volumes, pods, claims: new Feed(), drivers: new Feed() };
  const tracker = new ReleaseTracker(Object(caches), new ModelClock());
  const released = claimedBy('claim', 'Released', spec);
  pods.shows(jobPod({ nodeName: '', phase: 'Pending' }));
  volumes.shows(claimedBy('claim', 'Bound', spec));
  caches.claims.showsComeAndGo({ namespace: 'ci', name: 'job-cache', uid: 'claim', origin });
  volumes.shows(released);
  happen({ volumes, pods, podEnds: (how) => pods.showsComeAndGo(jobPod(how)) });
  const { podsGone, exited } = tracker.evidenceFor(released);
  return { podsGone, exited: exited !== undefined };
}

const allExit = ({ podEnds }) => podEnds();
const NOTHING = { podsGone: false, exited: false };
const ONLY_GONE = { podsGone: true, exited: false };

test('seeing a claim go and every container of its pod exit proves that the job is over', () => {
  assert.deepEqual(proofAfter(allExit), { podsGone: true, exited: true });
});

test('seeing nothing proves nothing', () => {
  assert.deepEqual(
    proofAfter(() => {}),
    NOTHING,
  );
});

test('the end of an earlier pod of the same name proves nothing', () => {
  assert.deepEqual(
    proofAfter(({ podEnds }) => podEnds({ uid: 'earlier' })),
    NOTHING,
  );
});

test('a pod has not exited while any kind of container runs, is unaccounted for, or may be restarted', () => {
  const unknown = { terminated: { exitCode: 137, reason: 'ContainerStatusUnknown' } };
  for (const container of ['init', 'sidecar', 'runner', 'debug']) {
    for (const status of [
      { state: { running: {} } },
      { state: { waiting: {} } },
      { state: unknown },
      { name: 'other' },
    ]) {
      assert.deepEqual(
        proofAfter(({ podEnds }) => podEnds({ phase: 'Failed', [container]: status })),
        ONLY_GONE,
      );
    }
  }
  assert.deepEqual(
    proofAfter(({ podEnds }) => podEnds({ phase: 'Running' })),
    ONLY_GONE,
  );
});

test('a pod’s exit is not enough when another pod named its claim, or may have while we were not watching', () => {
  const other = { name: 'workflow', uid: 'other', mounts: [{ claim: 'ci/job-cache' }] };
  assert.deepEqual(
    proofAfter(({ pods, podEnds }) => [pods.showsComeAndGo(other), podEnds()]),
    ONLY_GONE,
  );
  assert.deepEqual(
    proofAfter(({ pods, podEnds }) => [podEnds(), pods.showsComeAndGo(other)]),
    ONLY_GONE,
  );
  assert.deepEqual(
    proofAfter(({ pods, podEnds }) => [pods.listed(pods.all(), '1'), podEnds()]),
    ONLY_GONE,
  );
});

test('a pod’s exit is not enough for a disk that two nodes can mount at once', () => {
  assert.deepEqual(proofAfter(allExit, { spec: { accessModes: ['ReadWriteOnce', 'ReadWriteMany'] } }), ONLY_GONE);
});

test('a claim that many pods may use is never proven free', () => {
  assert.deepEqual(proofAfter(allExit, { origin: { kind: 'PipelineRun', uid: 'pod' } }), NOTHING);
});

test('what was seen of one job does not count for the next', () => {
  assert.deepEqual(
    proofAfter((world) => [allExit(world), world.volumes.shows(claimedBy('next', 'Released'))]),
    NOTHING,
  );
});

test('a running pod that a list no longer shows may have been deleted by force, and one that a watch saw go was not', async () => {
  const clock = new ModelClock();
  const pods = new Feed(Object({ mount: ({ mounts }) => mounts.map(({ claim }) => claim) }));
  const volumes = new Feed(Object({ claim: () => [] }));
  const { forced } = new ReleaseTracker(Object({ volumes, pods, claims: new Feed(), nodes: new Feed() }), clock);
  const running = jobPod({ phase: 'Running', runner: { state: { running: {} } } });
  const isHeld = () => forced.naming('ci/job-cache') !== undefined;
  pods.showsComeAndGo(running);
  pods.shows(jobPod());
  pods.listed([], '1');
  assert.ok(!isHeld());
  pods.shows(running);
  pods.listed([], '1');
  await clock.pass(39_000);
  assert.ok(isHeld());
  await clock.pass(2000);
  assert.ok(!isHeld());
});
