import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { before, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { ConcurrencyControl, ConcurrencyStrategy, WarmfleetController } from '../../constructs';
import { CONTROL_LABEL } from '../../lib/api/labels';
import { PENDING } from '../../lib/api/tekton';
import { runObject } from '../concurrency/scene';
import { CHAINS, isDone } from '../support/tekton';
import { chartFor, deploy, startWarmfleet } from './support/fleet';
import { patiently } from './support/lifecycle';
import { cluster, inClusterDir } from './support/node';
import { startRealTekton, STEP_IMAGE } from './support/tekton';

/** Notes each try in a log, and exits with the code that the test writes into a file named after the run. */
const STEP = `echo "$0 began" >> /shared/log
  until [ -s "/shared/$0" ]; do sleep 0.2; done
  code=$(cat "/shared/$0"); rm "/shared/$0"; echo "$0 ended" >> /shared/log; exit $code`;

let tekton;

before(async () => {
  [tekton] = await Promise.all([startRealTekton(), startWarmfleet()]);
});

/** A namespace with the control `deploys`, and its admission policies. */
async function scene(namespace: string, strategy: ConcurrencyStrategy) {
  const chart = chartFor(namespace);
  new ConcurrencyControl(chart, 'deploys', { controller: WarmfleetController.existing(), params: ['env'], strategy });
  await deploy(chart);
  const folder = inClusterDir('runs', namespace);
  mkdirSync(folder, { recursive: true });
  const log = () =>
    existsSync(join(folder, 'log')) ? readFileSync(join(folder, 'log'), 'utf8').trim().split('\n') : [];
  const key = (name: string) => `${namespace}/${name}`;
  const get = (name: string) => cluster.get('PipelineRun', key(name));
  const began = (name: string, tries = 1) =>
    patiently(() => log().filter((line) => line === `${name} began`).length === tries);
  const podsOf = (name: string) => cluster.list('Pod', namespace, { labelSelector: `tekton.dev/pipelineRun=${name}` });

  function run(name: string, { retries = 0, ...options } = {}) {
    const volumeMounts = [{ name: 'shared', mountPath: '/shared' }];
    const steps = [{ name: 'work', image: STEP_IMAGE, command: ['sh', '-c', STEP, name], volumeMounts }];
    const taskSpec = { steps, volumes: [{ name: 'shared', hostPath: { path: folder } }] };
    const spec = { pipelineSpec: { tasks: [{ name: 'work', retries, taskSpec }] } };
    return cluster.create(runObject(namespace, name, { ...options, spec }));
  }
  async function finish(name: string, { code = 0, tries = 1 } = {}) {
    await began(name, tries);
    writeFileSync(join(folder, name), String(code));
  }
  return {
    key,
    get,
    log,
    began,
    podsOf,
    run,
    finish,
    done: (name: string) => patiently(async () => isDone(await get(name))),
  };
}

const inTurn = (...names: string[]) => names.flatMap((name) => [`${name} began`, `${name} ended`]);

test('queued runs go one at a time and in order, past a cancelled one and a mistyped label', async () => {
  const s = await scene('queue', ConcurrencyStrategy.queue());
  for (const name of ['c', 'skipped', 'b']) await s.run(name);
  await s.run('a', { control: 'deploy' });
  await s.began('c');
  await cluster.patch('PipelineRun', s.key('skipped'), { spec: { status: 'Cancelled' } });
  await cluster.patch('PipelineRun', s.key('a'), { metadata: { labels: { [CONTROL_LABEL]: 'deploys' } } });

  // What a task deploys may have all of its labels.
  const [{ metadata }] = await s.podsOf('c');
  const containers = [{ name: 'app', image: STEP_IMAGE, command: ['sleep', '1d'] }];
  await cluster.create({
    kind: 'Pod',
    metadata: { name: 'preview', namespace: 'queue', labels: metadata.labels },
    spec: { containers },
  });

  for (const name of ['c', 'b', 'a']) await s.finish(name);
  await s.done('a');
  assert.deepEqual(s.log(), inTurn('c', 'b', 'a'));
});

test('a newer run cancels the older, and if it is Pending starts only when the older pod has gone', async () => {
  const s = await scene('cancel', ConcurrencyStrategy.cancel());
  await s.run('old', { pending: false, retries: 1 });
  await s.began('old');
  await s.run('new');
  await patiently(async () => (await s.get('new')).spec.status === undefined);
  assert.deepEqual(
    (await s.podsOf('old')).filter(({ status }) => status.phase !== 'Failed'),
    [],
  );
  assert.equal((await s.get('old')).status.conditions[0].reason, 'Cancelled');
  await s.finish('new');
  await s.done('new');
  assert.deepEqual(s.log(), ['old began', ...inTurn('new')]);
});

test('a deleted run that a finalizer holds keeps its slot for its retry, and frees it when its TaskRun ends', async () => {
  const s = await scene('held', ConcurrencyStrategy.queue());
  await s.run('first', { retries: 1, metadata: { finalizers: [CHAINS] } });
  await s.run('second');
  await s.began('first');
  // With Tekton away, the moment between two tries lasts.
  await tekton.scale(0);
  await s.finish('first', { code: 1 });
  await patiently(async () => (await s.podsOf('first'))[0].status.phase === 'Failed');
  await cluster.delete('PipelineRun', s.key('first'));
  await sleep(10_000);
  assert.equal((await s.get('second')).spec.status, PENDING);

  await tekton.scale(1);
  await s.finish('first', { tries: 2 });
  await s.finish('second');
  await s.done('second');
  assert.deepEqual(s.log(), inTurn('first', 'first', 'second'));
  assert.ok(!isDone(await s.get('first')), 'Tekton never finishes a run that is being deleted');
});

test('a deleted run that nothing holds frees its slot when its pod has gone', async () => {
  const s = await scene('deleted', ConcurrencyStrategy.queue());
  await s.run('first', { retries: 1 });
  await s.run('second');
  await s.began('first');
  await cluster.delete('PipelineRun', s.key('first'));
  await s.finish('second');
  await s.done('second');
  assert.deepEqual(s.log(), ['first began', ...inTurn('second')]);
});
