import { Chart, Size } from 'cdk8s';
import { Namespace, Secret } from 'cdk8s-plus-27';
import assert from 'node:assert/strict';
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { parse } from 'yaml';
import {
  ArcController,
  ArgoCdApplication,
  CachePool,
  ConcurrencyControl,
  ConcurrencyStrategy,
  DiskType,
  GitHub,
  RunnerScaleSet,
  RunnerSet,
  Scaling,
  WarmfleetController,
} from '../../constructs';
import { type ControlPlane, startControlPlane } from '../support/control-plane';
import { installController, startController } from '../support/controller';
import { eventually } from '../support/eventually';
import { addZones, startJob } from '../support/pools';
import { scratchFolder } from '../support/processes';
import { DRIVER, type Provisioner, startProvisioner } from '../support/provisioner';
import { installCrds } from '../support/upstream-crds';
import { cascade, liveOf, remove, sync, wavesOf } from './argo-cd';
import { manifestsOf } from './examples';
import { HEALTH_PATCH, healthOf } from './health';

const controller = WarmfleetController.existing({ admissionPolicies: false });
let cluster: ControlPlane;
let provisioner: Provisioner;

before(async () => {
  cluster = await startControlPlane();
  await Promise.all([installController(cluster, { admissionPolicies: false }), addZones(cluster, ['a'])]);
  provisioner = await startProvisioner(cluster);
});

after(async () => {
  provisioner.stop();
  await cluster.stop();
});

/** A namespace, and what `build` puts in it. */
const manifestsIn = (namespace: string, build: (chart: Chart) => unknown) =>
  manifestsOf((app) => {
    const chart = new Chart(app, namespace, { namespace });
    new Namespace(chart, 'namespace', { metadata: { name: namespace } });
    build(chart);
  });

function poolIn(chart: Chart, type = 'slow') {
  const disk = DiskType.custom({ provisioner: DRIVER, parameters: type ? { type } : {} });
  return new CachePool(chart, 'pool', { name: chart.namespace, controller, disk, size: Size.gibibytes(1) });
}

const untilHealth = (kind: string, key: string, status: string, message = /./) =>
  eventually(
    async () => {
      const health = healthOf(await cluster.get(kind, key));
      assert.equal(health.status, status, health.message);
      assert.match(health.message, message);
    },
    { every: 200 },
  );

const untilIdle = (...jobs) =>
  eventually(async () => {
    for (const { volume } of jobs)
      assert.equal((await cluster.get('PersistentVolume', volume)).status.phase, 'Available');
  });

test('health follows the controller: waiting, healthy or degraded, and waiting again after a change', async (t) => {
  const objects = manifestsIn('health', (chart) => {
    poolIn(chart);
    new ConcurrencyControl(chart, 'control', { controller, params: ['env'], strategy: ConcurrencyStrategy.cancel() });
  });
  const both = [
    ['CachePool', 'health'],
    ['ConcurrencyControl', 'health/control'],
  ] as const;
  const statuses = () => Promise.all(both.map(async ([kind, key]) => healthOf(await cluster.get(kind, key)).status));
  await sync(cluster, objects);
  assert.deepEqual(await statuses(), ['Progressing', 'Progressing']);

  const running = await startController(cluster);
  t.after(running.kill);
  await untilHealth(...both[0], 'Healthy');
  // So a cluster that has no Tekton yet still gets its runners, which are in a later wave.
  await untilHealth(...both[1], 'Healthy', /until Tekton is installed/);
  await cluster.delete('StorageClass', 'health');
  await untilHealth(...both[0], 'Degraded', /StorageClass/);

  await running.stop();
  await cluster.patch(...both[0], { spec: { maxIdle: 3 } });
  await cluster.patch(...both[1], { spec: { limit: 3 } });
  assert.deepEqual(await statuses(), ['Progressing', 'Progressing']);
});

test('a status whose heartbeat has stopped is not healthy, and one from before heartbeats is', async () => {
  const pool = await cluster.get('CachePool', 'health');
  assert.ok(Date.now() - Date.parse(pool.status.lastHeartbeatTime) < 120_000);
  const conditions = [{ type: 'Ready', status: 'True', message: 'Fine' }];
  const healthAfter = (minutes?: number) => {
    const lastHeartbeatTime = minutes && new Date(Date.now() - minutes * 60_000).toISOString().replace(/\.\d+/, '');
    return healthOf({
      ...pool,
      status: { observedGeneration: pool.metadata.generation, conditions, lastHeartbeatTime },
    }).status;
  };
  assert.deepEqual([4, 6, undefined].map(healthAfter), ['Healthy', 'Progressing', 'Healthy']);
});

