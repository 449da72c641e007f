import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { childrenOf } from '../pulumi/mocks';
import { type ControlPlane, startControlPlane } from '../support/control-plane';
import { type Controller, startController } from '../support/controller';
import { eventually } from '../support/eventually';
import { ARC_KINDS, installCrds, SNAPSHOT_KINDS, TEKTON_KINDS } from '../support/upstream-crds';
import { cascade, drift, liveOf, pathTo, remove, sync, titleOf } from './argo-cd';
import { buildExample, EXAMPLES, manifestsOf } from './examples';
import { healthOf } from './health';
import { inventoryOf } from './inventory';
import { actAsArc, finalizeDeleted } from './operators';

let cluster: ControlPlane;
let controller: Controller;
let stopFinalizing;
let empty: string[];

before(async () => {
  cluster = await startControlPlane();
  await installCrds(cluster, [
    ...ARC_KINDS,
    ...TEKTON_KINDS,
    ...SNAPSHOT_KINDS,
    'TriggerTemplate',
    'Application',
    'PodMonitor',
    'PrometheusRule',
  ]);
  await cluster.apply([
    { kind: 'Namespace', metadata: { name: 'argocd' } },
    { kind: 'CSIDriver', metadata: { name: 'ebs.csi.aws.com' }, spec: {} },
  ]);
  stopFinalizing = finalizeDeleted(cluster);
  empty = await inventoryOf(cluster);
});

after(async () => {
  await stopFinalizing();
  await cluster.stop();
});

const isController = ({ kind, metadata }) => kind === 'Deployment' && metadata.name === 'controller';

/** No pod starts here, so the controller is run as a process, with its Deployment's flags and account. */
async function runController(wave) {
  const args = wave.find(isController)?.spec.template.spec.containers[0].args;
  if (args)
    controller = await startController(cluster, { flags: args.filter((arg) => /^--(?!eval|listen)/.test(arg)) });
}

async function stopController(wave) {
  if (wave.some(isController)) await controller.stop();
}

const untilHealthy = (objects) =>
  eventually(
    async () => {
      for (const object of objects) {
        const { status = 'Healthy', message } = healthOf(await liveOf(cluster, object)) ?? {};
        assert.equal(status, 'Healthy', `${titleOf(object)}: ${message}`);
      }
    },
    { every: 250 },
  );

/** Applying again changes nothing, even after ARC has written its part. */
async function assertSettled(objects) {
  await actAsArc(cluster, objects);
  // Controllers write the status whenever they like.
  const settled = (live) => ({
    ...live,
    status: {},
    metadata: { ...live.metadata, resourceVersion: '', managedFields: [] },
  });
  for (const object of objects) {
    await eventually(
      async () => {
        const live = await liveOf(cluster, object);
        assert.deepEqual(drift(object, live), []);
        assert.deepEqual(settled((await cluster.apply([object], { dryRun: true }))[0]), settled(live));
      },
      // Again only if a controller wrote in between.
      { within: 5000, every: 500 },
    );
  }
}

async function assertLeft(kept) {
  assert.deepEqual(
    kept.filter(({ kind }) => !['Namespace', 'CustomResourceDefinition'].includes(kind)),
    [],
  );
  // Leases are in the controller's namespace, and go with it.
  const added = async () =>
    (await inventoryOf(cluster)).filter((title) => !empty.includes(title) && !title.startsWith('Lease warmfleet/'));
  await eventually(async () => assert.deepEqual(new Set(await added()), new Set(kept.map(titleOf))), { every: 1000 });
}

/** Empties the cluster for the next test, even after a failure. */
async function wipe(objects) {
  await controller?.kill();
  for (const object of objects) {
    if (!(await liveOf(cluster, object))?.metadata.finalizers) continue;
    const patch = { metadata: { finalizers: null } };
    await cluster.request('PATCH', pathTo(object), patch, { type: 'application/merge-patch+json' });
  }
  await remove(cluster, objects);
}

for (const example of EXAMPLES) {
  test(`${example} syncs into an empty cluster, shows no drift, and is deleted with nothing stuck`, async (t) => {
    const objects = manifestsOf((app) => buildExample(example, app));
    t.after(() => wipe(objects));
    await sync(cluster, objects, async (wave) => {
      await runController(wave);
      await untilHealthy(wave);
    });
    await assertSettled(objects);
    await assertLeft(await cascade(cluster, objects, stopController));
  });
}

test("Pulumi's resources can be created as soon, and deleted as soon, as their dependencies allow", async (t) => {
  const children = await childrenOf((app) => buildExample('argo-cd.ts', app));
  const depthOf = (id: string) => Math.max(0, ...children.get(id).after.map((each) => depthOf(each) + 1));
  const levels = [];
  for (const [id, child] of children) (levels[depthOf(id)] ??= []).push(child);
  const objects = levels.flat().map(({ inputs }) => inputs);
  t.after(() => wipe(objects));

  for (const level of levels) {
    await Promise.all(level.map(({ inputs }) => cluster.apply([inputs])));
    await runController(level.map(({ inputs }) => inputs));
  }
  await untilHealthy(objects);
  await assertSettled(objects);

  for (const level of levels.toReversed()) {
    const condemned = level.filter(({ retainondelete }) => !retainondelete).map(({ inputs }) => inputs);
    await remove(cluster, condemned);
    await stopController(condemned);
  }
  await assertLeft(
    levels
      .flat()
      .filter(({ retainondelete }) => retainondelete)
      .map(({ inputs }) => inputs),
  );
});
