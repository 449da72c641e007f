// No webhook runs here. That of ARC v0.27.6 rewrites a RunnerDeployment's quantities first, so there it is a warning.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { startControlPlane } from '../support/control-plane';
import { ARC_KINDS, installCrds } from '../support/upstream-crds';
import { assertTrips } from './findings';
import { deployment, namespace, POD, RUNNER, runnerSet, scaleSet } from './objects';

let cluster;
before(async () => {
  cluster = await startControlPlane({ apiOnly: true });
  await cluster.apply([namespace()]);
  await installCrds(cluster, ARC_KINDS);
});
after(() => cluster?.stop());

for (const { make, owner, severity } of [
  { make: scaleSet, owner: RUNNER, severity: 'error' },
  { make: runnerSet, owner: RUNNER, severity: 'error' },
  { make: deployment, owner: POD, severity: 'warning' },
]) {
  test(`the CRD of ${make().kind} refuses cpu: 3.5, and stores "3.5" as it is written`, async () => {
    const withCpu = (cpu) => make({ [`${owner}.resources.limits.cpu`]: cpu });
    await assert.rejects(cluster.create(withCpu(3.5), { dryRun: true }), /limits.cpu/);
    assert.equal(assertTrips('wrong-type', [withCpu(3.5)]).severity, severity);
    assert.match(JSON.stringify(await cluster.create(withCpu('3.5'), { dryRun: true })), /"cpu":"3.5"/);
  });
}
