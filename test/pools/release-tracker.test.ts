import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Store } from '../../controller/kube/store';
import { ReleaseTracker } from '../../controller/pools/state/release-tracker';
import { HOUR, NOW, volume } from './samples';

let versions = 0;

/** A cache whose watch the test plays. */
class Feed extends Store<never, 'claim'> {
  shows(item) {
    this.observed(item, { ...item, resourceVersion: String(++versions) });
  }

  showsComeAndGo(item) {
    this.shows(item);
    this.observed(item, undefined);
  }
}

/** A volume that was bound an hour ago, and whose job ends as `happen` says. */
function proofAfter(happen, origin = { kind: 'Pod', uid: 'pod' }) {
  const volumes = new Feed({ claim: ({ claim }) => (claim ? [claim.key] : []) });
  const caches = { volumes, claims: new Feed(), pods: new Feed(), attachments: new Feed(), directDrivers: new Feed() };
  const witness = new ReleaseTracker(Object(caches));
  const released = volume('disk', { phase: 'Released', idle: 0 });
  volumes.shows(volume('disk', { phase: 'Bound', idle: 1 }));
  caches.claims.showsComeAndGo({ namespace: 'ci', name: 'cache', uid: 'claim', origin });
  volumes.shows(released);
  happen({
    volumes,
    podEnds: (uid = 'pod') =>
      caches.pods.showsComeAndGo({ name: 'job', uid, mounts: [{ claim: 'ci/cache', ephemeral: 'builds' }] }),
    detaches: (created = NOW - HOUR) => caches.attachments.showsComeAndGo({ name: 'csi', volume: 'disk', created }),
  });
  const { podsGone, detached } = witness.evidenceFor(released);
  return [podsGone, detached];
}

const allEnds = ({ podEnds, detaches }) => [podEnds(), detaches()];

test('seeing a claim, its pod and its attachment go proves that the job is over', () => {
  assert.deepEqual(proofAfter(allEnds), [true, true]);
});

test('seeing nothing proves nothing', () => {
  assert.deepEqual(
    proofAfter(() => {}),
    [false, false],
  );
});

test('the end of an earlier pod of the same name proves nothing', () => {
  assert.deepEqual(
    proofAfter(({ podEnds, detaches }) => [podEnds('earlier'), detaches()]),
    [false, false],
  );
});

test('the end of an earlier job’s attachment does not prove that the disk is detached', () => {
  assert.deepEqual(
    proofAfter(({ podEnds, detaches }) => [podEnds(), detaches(NOW - 2 * HOUR)]),
    [true, false],
  );
});

test('a claim that many pods may use is never proven free', () => {
  assert.deepEqual(proofAfter(allEnds, { kind: 'PipelineRun', uid: 'pod' }), [false, false]);
});

test('what was seen of one job does not count for the next', () => {
  const next = volume('disk', {
    phase: 'Released',
    spec: { claimRef: { namespace: 'ci', name: 'cache', uid: 'next' } },
  });
  assert.deepEqual(
    proofAfter((world) => [allEnds(world), world.volumes.shows(next)]),
    [false, false],
  );
});
