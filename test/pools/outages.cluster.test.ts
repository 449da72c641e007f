import assert from 'node:assert/strict';
import { after, before, describe } from 'node:test';
import { DISCARD_ANNOTATION, LAST_USED_ANNOTATION, POOL_LABEL } from '../../lib/api/labels';
import { type Controller, startController } from '../support/controller';
import { eventually } from '../support/eventually';
import { startFaultProxy } from '../support/fault-proxy';
import { addNode, addPool, claimTemplate, scheduledJob, startJob } from '../support/pools';
import { ATTACHING_DRIVER, HOSTNAME } from '../support/provisioner';
import { installCrds } from '../support/upstream-crds';
import {
  annotate,
  changePool,
  cluster,
  idleDisks,
  isAttached,
  isDeleted,
  isGone,
  phaseOf,
  podNaming,
  provisioner,
  purgeClaim,
  reaches,
  readyPool,
  scenario,
  sentinel,
  statusWhen,
  useCluster,
  volumeOf,
} from './harness';
import { addRun, addRunner, addWorkspace, finishRun } from './owners';

useCluster({ running: false, prepare: () => installCrds(cluster, ['PipelineRun']) });

/** A controller behind a proxy, for the tests of one suite. */
function useProxy(frozen?: RegExp) {
  const used: { proxy?: Awaited<ReturnType<typeof startFaultProxy>>; controller?: Controller } = {};
  before(async () => {
    used.proxy = await startFaultProxy(cluster);
    used.controller = await startController(cluster, { server: used.proxy.server, flags: ['--watch-timeout=1h'] });
    if (frozen) used.proxy.freeze(frozen);
  });
  after(async () => {
    await used.controller?.stop();
    used.proxy?.stop();
  });
  return used;
}

async function start(t, flags = []) {
  const controller = await startController(cluster, { flags });
  t.after(controller.stop);
  return controller;
}

