// Upgrades a running installation of the built release 0.2 in WARMFLEET_BASELINE as the changelog says, beside the real
// ARC, CSI driver and Tekton.
import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { SERVE_CONTAINER } from '../../lib/api/job-report';
import { runObject } from '../concurrency/scene';
import { keyOf } from '../support/cluster';
import { startController } from '../support/controller';
import { isDone } from '../support/tekton';
import { arcVersion, startArc } from './support/arc';
import { HOSTPATH_DRIVER, startCsiDriver } from './support/csi';
import { disks, patiently, step } from './support/lifecycle';
import { atEnd, cluster, inClusterDir } from './support/node';
import { startRealTekton, STEP_IMAGE } from './support/tekton';

const { WARMFLEET_BASELINE: baseline } = process.env;
assert.ok(baseline, 'Set WARMFLEET_BASELINE to a built checkout of release 0.2.');

/** One app, which needs no edit, as the package in this folder synthesizes it. */
function release(home: string) {
  const load = createRequire(resolve(home, 'package.json'));
  const [{ App, Chart, Size }, { Namespace, Secret }, w] = ['cdk8s', 'cdk8s-plus-27', './dist/constructs'].map(load);
  const app = new App();
  const [system, ci] = [new Chart(app, 'warmfleet'), new Chart(app, 'ci', { namespace: 'ci' })];
  const controller = new w.WarmfleetController(system, 'controller');
  new Namespace(ci, 'namespace', { metadata: { name: 'ci' } });
  const disk = w.DiskType.custom({ provisioner: HOSTPATH_DRIVER });
  const pool = new w.CachePool(ci, 'builds', { controller, disk, size: Size.gibibytes(1), snapshots: {} });
  const credentials = new Secret(ci, 'github', { stringData: { github_token: 'mock' } });
  new w.RunnerScaleSet(ci, 'builder', {
    arc: new w.ArcController({ version: arcVersion() }),
    github: w.GitHub.organization('example-org', { credentials }),
    scaling: w.Scaling.onAssignedJobs({ min: 1, max: 2 }),
    containerMode: w.ContainerMode.none(),
    cache: { pool, keep: [w.CacheFolder.NPM] },
  });
  new w.ConcurrencyControl(ci, 'deploys', { controller, params: ['env'], strategy: w.ConcurrencyStrategy.queue() });
  // The controller runs as a process on the node.
  const objects = { system: system.toJson().filter(({ kind }) => kind !== 'Deployment'), ci: ci.toJson() };
  return { ...objects, bundle: load.resolve('#controller') };
}

const [old, today] = [release(baseline), release(join(__dirname, '../..'))];

/** As Argo CD or Flux would: it applies the objects, and prunes those that the app no longer has. */
async function sync(objects, before = []) {
  await patiently(() => cluster.apply(objects));
  const titleOf = (object) => `${object.kind} ${keyOf(object)}`;
  const pruned = before.filter((object) => !objects.map(titleOf).includes(titleOf(object)));
  for (const object of pruned) await cluster.delete(object.kind, keyOf(object));
  return pruned.map(titleOf);
}

const shared = inClusterDir('runs');
const runLog = () => (existsSync(`${shared}/log`) ? readFileSync(`${shared}/log`, 'utf8').trim().split('\n') : []);

/** A run that notes its start and its end, and does not end before the file `go` exists. */
function queueRun(name: string) {
  const script = 'echo "$0 began" >>/s/log; until [ -e /s/go ]; do sleep 1; done; echo "$0 ended" >>/s/log';
  const volumeMounts = [{ name: 'shared', mountPath: '/s' }];
  const steps = [{ name: 'work', image: STEP_IMAGE, command: ['sh', '-c', script, name], volumeMounts }];
  const taskSpec = { steps, volumes: [{ name: 'shared', hostPath: { path: shared } }] };
  return cluster.create(runObject('ci', name, { spec: { pipelineSpec: { tasks: [{ name: 'work', taskSpec }] } } }));
}

const readySnapshots = async () =>
  (await cluster.list('VolumeSnapshotContent')).flatMap(({ status }) =>
    status?.readyToUse ? status.snapshotHandle : [],
  );
