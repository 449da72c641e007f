import assert from 'node:assert/strict';
import { before, test } from 'node:test';
import { ConcurrencyControl, WarmfleetController } from '../../constructs';
import { importNodeImage } from '../support/node-image';
import { isDone } from '../support/tekton';
import { startCsiDriver } from './support/csi';
import { addPool, chartFor, deploy, startWarmfleet } from './support/fleet';
import { patiently } from './support/lifecycle';
import { cluster } from './support/node';
import { startRealTekton, STEP_IMAGE } from './support/tekton';

before(async () => {
  await Promise.all([startRealTekton(), startCsiDriver()]);
  importNodeImage();
  await startWarmfleet();
});

/** A pool and a control in a namespace of their own. Each run lists its cache, adds its name to it, and goes on with `next`. */
async function scene(namespace: string) {
  const chart = chartFor(namespace);
  const pool = addPool(chart);
  const controller = WarmfleetController.existing();
  const control = new ConcurrencyControl(chart, 'per-branch', { controller, params: ['repo', 'branch'] });
  const prepare = pool.prepareStep({
    workspace: 'cache',
    folders: ['go'],
    runAsUser: 1001,
    repository: '$(params.repo)',
    branch: '$(params.branch)',
    defaultBranch: 'main',
  });
  const workspace = pool.workspace('cache');
  await deploy(chart);

  const get = (name: string) => cluster.get('PipelineRun', `${namespace}/${name}`);
  const logOf = (name: string, step: string) =>
    cluster.kubectl(['logs', '-n', namespace, `${name}-build-pod`, '-c', `step-${step}`]);
  const disks = async () =>
    (await cluster.list('PersistentVolume')).filter(({ spec }) => spec.storageClassName === pool.name);

  function start(name: string, { repo = 'api', branch = 'main', next = '', last = undefined } = {}) {
    const script = `#!/bin/sh -e\ncd $(workspaces.cache.path)/go; echo found: $(ls); touch ${name}; ${next}`;
    const steps = [prepare, { name: 'build', image: STEP_IMAGE, script, securityContext: { runAsUser: 1001 } }];
    const [params, workspaces] = [[{ name: 'repo' }, { name: 'branch' }], [{ name: 'cache' }]];
    const stepTemplate = { env: [{ name: 'BASE', value: 'main' }] };
    const tasks = [{ name: 'build', workspaces, taskSpec: { workspaces, stepTemplate, steps } }];
    const teardown = { name: 'teardown', taskSpec: { steps: [{ name: 'last', image: STEP_IMAGE, script: last }] } };
    const pipelineSpec = { params, workspaces, tasks, finally: last && [teardown] };
    const spec = { pipelineSpec, workspaces: [workspace], ...control.runSpec({ repo, branch }) };
    return cluster.create({ kind: 'PipelineRun', metadata: { name, namespace, labels: control.runLabels }, spec });
  }
  /** Resolves to the names in the run's cache, once its step has listed them. */
  const found = (name: string) => patiently(async () => /^found:(.*)$/m.exec(await logOf(name, 'build'))[1].trim());
  async function ended(name: string) {
    await patiently(async () => isDone(await get(name)));
    await patiently(async () => (await disks()).every(({ status }) => status.phase === 'Available'));
    return (await get(name)).status.conditions[0].reason;
  }
  async function run(name: string, options = {}) {
    await start(name, options);
    return { reason: await ended(name), found: await found(name) };
  }
  return { get, logOf, disks, start, found, ended, run };
}

test('a run finds the files of one that passed, failed or was cancelled, and starts after its finally task', async () => {
  const s = await scene('kept');
  assert.deepEqual(await s.run('green'), { reason: 'Succeeded', found: '' });
  assert.deepEqual(await s.run('red', { next: 'false' }), { reason: 'Failed', found: 'green' });
  assert.match(await s.logOf('red', 'prepare-cache'), /^warmfleet: warm /);
  const [{ metadata: disk }] = await s.disks();

  await s.start('old', { next: 'sleep 600', last: 'sleep 5' });
  assert.equal(await s.found('old'), 'green red');
  await s.start('new');
  assert.deepEqual([await s.ended('new'), await s.ended('old')], ['Succeeded', 'Cancelled']);
  const teardown = await cluster.get('TaskRun', 'kept/old-teardown');
  assert.ok((await s.get('new')).status.startTime >= teardown.status.completionTime);
  assert.ok((await s.disks()).some(({ metadata }) => metadata.uid === disk.uid));
});

test("repositories and branches are kept apart, even a branch whose name the kubelet would expand to main's", async () => {
  const s = await scene('apart');
  await s.run('main');
  assert.equal((await s.run('branch', { branch: '$(BASE)' })).found, 'main');
  assert.equal((await s.run('web', { repo: 'web' })).found, '');
  assert.equal((await s.run('main-again')).found, 'main');
  assert.equal((await s.disks()).length, 1);
});

test('the disk of a run whose pod is deleted by force is deleted, although Tekton runs the task again', async () => {
  const s = await scene('lost');
  await s.start('lost', { next: '[ -e again ] || { touch again; echo waiting; sleep 600; }' });
  await patiently(async () => (await s.logOf('lost', 'build')).includes('waiting'));
  await cluster.delete('Pod', 'lost/lost-build-pod', { gracePeriodSeconds: 0 });
  assert.equal(await s.ended('lost'), 'Succeeded');
  assert.deepEqual(await s.disks(), []);
});
