// Starts from what release 0.1 synthesized and stored, applies what the same app gives today, and starts the controller.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { parseAllDocuments } from 'yaml';
import { RECORD_ANNOTATION } from '../../lib/api/labels';
import { PENDING } from '../../lib/api/tekton';
import { openScene } from '../concurrency/scene';
import { buildExample, manifestsOf } from '../gitops/examples';
import { keyOf } from '../support/cluster';
import { startControlPlane } from '../support/control-plane';
import { startController } from '../support/controller';
import { eventually } from '../support/eventually';
import { addZones, startJob } from '../support/pools';
import { startProvisioner } from '../support/provisioner';
import { startTekton } from '../support/tekton';
import { ARC_KINDS, installCrds } from '../support/upstream-crds';

const POOL = 'ci-builds';
const AS_CONTROLLER = { as: 'system:serviceaccount:warmfleet:controller' };

const fixture = (name: string) =>
  parseAllDocuments(readFileSync(`${__dirname}/fixtures/${name}`, 'utf8')).map((document) => document.toJS());
const synthesized = fixture('synthesized-0.1.yaml');
const stored = (kind: string) => fixture('running-0.1.yaml').filter((object) => object.kind === kind);
const disks = stored('PersistentVolume').map(({ metadata }) => metadata.name);
const today = manifestsOf((app) => buildExample('../test/compatibility/fixtures/app-0.1.ts', app));

let cluster, provisioner, tekton, scene, controller, running;

const withoutIdentity = ({ metadata: { name, namespace, labels, annotations }, apiVersion, kind, spec }) => ({
  apiVersion,
  kind,
  metadata: { name, namespace, labels, annotations },
  spec,
});

/** A record counts only for the uid that it names, and a run that is created again has a new one. */
async function restoreRun(run) {
  const created = await cluster.create(withoutIdentity({ ...run, spec: { ...run.spec, status: PENDING } }));
  const record = run.metadata.annotations[RECORD_ANNOTATION].replace(run.metadata.uid, created.metadata.uid);
  const patch = {
    metadata: { annotations: { [RECORD_ANNOTATION]: record } },
    spec: { status: run.spec.status ?? null },
  };
  await cluster.patch('PipelineRun', keyOf(run), patch, AS_CONTROLLER);
}

const poolReports = (fields) =>
  eventually(async () => {
    const { status, metadata } = await cluster.get('CachePool', POOL);
    assert.deepEqual(status, { ...status, ...fields, observedGeneration: metadata.generation });
    assert.equal(status.conditions[0].status, 'True');
  });

before(async () => {
  cluster = await startControlPlane();
  [provisioner, tekton] = await Promise.all([
    startProvisioner(cluster),
    startTekton(cluster),
    installCrds(cluster, ARC_KINDS),
    addZones(cluster, ['a']),
  ]);
  scene = await openScene(cluster, tekton, {}, 'ci');
  await cluster.apply(synthesized);
  for (const object of [...stored('CachePool'), ...stored('ConcurrencyControl')]) {
    await cluster.patch(object.kind, keyOf(object), { metadata: { finalizers: object.metadata.finalizers } });
    await cluster.patch(object.kind, keyOf(object), { status: object.status });
  }
  for (const volume of stored('PersistentVolume')) await cluster.create(withoutIdentity(volume));
  // Last first, so that only the stored records can give the order.
  for (const run of stored('PipelineRun').toReversed()) await restoreRun(run);
  await scene.started('first');
  await eventually(async () =>
    (await cluster.list('PersistentVolume')).every(({ status }) => status.phase === 'Available'),
  );

  // One job runs through the upgrade, and one ends while no controller is there.
  running = await startJob(cluster, POOL, { namespace: 'ci' });
  await (await startJob(cluster, POOL, { namespace: 'ci' })).end();

  // The old CRD refuses today's detachWait, and the API server picks up a new one in the background.
  await cluster.apply(today.filter(({ kind }) => kind === 'CustomResourceDefinition'));
  await eventually(() => cluster.apply(today), { every: 500 });
  controller = await startController(cluster);
});

after(async () => {
  provisioner?.stop();
  tekton?.stop();
  await controller?.stop();
  await cluster?.stop();
});

test('every object keeps its name, so none is pruned', () => {
  const titlesOf = (objects) => objects.map((object) => `${object.kind} ${keyOf(object)}`);
  assert.deepEqual(
    titlesOf(synthesized).filter((title) => !titlesOf(today).includes(title)),
    [],
  );
});

test('the running job goes on, every disk serves a new job warm, and the totals carry on', async () => {
  await poolReports({ inUse: 1, idle: 2, coldStarts: 3 });
  const { metadata } = await cluster.get('PersistentVolumeClaim', running.claim);
  assert.equal(metadata.deletionTimestamp, undefined);
  await running.end();
  await poolReports({ inUse: 0, idle: 3 });

  const { warmStarts } = (await cluster.get('CachePool', POOL)).status;
  assert.ok(warmStarts >= stored('CachePool')[0].status.warmStarts);
  const jobs = await Promise.all(disks.map(() => startJob(cluster, POOL, { namespace: 'ci', gated: true })));
  assert.deepEqual(new Set(jobs.map(({ volume }) => volume)), new Set(disks));
  await poolReports({ inUse: 3, coldStarts: 3, warmStarts: warmStarts + 3 });
  assert.deepEqual([provisioner.made(POOL), provisioner.deleted], [[], []]);
});

test('the running run keeps its slot, and the queue its order', async () => {
  await scene.run('fifth');
  await scene.reports({ running: 1, waiting: 4 });
  await scene.oneAtATime('first', 'second', 'third', 'fourth', 'fifth');
  assert.equal((await scene.get('first')).spec.status, undefined);
});
