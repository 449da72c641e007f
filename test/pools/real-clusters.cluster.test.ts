// What real clusters do to a pool: slow drivers, dead disks, autoscalers, reused names, and clocks that disagree.
import assert from 'node:assert/strict';
import { after, before, describe } from 'node:test';
import { startController } from '../support/controller';
import { eventually } from '../support/eventually';
import { addNode, heartbeat, jobPod, scheduledJob, startJob } from '../support/pools';
import { ATTACHING_DRIVER } from '../support/provisioner';
import {
  changePool,
  cluster,
  eventAbout,
  idleDisks,
  isDeleted,
  isGone,
  isStamped,
  provisioner,
  reaches,
} from './harness';
import { readyPool, scenario, statusWhen, useCluster } from './harness';

useCluster({ running: false });

const WARMEST_FIRST = { placement: 'WarmestFirst' };

describe('with one controller', { concurrency: 5 }, () => {
  let controller;
  before(async () => (controller = await startController(cluster)));
  after(() => controller.stop());

  scenario('the next pod waits for a disk whose pod is still stopping, and its event says so', async (pool) => {
    await readyPool(pool, WARMEST_FIRST);
    const first = await startJob(cluster, pool, { gated: true });
    await cluster.delete('Pod', first.key);
    const next = startJob(cluster, pool, { name: 'next', gated: true });
    await eventually(async () => assert.equal((await statusWhen(pool)).returning, 1));
    await first.end();
    assert.equal((await next).volume, first.volume);
    assert.match(await eventAbout('next', 'WarmDisk'), /has an earlier job's files. The pod waited \d+ s/);
    await eventually(async () =>
      assert.equal(await controller.metric('warmfleet_gate_wait_seconds_count', { pool }), 2),
    );
    assert.equal(await controller.metric('warmfleet_cold_starts_total', { pool, reason: 'NoIdleDisk' }), 1);
  });

  scenario('a disk is reserved although no node exists, so an autoscaler can add one in its zone', async (pool) => {
    await readyPool(pool, WARMEST_FIRST);
    const [disk] = await idleDisks(pool, { zone: 'b' });
    const spec = { nodeSelector: { autoscaled: pool }, tolerations: [{ operator: 'Exists' }] };
    await cluster.create(jobPod(pool, { name: 'job', gated: true, spec }));
    await reaches(disk, 'Bound');
    await addNode(cluster, pool, 'b', { labels: spec.nodeSelector, taints: [{ key: pool, effect: 'NoSchedule' }] });
    assert.equal((await scheduledJob(cluster, `${pool}/job`)).volume, disk);
  });

  scenario('a gate holds while Kubernetes is slow to make the claim, as in a burst', async (pool) => {
    await readyPool(pool, WARMEST_FIRST);
    const [disk] = await idleDisks(pool, { zone: 'c' });
    const hard = { persistentvolumeclaims: '0' };
    await cluster.create({ kind: 'ResourceQuota', metadata: { name: 'none', namespace: pool }, spec: { hard } });
    // A quota refuses nothing until it has a status.
    await cluster.patch('ResourceQuota', `${pool}/none`, { status: { hard, used: hard } });
    const { creationTimestamp } = (await cluster.create(jobPod(pool, { name: 'job', gated: true }))).metadata;
    await eventually(() => Date.now() > Date.parse(creationTimestamp) + 22_000);
    assert.equal((await cluster.get('Pod', `${pool}/job`)).spec.schedulingGates.length, 1);
    await cluster.delete('ResourceQuota', `${pool}/none`);
    assert.equal((await scheduledJob(cluster, `${pool}/job`)).volume, disk);
  });

  scenario('a disk that cannot be attached is retired after two pods, once another disk works', async (pool) => {
    await readyPool(pool, {}, { driver: ATTACHING_DRIVER });
    const [disk] = await idleDisks(pool, { zone: 'a' });
    provisioner.dead.add(disk);
    for (const phase of ['Available', 'Released']) {
      const job = await startJob(cluster, pool, { zone: 'a', runs: false });
      const failed = ({ spec, status }) => spec.source.persistentVolumeName === disk && status.attachError;
      await eventually(async () => (await cluster.list('VolumeAttachment')).some(failed));
      await job.end();
      const attached = async () => (await cluster.list('VolumeAttachment')).some(failed);
      await eventually(() => heartbeat(cluster, job.node).then(async () => !(await attached())), { every: 500 });
      await reaches(disk, phase);
    }
    assert.notEqual((await startJob(cluster, pool, { zone: 'a' })).volume, disk);
    await isDeleted(disk);
    assert.match(await eventAbout(pool, 'CannotStart'), new RegExp(disk));
  });

  for (const gone of [['Pod'], ['Pod', 'StorageClass']]) {
    scenario(`a disk that is still being made goes with its pool, after its ${gone.join(' and ')}`, async (pool) => {
      await readyPool(pool, { whenDeleted: 'Delete' });
      let finish;
      provisioner.making.set(pool, () => new Promise((resolve) => (finish = resolve)));
      await cluster.create(jobPod(pool, { name: 'job' }));
      await eventually(() => Boolean(finish));
      for (const kind of gone) await cluster.delete(kind, kind === 'Pod' ? `${pool}/job` : pool);
      await isGone('PersistentVolumeClaim', `${pool}/job-cache`);
      await cluster.delete('CachePool', pool);
      await statusWhen(pool, 'Deleting');
      finish();
      await isGone('CachePool', pool);
      await isDeleted(provisioner.made(pool)[0]);
    });
  }
});

describe('across restarts', () => {
  scenario('a Released disk is not held by a later pod of the same name', async (pool, t) => {
    const first = await startController(cluster);
    await readyPool(pool);
    const old = await startJob(cluster, pool, { name: 'runner' });
    await first.stop();
    await old.end();
    await reaches(old.volume, 'Released');
    await startJob(cluster, pool, { name: 'runner' });
    t.after((await startController(cluster)).stop);
    await reaches(old.volume, 'Available');
  });

  for (const skew of [-60_000, 60_000]) {
    scenario(
      `a controller whose clock is off by ${skew} ms lets no disk outlive its epoch, and keeps the next`,
      async (pool, t) => {
        const preload = `data:text/javascript,const now=Date.now;Date.now=()=>now()+${skew}`;
        t.after((await startController(cluster, { nodeFlags: [`--import=${preload}`] })).stop);
        await readyPool(pool, { ...WARMEST_FIRST, epoch: 'poisoned' });
        const job = await startJob(cluster, pool);
        await isStamped(job.volume);
        await changePool(pool, { epoch: 'clean' });
        const { epochChanged } = await statusWhen(pool);
        assert.ok(Date.parse(epochChanged) < Date.now() + 30_000);
        await job.end();
        await isDeleted(job.volume);
        await eventually(() => Date.now() > Date.parse(epochChanged) + 1000);
        const [fresh] = await idleDisks(pool, {});
        assert.equal((await startJob(cluster, pool, { gated: true })).volume, fresh);
      },
    );
  }
});
