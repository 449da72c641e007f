// Generated pools under a confined controller, with a test driver that follows the CSI sidecars' rules.
import { App, Chart, Duration, Size } from 'cdk8s';
import assert from 'node:assert/strict';
import { after, before, describe } from 'node:test';
import { AfterJob, CachePool, DiskType, Placement, WarmfleetController } from '../../constructs';
import { addStoragePolicy } from '../../constructs/core/storage-policy';
import { eventually } from '../support/eventually';
import { claimTemplate, jobPod, report, scheduledJob, startJob } from '../support/pools';
import { DRIVER } from '../support/provisioner';
import { startSnapshotter } from '../support/snapshotter';
import { installCrds } from '../support/upstream-crds';
import {
  annotate,
  changePool,
  cluster,
  controller,
  eventAbout,
  isDeleted,
  isGone,
  provisioner,
  reaches,
} from './harness';
import { readyPool, scenario, statusWhen, useCluster, volumeOf } from './harness';
import { addRun, finishRun } from './owners';

let snapshotter;
let jobs = 0;

useCluster({ admissionPolicies: true, prepare: () => installCrds(cluster, ['PipelineRun']) });
after(() => snapshotter?.stop());

/** A pool `main` that takes snapshots, and a pool `pulls` in another namespace that clones them and discards its disks. */
async function addPair(name: string, ofMain = {}, ofPulls = {}, { reason = 'Ready' } = {}) {
  const [main, pulls] = [`${name}-main`, `${name}-pulls`];
  const chart = new Chart(new App(), name);
  const common = (pool: string) => ({
    name: pool,
    namespace: pool,
    controller: WarmfleetController.existing(),
    disk: DiskType.custom({ provisioner: DRIVER }),
    size: Size.gibibytes(1),
  });
  const cloneFrom = new CachePool(chart, 'main', { ...common(main), snapshots: {}, ...ofMain });
  new CachePool(chart, 'pulls', { ...common(pulls), cloneFrom, afterJob: AfterJob.DISCARD, ...ofPulls });
  const objects = chart.toJson().filter(({ kind }) => snapshotter || kind !== 'VolumeSnapshotClass');
  await cluster.apply([...[main, pulls].map((each) => ({ kind: 'Namespace', metadata: { name: each } })), ...objects]);
  await Promise.all([main, pulls].map((pool) => statusWhen(pool, reason)));
  return { main, pulls, objects };
}

/** Starts a job, which leaves its name on its disk. `found` is what was there. */
async function start(pool: string, { claim = {}, ...options } = {}) {
  const name = `job-${++jobs}`;
  await cluster.create(jobPod(pool, { name, zone: 'a', claim: { clone: true, ...claim }, ...options }));
  const job = await scheduledJob(cluster, `${pool}/${name}`);
  const found = [...provisioner.files.get(job.volume)];
  provisioner.files.get(job.volume).push(name);
  await report(cluster, job.key, { prepare: found.length > 0 ? 'warm' : 'blank' });
  return { ...job, name, found };
}

const labelled = (kind: string, pool: string) =>
  cluster.list(kind, 'warmfleet', { labelSelector: `warmfleet.dev/pool=${pool}` });
const hasSnapshots = (pool: string, count: number) =>
  eventually(async () =>
    assert.equal((await labelled('VolumeSnapshot', pool)).filter(({ status }) => status?.readyToUse).length, count),
  );

/** Runs a job that passes, and waits until its snapshot can be cloned. */
async function seed(main: string, count = 1, options = {}) {
  const job = await start(main, options);
  if (count > 1) await annotate(job.volume, { 'warmfleet.dev/snapshot': 'true' });
  await job.finish('passed');
  await eventually(async () => assert.equal((await statusWhen(main)).snapshots, count));
  return job;
}

/** Holds each restore into a pool until `finish` is called. */
function slowRestores(pool: string) {
  const restores = { begun: 0, finish: undefined };
  const finished = new Promise((resolve) => (restores.finish = resolve));
  provisioner.making.set(`${pool}.work`, ({ spec }) => spec.dataSourceRef && (restores.begun++, finished));
  return restores;
}

async function nothingIsLeftOf(...pools: string[]) {
  for (const pool of pools) await isGone('CachePool', pool);
  await eventually(async () => {
    const objects = await Promise.all(
      pools.flatMap((pool) => ['VolumeSnapshot', 'PersistentVolumeClaim'].map((kind) => labelled(kind, pool))),
    );
    const disks = pools
      .flatMap((pool) => [pool, `${pool}.work`].flatMap(provisioner.made))
      .filter((disk) => provisioner.disks.has(disk));
    assert.deepEqual([objects.flat(), disks], [[], []]);
  });
}