describe('across restarts', () => {
  scenario('a Tekton whose runs cannot be listed holds up no pool, and costs no run its workspace', async (pool, t) => {
    await addPool(cluster, pool);
    await addWorkspace(await addRun(pool, 'build'), 'workspace');
    const proxy = await startFaultProxy(cluster);
    // As when its conversion webhook is down.
    proxy.fault = ({ url }) => (url.includes('/pipelineruns?') ? { code: 500 } : undefined);
    const controller = await startController(cluster, { server: proxy.server });
    t.after(() => controller.stop().finally(() => proxy.stop()));
    await sentinel(pool);
    assert.equal(await controller.metric('warmfleet_watch_up', { resource: 'pipelineruns' }), 0);
    assert.ok(!(await cluster.get('PersistentVolumeClaim', `${pool}/workspace`)).metadata.deletionTimestamp);
  });

  scenario(
    'all that ended while the controller was down is recovered (plumber-cd#15), but no old epoch',
    async (pool, t) => {
      const first = await start(t);
      const renewed = `${pool}-renewed`;
      await Promise.all([readyPool(pool), readyPool(renewed, { epoch: '1' })]);
      await first.stop();

      const runner = await addRunner(pool, 'builder-a');
      const [job, old, { volume }] = await Promise.all([
        startJob(cluster, pool),
        startJob(cluster, renewed),
        runner.scheduled(),
      ]);
      await Promise.all([job.end(), runner.end(), changePool(renewed, { epoch: '2' })]);
      await reaches(job.volume, 'Released');

      await start(t);
      await Promise.all([reaches(job.volume, 'Available'), reaches(volume, 'Available')]);
      assert.equal((await statusWhen(renewed)).epoch, '2');
      await old.end();
      await isDeleted(old.volume);
    },
  );

  scenario('a failed run keeps its workspace’s disk only if no pod of it could have gone unseen', async (pool, t) => {
    async function runATask(run: string) {
      await addWorkspace(await addRun(pool, run), run);
      await cluster.create(podNaming(pool, run, run));
      return scheduledJob(cluster, `${pool}/${run}`, `${pool}/${run}`);
    }
    const first = await start(t);
    await readyPool(pool, {}, { driver: ATTACHING_DRIVER });
    const [lost, passed] = await Promise.all([runATask('lost'), runATask('passed')]);
    await first.stop();
    await Promise.all([lost.end(), passed.end()]);

    await start(t);
    await sentinel(pool);
    const failed = await runATask('failed');
    await failed.end();
    for (const [run, status] of Object.entries({ lost: 'False', passed: 'True', failed: 'False' }))
      await finishRun(`${pool}/${run}`, status);
    await Promise.all([
      isDeleted(lost.volume),
      reaches(passed.volume, 'Available'),
      reaches(failed.volume, 'Available'),
    ]);
  });

  scenario('a pool remembers a burst, and shrinks to later demand although every disk looks used', async (pool, t) => {
    const first = await start(t);
    await readyPool(pool, { idleTimeout: '1h' });
    const burst = await idleDisks(pool, ...Array.from({ length: 5 }, () => ({ zone: 'a' })));
    await eventually(async () => assert.equal((await statusWhen(pool)).demand[0].disks, 5));
    await first.stop();
    await start(t);
    const { demand } = await statusWhen(pool);
    assert.equal(demand[0].disks, 5);

    // Every disk is kept looking freshly used, so only the record of demand can tell that they are too many.
    const later = new Date(Date.now() + 3_600_000).toISOString();
    for (const disk of burst) {
      await cluster.patch('PersistentVolume', disk, { status: { lastPhaseTransitionTime: later } });
      await annotate(disk, { [LAST_USED_ANNOTATION]: later });
    }
    await cluster.patch('CachePool', pool, { status: { demand: [{ disks: 2, until: later }] } });
    await changePool(pool, { idleTimeout: '1s' });
    const left = () => burst.filter((disk) => provisioner.disks.has(disk));
    await eventually(async () => assert.deepEqual([left().length, (await statusWhen(pool)).idle], [2, 2]));
  });

  scenario('a leader that wakes from a pause does not free a disk that the next job has', async (pool, t) => {
    const flags = ['--lease-duration=3s'];
    const sleeper = await start(t, flags);
    await readyPool(pool);
    const job = await startJob(cluster, pool, { zone: 'a' });
    sleeper.child.kill('SIGSTOP');
    t.after(() => sleeper.child.kill('SIGCONT'));
    await job.end();
    const successor = await start(t, flags);
    await reaches(job.volume, 'Available');
    const next = await startJob(cluster, pool, { zone: 'a' });
    const { claimRef } = (await volumeOf(next.volume)).spec;
    await successor.stop();
    sleeper.child.kill('SIGCONT');
    await sentinel(pool);
    assert.deepEqual((await volumeOf(job.volume)).spec.claimRef, claimRef);
  });
});

describe('while the watches of pods, attachments, nodes, StatefulSets and runs are frozen', { concurrency: 5 }, () => {
  useProxy(/\/(pods|volumeattachments|nodes|statefulsets|pipelineruns)\?watch/);

  scenario('a disk is neither offered nor deleted under a pod that we never saw', async (pool) => {
    await readyPool(pool);
    await cluster.create({
      ...claimTemplate(pool),
      kind: 'PersistentVolumeClaim',
      metadata: { name: 'a', namespace: pool },
    });
    await cluster.create(podNaming(pool, 'task', 'a'));
    const job = await scheduledJob(cluster, `${pool}/task`, `${pool}/a`);
    await purgeClaim(job.claim);
    await reaches(job.volume, 'Released');
    await sentinel(pool);
    await annotate(job.volume, { [DISCARD_ANNOTATION]: 'true' });
    await sentinel(pool);
    assert.equal(await phaseOf(job.volume), 'Released');
    await job.end();
    await isDeleted(job.volume);
  });

  scenario('a disk is not offered under an attachment that we never saw', async (pool) => {
    await readyPool(pool, {}, { driver: ATTACHING_DRIVER });
    const job = await startJob(cluster, pool, { zone: 'a' });
    await isAttached(job.volume);
    provisioner.stuck.add(job.volume);
    await job.force();
    await reaches(job.volume, 'Released');
    await sentinel(pool);
    assert.equal(await phaseOf(job.volume), 'Released');
    provisioner.stuck.delete(job.volume);
    await reaches(job.volume, 'Available');
  });

  scenario('a disk on a node that we never saw is kept', async (pool) => {
    await readyPool(pool, {}, { parameters: { topology: HOSTNAME } });
    await addNode(cluster, pool, pool, { taints: [{ key: pool, effect: 'NoSchedule' }] });
    const [disk] = await idleDisks(pool, { zone: pool, spec: { tolerations: [{ operator: 'Exists' }] } });
    await sentinel(pool);
    assert.equal(await phaseOf(disk), 'Available');
  });

  scenario('the claims of a runner and a run that we never saw are kept, and freed when those end', async (pool) => {
    await readyPool(pool);
    await addWorkspace(await addRun(pool, 'build'), 'workspace');
    const runner = await addRunner(pool, 'builder-a');
    await runner.scheduled();
    await sentinel(pool);
    const claims = [runner.claim, `${pool}/workspace`];
    for (const key of claims) assert.ok(!(await cluster.get('PersistentVolumeClaim', key)).metadata.deletionTimestamp);
    await Promise.all([runner.end(), cluster.delete('PipelineRun', `${pool}/build`)]);
    for (const key of claims) await isGone('PersistentVolumeClaim', key);
  });
});

