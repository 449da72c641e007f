import assert from 'node:assert/strict';
import { describe } from 'node:test';
import { DISCARD_ANNOTATION, DISKS_FINALIZER, POOL_LABEL } from '../../lib/api/labels';
import { eventually } from '../support/eventually';
import { addPool, poolObjects, startJob } from '../support/pools';
import {
  annotate,
  changePool,
  cluster,
  controller,
  eventAbout,
  idleDisks,
  isDeleted,
  isGone,
  isStamped,
  phaseOf,
  provisioner,
  reaches,
  readyPool,
  scenario,
  sentinel,
  statusWhen,
  useCluster,
  volumeOf,
} from './harness';
import { addRunner } from './owners';

useCluster();

describe('a disk is deleted by its driver', { concurrency: 5 }, () => {
  scenario(
    'when more than maxIdle are idle, least recently used first, and once (external-attacher#124)',
    async (pool) => {
      await readyPool(pool);
      const [first, second, third] = await idleDisks(pool, {}, {}, {});
      await changePool(pool, { maxIdle: 1 });
      await Promise.all([first, second].map(isDeleted));
      await eventually(async () => assert.equal((await statusWhen(pool)).idle, 1));
      assert.equal(await phaseOf(third), 'Available');
      assert.equal(await controller.metric('warmfleet_retirements_total', { pool, reason: 'TooManyIdle' }), 2);
    },
  );

  scenario('after idleTimeout (ARC#2092)', async (pool) => {
    await readyPool(pool, { idleTimeout: '3s' });
    const job = await startJob(cluster, pool);
    await job.end();
    await isDeleted(job.volume);
    assert.match(await eventAbout(pool, 'Unneeded'), new RegExp(job.volume));
  });

  scenario('at maxAge, though it was never idle, once its job ends (Expensify/App#98593)', async (pool) => {
    await readyPool(pool, { maxAge: '1s' });
    const job = await startJob(cluster, pool, { zone: 'a' });
    const later = await startJob(cluster, pool, { zone: 'b' });
    await later.end();
    await isDeleted(later.volume);
    assert.equal((await volumeOf(job.volume)).spec.persistentVolumeReclaimPolicy, 'Retain');
    await job.end();
    await isDeleted(job.volume);
  });

  scenario('when it is smaller than the pool’s size', async (pool) => {
    await readyPool(pool, { size: '1Gi' });
    const [small, large] = await idleDisks(pool, {}, { claim: { size: '2Gi' } });
    await changePool(pool, { size: '2Gi' });
    await isDeleted(small);
    assert.equal(await phaseOf(large), 'Available');
  });

  scenario(
    'when someone discards it, and the event comes only when it is true (setup-docker-builder#132)',
    async (pool) => {
      await readyPool(pool);
      const job = await startJob(cluster, pool, { zone: 'a' });
      await annotate(job.volume, { [DISCARD_ANNOTATION]: 'true' });
      const [idle] = await sentinel(pool);
      await annotate(idle, { [DISCARD_ANNOTATION]: 'true' });
      await isDeleted(idle);
      const told = () =>
        controller.logs.filter(({ msg }) => msg.includes(`retired ${job.volume}`)).map(({ reason }) => reason);
      assert.deepEqual(told(), []);
      await job.end();
      await isDeleted(job.volume);
      await eventually(() => assert.deepEqual(told(), ['Discarded']));
    },
  );

  scenario('when the epoch changes, while disks made afterwards stay', async (pool) => {
    await readyPool(pool, { epoch: '1' });
    const job = await startJob(cluster, pool, { zone: 'a' });
    const [idle] = await idleDisks(pool, { zone: 'b' });
    await changePool(pool, { epoch: '2' });
    await isDeleted(idle);
    assert.equal(await phaseOf(job.volume), 'Bound');
    await job.end();
    await isDeleted(job.volume);
    const { epochChanged } = await statusWhen(pool);
    await eventually(() => Date.now() > Date.parse(epochChanged) + 1000);
    const [fresh] = await idleDisks(pool, { zone: 'a' });
    await sentinel(pool);
    assert.equal(await phaseOf(fresh), 'Available');
  });
});