test("the health checks patch argocd-cm, with kubectl or Kustomize, and keep Argo CD's other settings", async () => {
  const settings = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'argocd-cm' },
    data: { url: 'https://argocd.example' },
  };
  await cluster.apply([{ ...settings, metadata: { name: 'argocd-cm', namespace: 'default' } }]);
  await cluster.kubectl(['patch', 'configmap', 'argocd-cm', '--type', 'merge', '--patch-file', HEALTH_PATCH]);
  const { data } = await cluster.get('ConfigMap', 'default/argocd-cm');
  assert.equal(data.url, settings.data.url);
  for (const [apiVersion, kind] of [
    ['warmfleet.dev/v1alpha1', 'CachePool'],
    ['tekton.dev/v1alpha1', 'ConcurrencyControl'],
  ]) {
    assert.equal(healthOf({ apiVersion, kind, metadata: { generation: 1 } }, data).status, 'Progressing');
  }

  const folder = scratchFolder();
  cpSync(HEALTH_PATCH, join(folder, 'patch.yaml'));
  writeFileSync(join(folder, 'settings.yaml'), JSON.stringify(settings));
  writeFileSync(join(folder, 'kustomization.yaml'), 'resources: [settings.yaml]\npatches: [{path: patch.yaml}]');
  assert.deepEqual(parse(await cluster.kubectl(['kustomize', folder])).data, data);
});

test("a pool's disk parameters change with no disk lost or orphaned, and its disks go with the pool", async (t) => {
  const running = await startController(cluster);
  t.after(running.kill);
  const [slow, fast, faster] = ['slow', 'fast', 'faster'].map((type) =>
    manifestsIn('disks', (chart) => poolIn(chart, type)),
  );
  const classIn = (objects) => objects.find(({ kind }) => kind === 'StorageClass');

  // With no wait between the waves, as on an Argo CD without the health checks.
  await sync(cluster, slow);
  const jobs = await Promise.all([1, 2, 3].map(() => startJob(cluster, 'disks')));
  const [idle, endsMeanwhile, busy] = jobs;
  await idle.end();
  await untilIdle(idle);
  const { uid } = (await cluster.get('CachePool', 'disks')).metadata;

  await assert.rejects(cluster.apply([classIn(fast)]), { code: 422 });
  await sync(cluster, fast);
  assert.equal((await cluster.get('StorageClass', 'disks')).parameters.type, 'fast');

  // Flux and Pulumi also delete and create. This time the controller sees the gap, and a job ends in it.
  assert.equal(classIn(faster).metadata.annotations['kustomize.toolkit.fluxcd.io/force'], 'enabled');
  await remove(cluster, [classIn(fast)]);
  await untilHealth('CachePool', 'disks', 'Degraded');
  await endsMeanwhile.end();
  await eventually(async () => (await cluster.get('PersistentVolume', endsMeanwhile.volume)).status.phase !== 'Bound');
  await cluster.apply([classIn(faster)]);
  await untilHealth('CachePool', 'disks', 'Healthy');
  await busy.end();
  await untilIdle(...jobs);

  const next = [];
  for (const _ of jobs) next.push(await startJob(cluster, 'disks'));
  const volumes = (list) => new Set(list.map(({ volume }) => volume));
  assert.deepEqual(volumes(next), volumes(jobs));
  assert.deepEqual(provisioner.deleted, []);
  assert.equal((await cluster.get('CachePool', 'disks')).metadata.uid, uid);

  await Promise.all(next.map((job) => job.end()));
  await cascade(
    cluster,
    faster.filter(({ kind }) => kind !== 'Namespace'),
  );
  await eventually(async () => assert.deepEqual(await cluster.list('PersistentVolume'), []));
  assert.deepEqual([...provisioner.disks], []);
});

test('a pool that is pruned together with its class and binding, as by Flux, still takes its disks with it', async (t) => {
  const running = await startController(cluster);
  t.after(running.kill);
  const objects = manifestsIn('pruned', poolIn);
  await sync(cluster, objects);
  const [idle, busy] = await Promise.all([1, 2].map(() => startJob(cluster, 'pruned')));
  await idle.end();
  await untilIdle(idle);

  await Promise.all([
    remove(
      cluster,
      objects.filter(({ kind }) => kind !== 'Namespace'),
    ),
    busy.end(),
  ]);
  await eventually(() => [idle, busy].every(({ volume }) => provisioner.deleted.includes(volume)));
});

test('a parameter that is removed from a disk leaves its StorageClass', async () => {
  await sync(cluster, manifestsIn('removal', poolIn));
  await sync(
    cluster,
    manifestsIn('removal', (chart) => poolIn(chart, '')),
  );
  assert.equal((await cluster.get('StorageClass', 'removal')).parameters, undefined);
});