describe('without the snapshot CRDs', () => {
  scenario('a pool says why it is not ready, its jobs run, and it recovers when they come', async (name) => {
    const { main, pulls } = await addPair(name, {}, {}, { reason: 'SnapshotCrdsMissing' });
    const job = await start(main);
    await job.finish('passed');
    await reaches(job.volume, 'Available');
    assert.deepEqual((await start(pulls)).found, []);
    snapshotter = await startSnapshotter(cluster, provisioner);
    await statusWhen(main);
  });
});

describe('with snapshots', { concurrency: 6 }, () => {
  before(async () => (snapshotter ??= await startSnapshotter(cluster, provisioner)));

  for (const placement of [Placement.SCHEDULER, Placement.WARMEST_FIRST]) {
    scenario(`a burst in another namespace is all warm, and leaves no disk, with ${placement}`, async (name) => {
      const { main, pulls } = await addPair(name, {}, { placement });
      const { name: first } = await seed(main);
      const burst = await Promise.all(
        ['a', 'b', 'c', 'a'].map((zone) => start(pulls, { zone, gated: placement !== Placement.SCHEDULER })),
      );
      assert.deepEqual(
        burst.map(({ found }) => found),
        [[first], [first], [first], [first]],
      );
      const [{ key, volume }] = burst;
      const taken = (await labelled('VolumeSnapshot', main))[0].metadata.creationTimestamp;
      await eventually(async () =>
        assert.equal((await cluster.get('Pod', key)).metadata.annotations['warmfleet.dev/cloned-from'], taken),
      );
      assert.match(await eventAbout(burst[0].name, 'WarmDisk'), /is a clone of the snapshot of/);
      assert.equal((await volumeOf(volume)).spec.storageClassName, pulls);

      await Promise.all(burst.map((job) => job.finish('passed').then(() => isDeleted(job.volume))));
      await eventually(async () => {
        const { clones, cloneWaits, warm } = await statusWhen(pulls);
        assert.deepEqual([clones, cloneWaits, warm], [4, 4, '100%']);
      });
      assert.match(await cluster.kubectl(['get', 'cachepool', pulls]), /SNAPSHOT.*\n.* 100% +\d+[sm]/);
      assert.ok((await controller.metric('warmfleet_snapshot_age_seconds', { pool: pulls })) > 0);
      assert.deepEqual((await start(main)).found, [first]);
    });
  }

  scenario(
    'idle disks are used before clones, and no job sees the files of one that failed or was killed',
    async (name) => {
      const { main } = await addPair(name, { afterJob: AfterJob.REUSE_IF_PASSED });
      const first = await seed(main);
      const [good, also, failed, killed] = await Promise.all([1, 2, 3, 4].map(() => start(main)));
      await Promise.all([
        good.finish('passed'),
        also.finish('passed'),
        failed.finish('failed'),
        killed.finish('started'),
      ]);
      await Promise.all([
        isDeleted(failed.volume),
        isDeleted(killed.volume),
        reaches(good.volume, 'Available'),
        reaches(also.volume, 'Available'),
      ]);
      const next = await Promise.all([1, 2, 3, 4].map(() => start(main)));
      const expected = [[first.name, good.name], [first.name, also.name], [first.name], [first.name]];
      assert.deepEqual(next.map(({ found }) => found.join()).sort(), expected.map(String).sort());
    },
  );

  for (const fault of ['down', 'over quota']) {
    scenario(`jobs use the previous snapshot while the snapshotter is ${fault}`, async (name) => {
      const { main, pulls } = await addPair(name);
      const first = await seed(main);
      snapshotter.faults.set(main, fault);
      const second = await start(main);
      await annotate(second.volume, { 'warmfleet.dev/snapshot': 'true' });
      await second.finish('failed');
      await eventually(async () => (await labelled('VolumeSnapshot', main)).length === 2);
      assert.deepEqual((await start(pulls)).found, [first.name]);
      snapshotter.faults.delete(main);
      await hasSnapshots(main, 2);
    });
  }

  scenario('a job whose restore fails starts blank, and the late clone serves the next', async (name) => {
    const { main, pulls } = await addPair(name, {}, { cloneTimeout: Duration.seconds(2) });
    const first = await seed(main);
    provisioner.making.set(`${pulls}.work`, ({ spec }) => !spec.dataSourceRef);
    assert.deepEqual((await start(pulls)).found, []);
    provisioner.making.delete(`${pulls}.work`);
    await eventually(async () =>
      assert.deepEqual(await statusWhen(pulls).then(({ idle, cloneFallbacks }) => [idle, cloneFallbacks]), [1, 1]),
    );
    assert.deepEqual([(await start(pulls)).found, provisioner.made(`${pulls}.work`).length], [[first.name], 2]);
  });

  scenario('a claim is warm whether it is larger or smaller than the snapshot', async (name) => {
    const { main, pulls } = await addPair(name);
    const first = await seed(main, 1, { claim: { size: '2Gi' } });
    const both = await Promise.all(['3Gi', '1Gi'].map((size) => start(pulls, { claim: { size } })));
    assert.deepEqual(
      both.map(({ found }) => found),
      [[first.name], [first.name]],
    );
  });

  scenario(
    'a snapshot that is deleted during a restore still serves that job, and the next gets the previous',
    async (name) => {
      const { main, pulls } = await addPair(name);
      const [first, second] = [await seed(main), await seed(main, 2)];
      const restores = slowRestores(pulls);
      const during = start(pulls);
      await eventually(() => restores.begun > 0);
      await cluster.delete('VolumeSnapshot', `warmfleet/${(await volumeOf(second.volume)).spec.claimRef.name}`);
      restores.finish();
      assert.deepEqual([(await during).found, (await start(pulls)).found], [[first.name, second.name], [first.name]]);
    },
  );

  scenario('only clones are made on a class for restores', async (name) => {
    const { main, pulls, objects } = await addPair(name);
    const work = objects.find(({ metadata }) => metadata.name === `${pulls}.work`);
    await cluster.apply([{ ...work, metadata: { ...work.metadata, name: `${pulls}.restore` } }]);
    const blank = await start(pulls);
    const first = await seed(main);
    const clone = await start(pulls);
    assert.deepEqual(
      [clone.found, provisioner.made(`${pulls}.work`), provisioner.made(`${pulls}.restore`)],
      [[first.name], [blank.volume], [clone.volume]],
    );
  });

  scenario('the clone of a pod that is deleted during its restore becomes a spare', async (name) => {
    const { main, pulls } = await addPair(name);
    const first = await seed(main);
    const restores = slowRestores(pulls);
    await cluster.create(jobPod(pulls, { name: 'gone', zone: 'a', claim: { clone: true } }));
    await eventually(() => restores.begun > 0);
    await cluster.delete('Pod', `${pulls}/gone`);
    await isGone('PersistentVolumeClaim', `${pulls}/gone-cache`);
    restores.finish();
    await eventually(async () => assert.equal((await statusWhen(pulls)).idle, 1));
    assert.deepEqual([(await start(pulls)).found, restores.begun], [[first.name], 1]);
  });

  scenario('deleting everything at once, in the middle of a restore, leaves nothing', async (name) => {
    const { main, pulls, objects } = await addPair(name, {}, { spares: 1 });
    const restores = slowRestores(pulls);
    await seed(main);
    await eventually(() => restores.begun > 0);
    await cluster.kubectl(
      ['delete', '--wait=false', '-f', '-'],
      JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }),
    );
    await statusWhen(pulls, 'Deleting');
    assert.equal((await labelled('PersistentVolumeClaim', pulls))[0].metadata.deletionTimestamp, undefined);
    restores.finish();
    await eventually(() => provisioner.made(`${pulls}.work`).length === 1);
    await nothingIsLeftOf(pulls, main);
  });

  scenario('deleting a pool in the foreground, as Argo CD and Pulumi do, lets its restore finish', async (name) => {
    const { main, pulls } = await addPair(name, {}, { spares: 1 });
    const restores = slowRestores(pulls);
    await seed(main);
    await eventually(() => restores.begun > 0);
    await cluster.kubectl(['delete', '--wait=false', '--cascade=foreground', 'cachepool', pulls]);
    const helper = async () => (await labelled('PersistentVolumeClaim', pulls))[0].metadata;
    // The garbage collector takes this finalizer off once it has seen to the pool. It may leave the helper's owners alone.
    const finalizers = async () => (await cluster.get('CachePool', pulls)).metadata.finalizers;
    await eventually(async () => !(await finalizers()).includes('foregroundDeletion'), { within: 150_000 });
    assert.equal((await helper()).deletionTimestamp, undefined);
    restores.finish();
    await eventually(() => provisioner.made(`${pulls}.work`).length === 1);
    await nothingIsLeftOf(pulls);
  });

  scenario('deleting every snapshot deletes the disks that they were taken of', async (name) => {
    const { main, pulls } = await addPair(name);
    const { volume } = await seed(main);
    const [{ metadata }] = await labelled('VolumeSnapshot', main);
    await cluster.delete('VolumeSnapshot', `warmfleet/${metadata.name}`);
    await isDeleted(volume);
    assert.deepEqual([await labelled('PersistentVolumeClaim', main), (await start(pulls)).found], [[], []]);
  });

  scenario(
    'no pool reaches a snapshot without consent, and no claim by naming it, its class or its pool',
    async (name) => {
      const { main, pulls } = await addPair(name);
      await seed(main);
      await changePool(main, { snapshots: { allowedPools: null } });
      assert.match((await statusWhen(pulls, 'CloneNotAllowed')).conditions[0].message, /snapshots.allowedPools/);
      const pod = jobPod(pulls, { name: 'asks-for-main', claim: { clone: true } });
      pod.spec.volumes[0].ephemeral.volumeClaimTemplate.spec.dataSourceRef.name = main;
      await cluster.create(pod);
      assert.deepEqual(provisioner.files.get((await scheduledJob(cluster, `${pulls}/asks-for-main`)).volume), []);
      const claim = {
        ...claimTemplate(`${main}.work`),
        kind: 'PersistentVolumeClaim',
        metadata: { name, namespace: pulls },
      };
      await eventually(() => assert.rejects(cluster.create(claim, { dryRun: true }), { code: 403 }));
      assert.deepEqual(await cluster.list('VolumeSnapshot', pulls), []);
    },
  );

  scenario(
    'a Tekton workspace is cloned, and its run’s result decides whether it is snapshotted or deleted',
    async (name) => {
      const { main } = await addPair(name, { afterJob: AfterJob.REUSE_IF_PASSED });
      async function pipelineRun(run: string, status: string) {
        const { uid } = (await addRun(main, run)).metadata;
        const ownerReferences = [
          { apiVersion: 'tekton.dev/v1', kind: 'PipelineRun', name: run, uid, controller: true },
        ];
        const { metadata, spec } = claimTemplate(main, { clone: true });
        await cluster.create({
          kind: 'PersistentVolumeClaim',
          metadata: { ...metadata, name: run, namespace: main, ownerReferences },
          spec,
        });
        await cluster.create(
          jobPod(main, {
            name: run,
            spec: { volumes: [{ name: 'cache', persistentVolumeClaim: { claimName: run } }] },
          }),
        );
        const { key, volume } = await scheduledJob(cluster, `${main}/${run}`, `${main}/${run}`);
        provisioner.files.get(volume).push(run);
        await report(cluster, key, { job: '' });
        await finishRun(`${main}/${run}`, status);
        return volume;
      }
      await pipelineRun('passes', 'True');
      await hasSnapshots(main, 1);
      const failed = await pipelineRun('fails', 'False');
      await isDeleted(failed);
      assert.deepEqual([provisioner.files.get(failed), (await start(main)).found], [['passes', 'fails'], ['passes']]);
    },
  );
});

