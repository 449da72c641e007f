import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { CONTROL_LABEL } from '../../lib/api/labels';
import { PENDING } from '../../lib/api/tekton';
import { startControlPlane } from '../support/control-plane';
import { installController, startController } from '../support/controller';
import { eventually } from '../support/eventually';
import { addPool, addZones, claimTemplate, scheduledJob } from '../support/pools';
import { startProvisioner } from '../support/provisioner';
import { LINGER, startTekton } from '../support/tekton';
import { fixture, openScene } from './scene';

let cluster, tekton, provisioner, controller;

before(async () => {
  cluster = await startControlPlane();
  await installController(cluster, { admissionPolicies: false });
  [tekton, provisioner] = [await startTekton(cluster), await startProvisioner(cluster)];
  await addZones(cluster, ['a']);
  await addPool(cluster, 'gradle');
  controller = await startController(cluster);
});
after(async () => {
  tekton?.stop();
  provisioner?.stop();
  await controller?.stop();
  await cluster?.stop();
});

test("a finished or cancelled run's workspace is freed, and never under a live pod (pipeline#7138)", async () => {
  const s = await openScene(cluster, tekton, { builds: { key: 'all', strategy: 'Cancel' } }, 'gradle');
  const [{ spec }] = fixture('warm-workspace');
  async function build(name: string, more = {}) {
    const metadata = { name, labels: { [CONTROL_LABEL]: 'builds' }, annotations: { [LINGER]: 'true' } };
    await s.create({ kind: 'PipelineRun', metadata, spec: { ...spec, ...more } });
    const pod = await eventually(() => cluster.get('Pod', s.key(`${name}-task-pod`)));
    const { claimName } = pod.spec.volumes.find((volume) => volume.name === 'cache').persistentVolumeClaim;
    return (await scheduledJob(cluster, s.key(pod.metadata.name), s.key(claimName))).volume;
  }
  const phaseOf = async (volume: string) => (await cluster.get('PersistentVolume', volume)).status.phase;
  const freed = (volume: string) => eventually(async () => (await phaseOf(volume)) === 'Available');

  const disk = await build('finished', { status: PENDING });
  await s.finish('finished');
  await freed(disk);
  assert.equal((await s.get('finished')).status.conditions[0].reason, 'Succeeded');

  assert.equal(await build('cancelled'), disk);
  const second = await build('newer');
  await s.done('cancelled');
  await s.finish('newer');
  await freed(second);
  assert.equal(await phaseOf(disk), 'Bound');
  await tekton.stopPods(s.key('cancelled'));
  await freed(disk);
  assert.deepEqual(await cluster.list('PersistentVolumeClaim', s.namespace), []);
});

test('a run that fails keeps its disk, and one whose pod is lost does not, even if it then passes', async () => {
  await addPool(cluster, 'crashes');
  const s = await openScene(cluster, tekton, {}, 'crashes');
  const [{ spec }] = fixture('warm-workspace');
  spec.workspaces[0].volumeClaimTemplate = claimTemplate('crashes');
  async function build(name: string) {
    await s.create({ kind: 'PipelineRun', metadata: { name }, spec });
    const key = s.key(`${name}-task-pod`);
    const pod = await eventually(() => cluster.get('Pod', key));
    const { claimName } = pod.spec.volumes.find((volume) => volume.name === 'cache').persistentVolumeClaim;
    return { key, volume: (await scheduledJob(cluster, key, s.key(claimName))).volume };
  }

  const red = await build('red');
  await tekton.stopPods(s.key('red'));
  await eventually(async () => (await cluster.get('PersistentVolume', red.volume)).status.phase === 'Available');

  const lost = await build('lost');
  assert.equal(lost.volume, red.volume);
  const containerStatuses = [{ name: 'step-build', state: { running: {} } }];
  await cluster.patch('Pod', lost.key, { status: { phase: 'Running', containerStatuses } });
  await cluster.delete('Pod', lost.key, { gracePeriodSeconds: 0 });
  await s.finish('lost');
  await eventually(() => provisioner.deleted.includes(lost.volume));
  assert.equal(await controller.metric('warmfleet_retirements_total', { reason: 'PodKilled' }), 1);
});