test('a pool is pruned only after the runners that hold its disks were updated', async (t) => {
  await installCrds(cluster, ['RunnerSet']);
  const running = await startController(cluster);
  t.after(running.kill);
  const runners = (chart: Chart) => new RunnerSet(chart, 'builder', { github: GitHub.organization('example-org') });
  const previous = manifestsIn('late', (chart) => [poolIn(chart), runners(chart)]);
  await sync(cluster, previous);
  await untilHealth('CachePool', 'late', 'Healthy');
  const idleRunner = await startJob(cluster, 'late');
  const replaceRunners = async (wave) => wave.some(({ kind }) => kind === 'RunnerSet') && idleRunner.end();
  await sync(cluster, manifestsIn('late', runners), replaceRunners, previous);
  await eventually(() => provisioner.deleted.includes(idleRunner.volume));
});

test('the controller is not pruned in one commit with a pool, but is in the next', async () => {
  const app = (withPool: boolean) =>
    manifestsIn('second', (chart) => {
      const own = new WarmfleetController(chart, 'second', { namespace: 'second-system' });
      const disk = DiskType.custom({ provisioner: DRIVER });
      if (withPool) new CachePool(chart, 'pool', { controller: own, disk, size: Size.gibibytes(1) });
    }).filter(({ kind }) => kind !== 'CustomResourceDefinition');
  const empty = manifestsIn('second', () => {});
  const essential = app(false).filter(({ kind }) => /^(Deployment|ServiceAccount|.*Role(Binding)?)$/.test(kind));
  const left = async () =>
    (await Promise.all(essential.map((object) => liveOf(cluster, object)))).filter(Boolean).length;
  await sync(cluster, app(true));
  await sync(cluster, empty, undefined, app(true));
  assert.equal(await left(), 7);
  await sync(cluster, empty, undefined, app(false));
  assert.equal(await left(), 0);
});

for (const [when, withApplication, waves] of [
  ['before the wave of a scale set', false, 1],
  ['at the scale set itself, under ArgoCdApplication,', true, 2],
] as const) {
  test(`a sync that fails ${when} leaves no finalizer that nobody removes`, async () => {
    const objects = manifestsIn(`failed-${waves}`, (chart) => {
      const github = GitHub.organization('example-org', { credentials: Secret.fromSecretName(chart, 'app', 'app') });
      new RunnerScaleSet(chart, 'builder', { arc: new ArcController({ version: '0.14.2' }), github });
      if (withApplication) new ArgoCdApplication(chart, 'ci', { repoUrl: 'https://git.example/ci.git' });
    });
    const applied = wavesOf(objects)
      .slice(0, waves)
      .flat()
      .filter(({ kind }) => !/^(AutoscalingRunnerSet|Application)$/.test(kind));
    await sync(cluster, applied);
    await cascade(
      cluster,
      applied.filter(({ kind }) => kind !== 'Namespace'),
    );
  });
}

test('a fleet keeps its size when replicas leaves its manifest, if that is prepared as the docs say', async () => {
  await installCrds(cluster, ['RunnerSet']);
  const names = ['client', 'client-prepared', 'server', 'server-prepared'];
  const props = { github: GitHub.organization('example-org'), scaling: Scaling.onBusyRunners({ min: 1, max: 9 }) };
  const objects = manifestsIn('adopted', (chart) => names.map((name) => new RunnerSet(chart, name, props)));
  const fleets = objects.filter(({ kind }) => kind === 'RunnerSet');
  const [clientSide, serverSide] = [fleets.slice(0, 2), fleets.slice(2)];
  const sized = (fleet) => ({ ...fleet, spec: { ...fleet.spec, replicas: 5 } });
  const kubectl = (args: string, items) =>
    cluster.kubectl([...args.split(' '), '-f', '-'], items.map((item) => JSON.stringify(item)).join('\n'));

  await cluster.apply([objects.find(({ kind }) => kind === 'Namespace'), ...serverSide.map(sized)]);
  await kubectl('apply', clientSide.map(sized));

  await kubectl('apply set-last-applied', [clientSide[1]]);
  const { apiVersion, kind } = serverSide[1];
  const handover = { apiVersion, kind, metadata: { name: names[3], namespace: 'adopted' }, spec: { replicas: 5 } };
  await kubectl('apply --server-side --field-manager=handover', [handover]);

  await kubectl('apply', clientSide);
  await cluster.apply(serverSide);
  const sizes = (await cluster.list('RunnerSet', 'adopted')).map(({ spec }) => spec.replicas);
  assert.deepEqual(sizes, [undefined, 5, undefined, 5]);
});