describe('the controller’s requests', () => {
  const used = useProxy();

  for (const [kind, options] of [
    ['need not', {}],
    ['must', { driver: ATTACHING_DRIVER }],
  ] as const) {
    scenario(`are one write and no read for the reuse of a disk that ${kind} be attached`, async (pool) => {
      await readyPool(pool, {}, options);
      await idleDisks(pool, { zone: 'a' });
      // The watches are separate streams, and a read is due whenever one of them happens to be behind.
      let withoutRead = 0;
      for (let round = 0; round < 10; round++) {
        used.proxy.requests.length = 0;
        const job = await startJob(cluster, pool, { zone: 'a' });
        if ('driver' in options) await isAttached(job.volume);
        await job.end();
        await reaches(job.volume, 'Available');
        const made = used.proxy.requests.map(({ method, url }) => `${method} ${url.split('?')[0]}`);
        const lines = made.filter((line) => !/leases|\/status$|events$|reviews$/.test(line));
        assert.deepEqual(
          new Set(lines.filter((line) => !line.startsWith('GET'))),
          new Set([`PATCH /api/v1/persistentvolumes/${job.volume}`]),
        );
        withoutRead += Number(lines.length === 1);
      }
      assert.ok(withoutRead >= 5, `${withoutRead} of 10 reuses took one request`);
    });
  }

  scenario('to volumes may lose every other reply, and no disk is lost or made for it', async (pool, t) => {
    const tried = new Map();
    used.proxy.fault = ({ method, url }) => {
      if (method === 'GET' || !url.includes('persistentvolumes')) return undefined;
      tried.set(url, !tried.get(url));
      return tried.get(url) ? 'lose-reply' : undefined;
    };
    t.after(() => (used.proxy.fault = () => undefined));
    await readyPool(pool, { placement: 'WarmestFirst' });
    const disks = await idleDisks(pool, {}, {});
    for (let round = 0; round < 3; round++) await idleDisks(pool, { gated: true });
    for (const disk of disks) await reaches(disk, 'Available');
    assert.deepEqual(new Set(provisioner.made(pool)), new Set(disks));
  });

  scenario('find the disk that a frozen watch hides, before a deleted pool is let go', async (pool) => {
    await readyPool(pool, { whenDeleted: 'Delete' });
    used.proxy.freeze(/persistentvolumes\?watch/);
    const job = await startJob(cluster, pool);
    await cluster.delete('CachePool', pool);
    const lists = () => used.proxy.requests.filter(({ url }) => url.startsWith('/api/v1/persistentvolumes?timeout'));
    const before = lists().length;
    await eventually(() => lists().length > before + 1);
    assert.ok(await cluster.get('CachePool', pool));
    assert.ok(!(await volumeOf(job.volume)).metadata.labels?.[POOL_LABEL]);
  });
});