describe('while the controller is down', () => {
  scenario('jobs take the spares, and one more waits and then starts warm', async (name, t) => {
    const { main, pulls } = await addPair(name, {}, { spares: 2 });
    const first = await seed(main, 1, { zone: 'b' });
    await eventually(async () => assert.equal((await statusWhen(pulls)).idle, 2));
    controller.child.kill('SIGSTOP');
    t.after(() => controller.child.kill('SIGCONT'));
    const onSpares = [await start(pulls, { zone: 'b' }), await start(pulls, { zone: 'b' })];
    const third = start(pulls, { zone: 'b' });
    await eventually(async () => (await cluster.list('PersistentVolumeClaim', pulls)).length === 3);
    controller.child.kill('SIGCONT');
    assert.deepEqual(
      [...onSpares, await third].map(({ found }) => found),
      [[first.name], [first.name], [first.name]],
    );
  });
});

describe('under a policy that refuses the controller', () => {
  scenario('a pool says that its volumes are refused, until they are not', async (name) => {
    const chart = new Chart(new App(), name);
    const expression = `object.spec.?storageClassName.orValue("") == "${name}" && request.userInfo.username.endsWith("warmfleet:controller")`;
    addStoragePolicy(
      chart,
      'refuse',
      name,
      {
        resource: 'persistentvolumes',
        operations: ['UPDATE'],
        matchConditions: [{ name: 'ours', expression }],
        validations: [{ expression: 'false', message: 'Not today.' }],
      },
      {},
    );
    await cluster.apply(chart.toJson());
    await readyPool(name);
    // The API server loads policies once a second, so the first disks may get through.
    await eventually(async () => {
      const { volume } = await startJob(cluster, name);
      const as = 'system:serviceaccount:warmfleet:controller';
      await assert.rejects(
        cluster.patch('PersistentVolume', volume, { metadata: { labels: { probe: 'true' } } }, { as }),
      );
    });
    await startJob(cluster, name);
    assert.match((await statusWhen(name, 'VolumesRefused')).conditions[0].message, /Not today/);
    await cluster.delete('ValidatingAdmissionPolicyBinding', name);
    await statusWhen(name);
  });
});