describe('deleting a pool', { concurrency: 5 }, () => {
  scenario('with whenDeleted: Delete deletes its disks, and waits for a job that still runs', async (pool) => {
    await readyPool(pool, { whenDeleted: 'Delete' });
    const job = await startJob(cluster, pool, { zone: 'a' });
    const [idle] = await idleDisks(pool, { zone: 'b' });
    await cluster.delete('CachePool', pool);
    await isDeleted(idle);
    await statusWhen(pool, 'Deleting');
    assert.equal((await cluster.get('Lease', `warmfleet/pool-${pool}`)).metadata.ownerReferences[0].name, pool);
    assert.equal((await volumeOf(job.volume)).spec.persistentVolumeReclaimPolicy, 'Retain');
    await job.end();
    await isGone('CachePool', pool);
    await isDeleted(job.volume);
  });

  scenario('together with its class, binding and namespace still deletes its disks', async (pool) => {
    await readyPool(pool, { whenDeleted: 'Delete' });
    const job = await startJob(cluster, pool, { zone: 'a', spec: { terminationGracePeriodSeconds: 0 } });
    const [idle] = await idleDisks(pool, { zone: 'b' });
    await cluster.delete('StorageClass', pool);
    await Promise.all([cluster.delete('Namespace', pool), cluster.delete('CachePool', pool)]);
    await isGone('CachePool', pool);
    await Promise.all([job.volume, idle].map(isDeleted));
  });

  scenario('does not hang on a claim that we may no longer delete, whose disk goes with it', async (pool) => {
    await readyPool(pool, { whenDeleted: 'Delete' });
    const runner = await addRunner(pool, 'builder-a');
    const { volume } = await runner.scheduled();
    await isStamped(volume);
    await cluster.delete('RoleBinding', `${pool}/${pool}`);
    await runner.end();
    await statusWhen(pool, 'RightsMissing');
    await cluster.delete('CachePool', pool);
    await isGone('CachePool', pool);
    assert.ok(provisioner.disks.has(volume));
    await cluster.delete('PersistentVolumeClaim', runner.claim);
    await isDeleted(volume);
  });

  scenario('with whenDeleted: Retain keeps its disks', async (pool) => {
    await readyPool(pool, { whenDeleted: 'Delete' });
    const [volume] = await idleDisks(pool, {});
    assert.deepEqual((await cluster.get('CachePool', pool)).metadata.finalizers, [DISKS_FINALIZER]);
    await changePool(pool, { whenDeleted: null });
    await cluster.delete('CachePool', pool);
    await isGone('CachePool', pool);
    assert.equal(await phaseOf(volume), 'Available');
  });
});

describe('a pool is not Ready', { concurrency: 5 }, () => {
  scenario('while its class is missing, which deletes nothing, and goes on when it is made again', async (pool) => {
    await readyPool(pool, { whenDeleted: 'Delete', idleTimeout: '96h', maxIdle: 5 });
    const job = await startJob(cluster, pool, { zone: 'a' });
    const [idle] = await idleDisks(pool, { zone: 'b' });
    await cluster.delete('StorageClass', pool);
    await statusWhen(pool, 'ClassMissing');
    assert.equal(await controller.metric('warmfleet_pool_ready', { pool }), 0);
    await job.end();
    await reaches(job.volume, 'Released');
    await cluster.apply([poolObjects(pool).storageClass]);
    await reaches(job.volume, 'Available');
    await eventually(async () => assert.equal((await statusWhen(pool)).idle, 2));
    assert.equal(await phaseOf(idle), 'Available');
  });

  scenario('until it is handed its class, and then counts the disks that come with it as needed', async (pool) => {
    const handTo = (name: string | null) =>
      cluster.patch('StorageClass', pool, { metadata: { labels: { [POOL_LABEL]: name } } });
    await readyPool(pool);
    await idleDisks(pool, {}, {});
    await handTo(null);
    await changePool(pool, { idleTimeout: '96h' });
    await statusWhen(pool, 'ClassNotLabelled');
    await handTo(pool);
    assert.equal((await statusWhen(pool)).demand[0].disks, 2);
  });

  for (const [reason, change] of Object.entries({
    ClassNotRetain: () => ({ reclaimPolicy: 'Delete' }),
    ClassNotLabelled: (name: string) => ({ metadata: { name, labels: { [POOL_LABEL]: 'another' } } }),
  })) {
    scenario(`and says ${reason}`, async (pool) => {
      const objects = poolObjects(pool);
      await cluster.apply([{ ...objects.storageClass, ...change(pool) }, objects.pool]);
      assert.equal((await statusWhen(pool, reason)).conditions[0].status, 'False');
      assert.match(await eventAbout(pool, reason), new RegExp(`StorageClass ${pool} `));
    });
  }

  scenario('when it names another pool’s class, and neither holds that pool up nor deletes its disks', async (pool) => {
    await readyPool(pool);
    await addPool(cluster, `${pool}-rival`, {
      storageClassName: pool,
      namespaces: [pool],
      maxIdle: 0,
      whenDeleted: 'Delete',
    });
    assert.match((await statusWhen(`${pool}-rival`, 'ClassShared')).conditions[0].message, /also named by pool/);
    const [volume] = await idleDisks(pool, {});
    await cluster.delete('CachePool', `${pool}-rival`);
    await isGone('CachePool', `${pool}-rival`);
    assert.equal(await phaseOf(volume), 'Available');
    await statusWhen(pool);
  });

  scenario('until its rights in every namespace are granted, but recycles meanwhile', async (pool) => {
    const { binding, ...rest } = poolObjects(pool);
    await cluster.apply(Object.values(rest));
    const { conditions } = await statusWhen(pool, 'RightsMissing');
    assert.match(conditions[0].message, new RegExp(`patch pods in namespace ${pool}`));
    await idleDisks(pool, {});
    await cluster.apply([binding]);
    await statusWhen(pool);
  });
});

scenario('the API server refuses a pool that cannot work', async (pool) => {
  const refused = (spec, message, name = pool) =>
    assert.rejects(cluster.create(poolObjects(name, spec).pool, { dryRun: true }), message);
  await refused({ size: 'big' }, /must be a quantity above 0/);
  await refused({ idleTimeout: '4d' }, /idleTimeout/);
  await refused({ maxAge: '0s' }, /longer than 0s/);
  await refused({ detachWait: '301s' }, /at most 5m/);
  await refused({ namespaces: [] }, /at least 1/);
  await refused({ namespaces: ['ci'] }, /at most 63 characters/, 'a'.repeat(64));
  await readyPool(pool);
  await assert.rejects(changePool(pool, { storageClassName: 'other' }), /cannot be changed/);
});
