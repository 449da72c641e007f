import assert from 'node:assert/strict';
import { describe } from 'node:test';
import {
  DISCARD_ANNOTATION,
  EPOCH_ANNOTATION,
  LAST_USED_ANNOTATION,
  POOL_LABEL,
  RESERVED_FOR_ANNOTATION,
  RETIRED_ANNOTATION,
} from '../../lib/api/labels';
import { eventually } from '../support/eventually';
import { claimTemplate, jobPod, poolObjects, scheduledJob, startJob } from '../support/pools';
import { ATTACHING_DRIVER, DRIVER } from '../support/provisioner';
import {
  annotate,
  cluster,
  controller,
  eventAbout,
  idleDisks,
  isAttached,
  isDeleted,
  isStamped,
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

useCluster();

/** A volume that was made by hand. With a `claimRef` it is Released at once. */
const handMade = (pool: string, spec) =>
  cluster.create({
    kind: 'PersistentVolume',
    metadata: { name: `${pool}-by-hand` },
    spec: {
      storageClassName: pool,
      accessModes: ['ReadWriteMany'],
      capacity: { storage: '1Gi' },
      csi: { driver: DRIVER, volumeHandle: pool },
      ...spec,
    },
  });

async function assertUntouched(volume: string, pool: string) {
  await sentinel(pool);
  const { metadata } = await cluster.request('GET', `/api/v1/persistentvolumes/${volume}`);
  assert.deepEqual(
    metadata.managedFields.filter(({ manager }) => manager === 'warmfleet'),
    [],
  );
}

describe('a volume whose job has ended', { concurrency: 4 }, () => {
  scenario('is the next job’s disk (ARC#3979)', async (pool) => {
    await readyPool(pool);
    const [volume] = await idleDisks(pool, { zone: 'a' });
    assert.equal((await startJob(cluster, pool, { zone: 'a' })).volume, volume);
    assert.deepEqual(provisioner.made(pool), [volume]);
    await eventually(async () => {
      const { inUse, idle, warmStarts, coldStarts, warm } = await statusWhen(pool);
      assert.deepEqual([inUse, idle, warmStarts, coldStarts, warm], [1, 0, 1, 1, '50%']);
    });
    assert.match(
      await cluster.kubectl(['get', 'cachepools', pool]),
      /READY +IN USE +IDLE +WARM.*\n\S+ +True +1 +0 +50% /,
    );
    assert.equal(await controller.metric('warmfleet_starts_total', { pool, start: 'warm' }), 1);
    assert.equal(await controller.metric('warmfleet_disk_bytes', { pool, state: 'in_use' }), 2 ** 30);
    assert.equal(await controller.metric('warmfleet_recycle_seconds_count', { pool }), 1);
  });

  scenario('is offered in one write, which drops ARC’s label', async (pool) => {
    await readyPool(pool);
    await idleDisks(pool, { zone: 'a' });
    const job = await startJob(cluster, pool, { zone: 'a' });
    await cluster.patch('PersistentVolumeClaim', job.claim, { metadata: { finalizers: ['warmfleet.test/hold'] } });
    await job.end();
    await eventually(async () => assert.equal((await statusWhen(pool)).returning, 1));
    await cluster.patch('PersistentVolume', job.volume, { metadata: { labels: { 'pending-cleanup': 'runner' } } });
    const writes = () =>
      cluster.audit().filter(({ verb, objectRef }) => verb === 'patch' && objectRef.name === job.volume);
    const before = writes().length;
    await cluster.patch('PersistentVolumeClaim', job.claim, { metadata: { finalizers: null } });
    await reaches(job.volume, 'Available');
    assert.deepEqual((await volumeOf(job.volume)).metadata.labels, { [POOL_LABEL]: pool });
    await eventually(() => assert.equal(writes().length - before, 1));
  });

  scenario('is offered even if it has no labels or annotations (plumber-cd#10)', async (pool) => {
    await readyPool(pool);
    const { metadata } = await handMade(pool, { claimRef: { namespace: pool, name: 'gone', uid: 'gone' } });
    await eventually(async () => assert.equal((await volumeOf(metadata.name)).spec.claimRef, undefined));
    await reaches(metadata.name, 'Available');
  });

  scenario('is offered, and not deleted, when its annotations are mangled', async (pool) => {
    await readyPool(pool, { epoch: '1', idleTimeout: '96h' });
    const job = await startJob(cluster, pool);
    await isStamped(job.volume);
    const junk = {
      [LAST_USED_ANNOTATION]: '0',
      [EPOCH_ANNOTATION]: '{',
      [DISCARD_ANNOTATION]: 'maybe',
      [RETIRED_ANNOTATION]: '?',
      [RESERVED_FOR_ANNOTATION]: '',
    };
    await annotate(job.volume, junk);
    await job.end();
    await reaches(job.volume, 'Available');
    await annotate(job.volume, junk);
    await sentinel(pool);
    assert.equal(await phaseOf(job.volume), 'Available');
  });

  scenario(
    'is not offered after a forced deletion while it is still attached (k/k#57497), and holds up no other (vsphere-csi-driver#359)',
    async (pool) => {
      await readyPool(pool, {}, { driver: ATTACHING_DRIVER });
      const job = await startJob(cluster, pool, { zone: 'a' });
      await isAttached(job.volume);
      provisioner.stuck.add(job.volume);
      await job.force();
      await reaches(job.volume, 'Released');
      await sentinel(pool);
      assert.equal(await phaseOf(job.volume), 'Released');

      const lastPhaseTransitionTime = new Date(Date.now() - 7 * 60_000).toISOString();
      await cluster.patch('PersistentVolume', job.volume, { status: { lastPhaseTransitionTime } });
      assert.match(await eventAbout(job.volume, 'Stuck'), /still attached to node node-a/);
      assert.equal(await controller.metric('warmfleet_disks_stuck', { pool }), 1);

      provisioner.stuck.delete(job.volume);
      await reaches(job.volume, 'Available');
    },
  );

  scenario('is not offered while a live pod names its old claim', async (pool) => {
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
    assert.equal(await phaseOf(job.volume), 'Released');

    await cluster.patch('Pod', job.key, { status: { phase: 'Failed' } });
    await reaches(job.volume, 'Available');
  });

  scenario('is offered although a retried pod has the same name', async (pool) => {
    await readyPool(pool);
    const job = await startJob(cluster, pool, { name: 'runner', zone: 'a' });
    await job.end();
    await cluster.create(jobPod(pool, { name: 'runner', zone: 'nowhere' }));
    await reaches(job.volume, 'Available');
  });

  scenario('returns to the pool when its claim was bound elsewhere meanwhile', async (pool) => {
    await readyPool(pool);
    const job = await startJob(cluster, pool);
    const { name, namespace, uid, resourceVersion } = (await cluster.get('PersistentVolumeClaim', job.claim)).metadata;
    const stray = (await handMade(pool, { claimRef: { name, namespace, uid, resourceVersion } })).metadata.name;
    await eventually(async () => assert.equal((await volumeOf(stray)).spec.claimRef, undefined));
    assert.equal(await phaseOf(job.volume), 'Bound');
  });
});

describe('a volume is left untouched', { concurrency: 4 }, () => {
  for (const [which, pooled] of [
    ['of another class', false],
    ['of a class without the pool label', true],
  ] as const) {
    scenario(`when it is ${which}, and is never logged`, async (pool) => {
      await readyPool(pool);
      const other = poolObjects(`${pool}-other`, { namespaces: [pool] });
      delete other.storageClass.metadata.labels;
      await cluster.apply([other.storageClass, ...(pooled ? [other.pool] : [])]);
      const job = await startJob(cluster, `${pool}-other`, { namespace: pool });
      await job.end();
      await reaches(job.volume, 'Released');
      await assertUntouched(job.volume, pool);
      assert.ok(!JSON.stringify(controller.logs).includes(job.volume));
    });
  }

  scenario('when its policy is Delete, so that its driver deletes it (ARC#2266)', async (pool) => {
    await readyPool(pool);
    const claimRef = { namespace: pool, name: 'gone', uid: 'gone' };
    const { name } = (await handMade(pool, { claimRef, persistentVolumeReclaimPolicy: 'Delete' })).metadata;
    assert.match(await eventAbout(name, 'LeftAlone'), /reclaim policy is not Retain/);
    await assertUntouched(name, pool);

    const job = await startJob(cluster, pool, { zone: 'a' });
    await cluster.patch('PersistentVolume', job.volume, { spec: { persistentVolumeReclaimPolicy: 'Delete' } });
    await job.end();
    await isDeleted(job.volume);
  });

  scenario('when it was last claimed from another namespace', async (pool) => {
    await readyPool(pool, { maxAge: '720h' });
    const job = await startJob(cluster, pool, { namespace: 'default' });
    await job.end();
    await reaches(job.volume, 'Released');
    assert.match(await eventAbout(job.volume, 'LeftAlone'), /claimed from namespace default/);
    await assertUntouched(job.volume, pool);
  });

  for (const [how, spec] of [
    ['idle', {}],
    ['set aside by a person', { claimRef: { name: 'later' } }],
  ] as const) {
    scenario(`when it is ${how} and has no stamp`, async (pool) => {
      await readyPool(pool, { size: '1Gi' });
      const claimRef = 'claimRef' in spec ? { ...spec.claimRef, namespace: pool } : undefined;
      const { name } = (await handMade(pool, { claimRef, capacity: { storage: '1Mi' } })).metadata;
      assert.match(await eventAbout(name, 'LeftAlone'), /nothing shows that a job/);
      await assertUntouched(name, pool);
    });
  }

  scenario('when it is being deleted (external-provisioner#546)', async (pool) => {
    await readyPool(pool);
    const { name } = (await handMade(pool, {})).metadata;
    await cluster.patch('PersistentVolume', name, { metadata: { finalizers: ['warmfleet.test/hold'] } });
    await cluster.delete('PersistentVolume', name);
    await cluster.patch('PersistentVolume', name, {
      spec: { claimRef: { namespace: pool, name: 'gone', uid: 'gone' } },
    });
    await reaches(name, 'Released');
    await assertUntouched(name, pool);
  });
});
