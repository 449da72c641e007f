import assert from 'node:assert/strict';
import { test } from 'node:test';
import { SNAPSHOTS, VOLUMES } from './kubernetes';
import { DAY, MINUTE, SECOND, Simulation } from './simulation';

const EBS = 'ebs.csi.aws.com';

const readyOf = (sim) => sim.status('ci').conditions[0];
const install = (sim, name) => sim.api.create('csidrivers', { metadata: { name }, spec: {} });

async function poolOn(provisioner, prepare = (_sim) => {}) {
  const sim = new Simulation();
  prepare(sim);
  await sim.addPool('ci');
  sim.api.patch('storageclasses', 'ci', { provisioner });
  await reasonOf(sim);
  return sim;
}

async function reasonOf(sim) {
  await sim.pass(11 * SECOND);
  return readyOf(sim).reason;
}

test('a pool is not Ready while its CSI driver is missing, and needs no node once it is installed', async () => {
  const sim = await poolOn(EBS);
  assert.equal(readyOf(sim).status, 'False');
  assert.match(readyOf(sim).message, /no CSI driver ebs.csi.aws.com, .* add-on aws-ebs-csi-driver/);
  assert.equal(sim.events('DriverMissing').length, 1);
  sim.api.delete('nodes', 'node-a');
  install(sim, EBS);
  assert.equal(await reasonOf(sim), 'Ready');
  sim.api.delete('csidrivers', EBS);
  assert.equal(await reasonOf(sim), 'DriverMissing');
});

test('the wrong one of the two EBS drivers is named with the prop that chooses the other', async () => {
  const auto = 'ebs.csi.eks.amazonaws.com';
  assert.match(readyOf(await poolOn(EBS, (sim) => install(sim, auto))).message, /autoMode: true/);
  assert.match(readyOf(await poolOn(auto, (sim) => install(sim, EBS))).message, /autoMode: false/);
});

test('a provisioner that is no CSI driver stays Ready', async () => {
  for (const name of ['rancher.io/local-path', 'kubernetes.io/no-provisioner', 'example.com/csi-like', 'nfs-client'])
    assert.equal(readyOf(await poolOn(name)).reason, 'Ready', name);
});

test('a driver with no CSIDriver shows by a node that runs it, and then by its disks', async () => {
  const driver = 'disks.csi.test';
  const sim = await poolOn(driver);
  assert.equal(readyOf(sim).reason, 'DriverMissing');
  const annotations = { 'csi.volume.kubernetes.io/nodeid': JSON.stringify({ other: '{"id":"1"}', [driver]: 'a' }) };
  sim.api.patch('nodes', 'node-a', { metadata: { annotations } });
  assert.equal(await reasonOf(sim), 'Ready');
  const { disk } = await sim.run('ci');
  sim.api.patch(VOLUMES, disk, { spec: { csi: { driver } } });
  sim.api.delete('nodes', 'node-a');
  sim.api.patch('cachepools', 'ci', { spec: { maxIdle: 5 } });
  assert.equal(await reasonOf(sim), 'Ready');
});

test('with no snapshot controller a pool is not Ready, parks only one disk, and goes on once there is one', async () => {
  const sim = new Simulation();
  await sim.addPool('ci', { snapshots: { className: 'snapshots', every: '10m' } });
  const { snapshot } = sim.kubernetes;
  sim.kubernetes.snapshot = () => {};
  await sim.run('ci');
  await sim.pass(MINUTE);
  assert.match(readyOf(sim).message, /No snapshot controller has answered .* add-on snapshot-controller/);
  const [{ metadata }] = sim.api.all(SNAPSHOTS);

  await sim.clock.skip(DAY);
  await sim.run('ci');
  assert.equal(readyOf(sim).reason, 'SnapshotControllerMissing');
  assert.equal(sim.volumes('ci.work').length, 1);

  sim.kubernetes.snapshot = snapshot;
  sim.kubernetes.wake();
  await sim.pass(MINUTE);
  assert.equal(readyOf(sim).reason, 'Ready');
  assert.equal(sim.api.get(SNAPSHOTS, `warmfleet/${metadata.name}`).status.readyToUse, true);
  assert.deepEqual(sim.events('SnapshotFailed'), []);
});
