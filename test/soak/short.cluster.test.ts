import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { eventually } from '../support/eventually';
import { startJob } from '../support/pools';
import { startSoak } from './soak';
import { pendingRun } from './world';

let soak;

before(async () => (soak = await startSoak('short')));
after(() => soak.stop());

test('through one fault of each kind, no rule is broken, and afterwards nothing is lost or stranded', async () => {
  await soak.churn({ jobs: 100, faults: soak.kindsOfFault }, 8);
  await soak.settle();
  assert.deepEqual(await soak.violations(), []);
  for (const [what, count] of Object.entries(soak.checker.seen)) assert.ok(count > 0, `the checker saw no ${what}`);
});

test('the checker objects when someone breaks the rules', async () => {
  const { cluster } = soak;
  const { key, volume } = await startJob(cluster, 'plain', { name: 'victim' });
  await cluster.patch('PersistentVolume', volume, { spec: { claimRef: null } });
  const forced = await startJob(cluster, 'gated', { name: 'forced' });
  const itsAttachment = ({ spec, status }) =>
    spec.source.persistentVolumeName === forced.volume && (status.attached || status.attachError);
  await eventually(async () => (await cluster.list('VolumeAttachment')).some(itsAttachment));
  soak.provisioner.stuck.add(forced.volume);
  await forced.force();
  await cluster.patch('PersistentVolume', forced.volume, { spec: { claimRef: null } });
  const pull = await startJob(cluster, 'pulls');
  await cluster.patch('PersistentVolume', pull.volume, { spec: { storageClassName: 'main' } });
  await cluster.delete('PersistentVolume', 'foreign-class');
  // No control covers these, so nothing starts or ends them but us.
  for (const name of ['one-first', 'one-second']) {
    const run = pendingRun(name, 'stage');
    await cluster.create({ ...run, spec: { ...run.spec, managedBy: 'example.test/nobody' } });
    await cluster.patch('PipelineRun', `runs/${name}`, { spec: { status: null } });
  }

  const violations = await soak.violations();
  for (const expected of [
    `${volume} was taken from the live pod ${key}`,
    `${forced.volume} was taken while attached, and gated/forced may still write to it`,
    `${pull.volume} passed from pool pulls to main`,
    'foreign-class is not ours, and was touched',
    'runs/one-second started beside runs/one-first, with a limit of 1',
  ]) {
    assert.ok(violations.includes(expected), `"${expected}" is not among ${violations.join('; ')}`);
  }
});
