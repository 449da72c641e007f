import assert from 'node:assert/strict';
import { describe } from 'node:test';
import { STATEFUL_SET_LABEL } from '../../lib/api/labels';
import { eventually } from '../support/eventually';
import { claimTemplate, poolObjects, scheduledJob } from '../support/pools';
import { installCrds } from '../support/upstream-crds';
import {
  cluster,
  isGone,
  isStamped,
  phaseOf,
  podNaming,
  purgeClaim,
  reaches,
  readyPool,
  scenario,
  sentinel,
  statusWhen,
  useCluster,
} from './harness';
import { addAssistant, addRun, addRunner, addWorkspace, finishRun, RUNNER_LABELS } from './owners';

useCluster({ prepare: () => installCrds(cluster, ['PipelineRun']) });

const claimOf = (key: string) => cluster.get('PersistentVolumeClaim', key);

/** The sentinel is a runner, whose claim goes through the same queue. */
async function assertKept(claim: string, pool: string) {
  const runner = await addRunner(pool, `sentinel-${Date.now()}`);
  await runner.scheduled();
  await runner.end();
  await isGone('PersistentVolumeClaim', runner.claim);
  assert.equal((await claimOf(claim)).metadata.deletionTimestamp, undefined);
}

describe('the claim of a RunnerSet', { concurrency: 4 }, () => {
  scenario('is marked with its StatefulSet, and freed when that and its pod are gone', async (pool) => {
    await readyPool(pool);
    const runner = await addRunner(pool, 'builder-a', { spec: { terminationGracePeriodSeconds: 600 } });
    const { volume, end: stopPod } = await runner.scheduled();
    await eventually(async () =>
      assert.deepEqual((await claimOf(runner.claim)).metadata.labels, {
        ...RUNNER_LABELS,
        [STATEFUL_SET_LABEL]: 'builder-a',
      }),
    );
    await runner.end();
    await assertKept(runner.claim, pool);
    await stopPod();
    await reaches(volume, 'Available');
  });

  scenario('stays while its StatefulSet has no pod, whatever its mark says', async (pool) => {
    await readyPool(pool);
    const runner = await addRunner(pool, 'builder-a');
    await runner.scheduled();
    await cluster.patch('StatefulSet', `${pool}/builder-a`, { spec: { replicas: 0 } });
    await isGone('Pod', `${pool}/builder-a-0`);
    await cluster.patch('PersistentVolumeClaim', runner.claim, {
      metadata: { labels: { [STATEFUL_SET_LABEL]: 'other' } },
    });
    await assertKept(runner.claim, pool);
  });

  scenario('is deleted even if it never bound', async (pool) => {
    await readyPool(pool);
    const runner = await addRunner(pool, 'builder-a', { spec: { nodeSelector: { no: 'where' } } });
    await eventually(async () => Boolean(await claimOf(runner.claim)));
    await runner.end();
    await isGone('PersistentVolumeClaim', runner.claim);
  });

  scenario('may be freed by ARC first, and its disk is still the pool’s', async (pool) => {
    await readyPool(pool);
    const runner = await addRunner(pool, 'builder-a', { spec: { terminationGracePeriodSeconds: 600 } });
    const { volume, end: stopPod } = await runner.scheduled();
    await isStamped(volume);
    await runner.end();
    await purgeClaim(runner.claim);
    await reaches(volume, 'Released');
    await cluster.patch('PersistentVolume', volume, { spec: { claimRef: null } });
    await stopPod();
    await eventually(async () => assert.equal((await statusWhen(pool)).idle, 1));
  });

  scenario('is left alone on another class', async (pool) => {
    await readyPool(pool);
    await cluster.apply([poolObjects(`${pool}-other`).storageClass]);
    const runner = await addRunner(pool, 'builder-a', { className: `${pool}-other` });
    await runner.scheduled();
    await runner.end();
    await assertKept(runner.claim, pool);
    assert.deepEqual((await claimOf(runner.claim)).metadata.labels, RUNNER_LABELS);
  });
});

describe('a claim is never deleted', { concurrency: 4 }, () => {
  scenario('when a person made it, even as a copy of a runner’s', async (pool) => {
    await readyPool(pool);
    const { metadata, spec } = claimTemplate(pool);
    const labels = { ...metadata.labels, ...RUNNER_LABELS, [STATEFUL_SET_LABEL]: 'builder-a' };
    const name = 'cache-builder-a-0';
    await cluster.create({ kind: 'PersistentVolumeClaim', metadata: { name, namespace: pool, labels }, spec });
    await assertKept(`${pool}/${name}`, pool);
  });

  scenario('when its StatefulSet was no runner', async (pool) => {
    await readyPool(pool);
    const database = await addRunner(pool, 'database', { labels: { app: 'database' } });
    await database.scheduled();
    await database.end();
    await assertKept(database.claim, pool);
  });

  scenario('when it is a workspace without the pool’s label', async (pool) => {
    await readyPool(pool);
    await addWorkspace(await addRun(pool, 'build'), 'workspace', {});
    await finishRun(`${pool}/build`);
    await assertKept(`${pool}/workspace`, pool);
  });
});

describe('a Tekton workspace', { concurrency: 4 }, () => {
  async function startRun(pool: string) {
    await readyPool(pool);
    await addWorkspace(await addRun(pool, 'build'), 'workspace');
    await cluster.create(podNaming(pool, 'task', 'workspace'));
    return scheduledJob(cluster, `${pool}/task`, `${pool}/workspace`);
  }
  const finishTask = ({ key }) => cluster.patch('Pod', key, { status: { phase: 'Succeeded' } });

  scenario(
    'is kept between tasks, and freed when the run is done, which keeps its pods and their logs',
    async (pool) => {
      const task = await startRun(pool);
      await finishTask(task);
      await assertKept(task.claim, pool);
      await finishRun(`${pool}/build`);
      await reaches(task.volume, 'Available');
      assert.ok(await cluster.get('Pod', task.key));
      assert.ok(await cluster.get('PipelineRun', `${pool}/build`));
    },
  );

  scenario('of a cancelled run is kept until its pod has stopped', async (pool) => {
    const task = await startRun(pool);
    await finishRun(`${pool}/build`);
    await assertKept(task.claim, pool);
    await finishTask(task);
    await reaches(task.volume, 'Available');
  });

  scenario('that Tekton frees under a running pod is not offered until the pod has stopped', async (pool) => {
    const task = await startRun(pool);
    await finishRun(`${pool}/build`);
    await purgeClaim(task.claim);
    await reaches(task.volume, 'Released');
    await sentinel(pool);
    assert.equal(await phaseOf(task.volume), 'Released');
    await task.end();
    await reaches(task.volume, 'Available');
  });

  scenario('that has no owner is swept when its run is deleted unfinished', async (pool) => {
    await readyPool(pool);
    await addRun(pool, 'build');
    const assistant = await addAssistant(pool, 'build');
    await assistant.end();
    await assertKept(assistant.claim, pool);
    await cluster.delete('PipelineRun', `${pool}/build`);
    await reaches(assistant.volume, 'Available');
  });
});