const runnerPods = () => cluster.list('Pod', 'ci', { labelSelector: 'actions-ephemeral-runner' });
const hasScopes = ({ spec }) => spec.containers.some(({ name }) => name === SERVE_CONTAINER);

let github, driver, controller, running, before;

const aRunnerIsIdle = () => patiently(() => [...github.runners.values()].some(({ take, job }) => take && !job));

step('release 0.2 has a running job, an idle runner, a snapshot and a queue of runs', async () => {
  [github, driver] = await Promise.all([
    startArc({ legacy: false }),
    startCsiDriver({ snapshots: true }),
    startRealTekton(),
  ]);
  await sync(old.system);
  controller = await startController(cluster, { bundle: old.bundle });
  atEnd(() => controller.kill());
  await sync(old.ci);

  mkdirSync(shared);
  // Their names would give another order.
  for (const name of ['d', 'c', 'b']) await queueRun(name);
  assert.equal((await github.run('builder', 'echo x >/cache/npm/from-0.2')).result, 'Succeeded');
  await patiently(async () => (await readySnapshots()).length > 0);
  running = github.queue('builder', 'echo x >/cache/npm/from-0.2; until [ -e /cache/npm/go ]; do sleep 1; done');
  await patiently(() => running.state === 'in_progress' && runLog().length > 0);
  await aRunnerIsIdle();
  assert.deepEqual((await runnerPods()).map(hasScopes), [false, false]);
  before = { disks: await disks(), snapshots: await readySnapshots() };
});

step('the upgrade prunes the old scripts, and ends the idle runner and not the busy one', async () => {
  await sync(today.system, old.system);
  const replaced = controller;
  controller = await startController(cluster);
  await replaced.stop();
  assert.ok((await sync(today.ci, old.ci)).includes('ConfigMap ci/warmfleet-scripts-ci-builds'));
  await queueRun('a');

  // ARC's master branch deletes the listener, and then waits for ever for the idle runner. The changelog has the remedy.
  await patiently(async () => (await cluster.list('Pod', 'arc-systems')).length === 1);
  const [, command] = /^ *kubectl (.* patch ephemeralrunnerset .*)$/m.exec(readFileSync('CHANGELOG.md', 'utf8'));
  await cluster.kubectl(command.replaceAll("'", '').split(' '));
  await patiently(async () => (await runnerPods()).length === 1);
  assert.deepEqual([running.state, runLog()], ['in_progress', ['d began']]);
  assert.deepEqual(await readySnapshots(), before.snapshots);
});

step("the running job finishes, and Tekton's queue keeps its order", async () => {
  const claim = await cluster.get('PersistentVolumeClaim', `ci/${running.runner}-cache`);
  writeFileSync(join(driver.folderOf(await cluster.get('PersistentVolume', claim.spec.volumeName)), 'npm/go'), '');
  writeFileSync(`${shared}/go`, '');
  await github.completion(running);
  assert.equal(running.result, 'Succeeded', running.output);
  assert.doesNotMatch(running.output, /No such file|not found/);
  await patiently(async () => isDone(await cluster.get('PipelineRun', 'ci/a')));
  assert.deepEqual(
    runLog(),
    ['d', 'c', 'b', 'a'].flatMap((name) => [`${name} began`, `${name} ended`]),
  );
});

step('the next job has a scope, without the old folders, and no disk is lost', async () => {
  await aRunnerIsIdle();
  assert.deepEqual((await runnerPods()).filter((pod) => !pod.metadata.deletionTimestamp).map(hasScopes), [true]);
  const { result, output } = await github.run('builder', 'echo "found: $(ls /cache/npm)."; echo x >/cache/npm/new');
  assert.equal(result, 'Succeeded', output);
  assert.match(output, /cold cache for example-org\/api \(default branch\)[^]*found: \./);
  await patiently(async () => {
    const { status } = await cluster.get('CachePool', 'ci-builds');
    assert.deepEqual([status.returning, status.conditions[0].status], [0, 'True']);
  });
  const now = await disks();
  assert.deepEqual(
    before.disks.filter((disk) => !now.includes(disk)),
    [],
  );
  assert.notDeepEqual(await readySnapshots(), []);
});
