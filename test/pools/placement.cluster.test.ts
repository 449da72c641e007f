import assert from 'node:assert/strict';
import { describe } from 'node:test';
import { CACHE_GATE } from '../../lib/api/labels';
import { eventually } from '../support/eventually';
import {
  addNode,
  addPool,
  claimTemplate,
  jobPod,
  poolObjects,
  scheduledJob,
  startJob,
  stopContainers,
} from '../support/pools';
import { ATTACHING_DRIVER, DRIVER, ZONE } from '../support/provisioner';
import {
  changePool,
  cluster,
  controller,
  eventAbout,
  idleDisks,
  isAttached,
  isGone,
  provisioner,
  reaches,
  readyPool,
  scenario,
  sentinel,
  statusWhen,
  useCluster,
} from './harness';

useCluster();

const WARMEST_FIRST = { placement: 'WarmestFirst' };
const gated = true;
const lifted = (pool: string, outcome: string) => controller.metric('warmfleet_gates_lifted_total', { pool, outcome });
const times = (count: number, value) => Array.from({ length: count }, () => value);

describe('with WarmestFirst', { concurrency: 4 }, () => {
  scenario(
    'every pod gets a warm disk although all are in one of three zones (ARC#3221), seeded beforehand (ARC#2484)',
    async (pool) => {
      await readyPool(pool, WARMEST_FIRST);
      const seeded = await idleDisks(pool, ...times(6, { gated, zone: 'a' }));
      const jobs = await Promise.all(seeded.map(() => startJob(cluster, pool, { gated })));
      assert.deepEqual(new Set(jobs.map(({ volume }) => volume)), new Set(seeded));
      await eventually(async () =>
        assert.deepEqual([await lifted(pool, 'no_disk'), await lifted(pool, 'reserved')], [6, 6]),
      );
    },
  );

  scenario('a pod gets the most recently used disk', async (pool) => {
    await readyPool(pool, WARMEST_FIRST);
    const disks = await idleDisks(pool, {}, {}, {});
    for (const disk of disks.toReversed()) assert.equal((await startJob(cluster, pool, { gated })).volume, disk);
  });

  scenario('a pod gets only a disk that it can reach and use (karpenter-provider-aws#2971)', async (pool) => {
    await readyPool(pool, WARMEST_FIRST);
    await addNode(cluster, pool, pool, { taints: [{ key: pool, effect: 'NoSchedule' }] });
    const claim = { size: '2Gi' };
    const [right] = await idleDisks(
      pool,
      { zone: 'b', claim },
      { zone: 'a', claim },
      { zone: 'b' },
      { zone: 'b', claim: { ...claim, accessMode: 'ReadWriteOncePod' } },
      { zone: pool, claim, spec: { tolerations: [{ operator: 'Exists' }] } },
    );
    const nodeSelectorTerms = [{ matchExpressions: [{ key: ZONE, operator: 'NotIn', values: ['a'] }] }];
    const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
    assert.equal((await startJob(cluster, pool, { gated, claim, spec: { affinity } })).volume, right);
  });

  scenario('two caches in one pod share a zone (karpenter-provider-aws#8914)', async (pool) => {
    await readyPool(pool, WARMEST_FIRST);
    const [older, , newest] = await idleDisks(pool, { zone: 'a' }, { zone: 'b' }, { zone: 'a' });
    const volumes = ['cache', 'more'].map((name) => ({
      name,
      ephemeral: { volumeClaimTemplate: claimTemplate(pool) },
    }));
    const job = await startJob(cluster, pool, { gated, spec: { volumes } });
    const more = await scheduledJob(cluster, job.key, `${job.key}-more`);
    assert.deepEqual(new Set([job.volume, more.volume]), new Set([older, newest]));
  });

  scenario('back-to-back jobs wait for the disk that is detaching (ARC discussion 1605)', async (pool) => {
    await readyPool(pool, { ...WARMEST_FIRST, detachWait: '10s' }, { driver: ATTACHING_DRIVER });
    let job = await startJob(cluster, pool, { gated });
    for (let round = 0; round < 3; round++) {
      await isAttached(job.volume);
      await job.end();
      job = await startJob(cluster, pool, { gated });
    }
    assert.deepEqual(provisioner.made(pool), [job.volume]);
  });

  scenario('a disk is handed on while it is attached, and its next pod is steered to that node', async (pool) => {
    await readyPool(pool, WARMEST_FIRST, { driver: ATTACHING_DRIVER });
    const taints = [{ key: pool, effect: 'NoSchedule' }];
    await Promise.all([1, 2, 3, 4].map((number) => addNode(cluster, `${pool}-${number}`, pool, { taints })));
    const own = { weight: 1, preference: { matchExpressions: [{ key: ZONE, operator: 'Exists' }] } };
    const affinity = { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [own] } };
    const options = { gated, zone: pool, spec: { tolerations: [{ key: pool, operator: 'Exists' }], affinity } };
    const first = await startJob(cluster, pool, options);
    await isAttached(first.volume);
    // Kubernetes detaches no disk that the node's kubelet reports as in use.
    const volumesInUse = [`kubernetes.io/csi/${ATTACHING_DRIVER}^${first.volume}`];
    await cluster.patch('Node', first.node, { status: { volumesInUse } });
    const attachments = async () =>
      (await cluster.list('VolumeAttachment'))
        .filter(({ spec }) => spec.source.persistentVolumeName === first.volume)
        .map(({ metadata }) => metadata.uid);
    const before = await attachments();
    let job = first;
    for (let round = 0; round < 3; round++) {
      await job.end();
      job = await startJob(cluster, pool, options);
      assert.deepEqual([job.volume, job.node, await attachments()], [first.volume, first.node, before]);
    }
    const { nodeAffinity } = (await cluster.get('Pod', job.key)).spec.affinity;
    assert.deepEqual(nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution[0], own);
  });

  const NEVER = { restartPolicy: 'Never' };
  const SHARED = { name: 'shared', persistentVolumeClaim: { claimName: 'shared' } };
  for (const [
    title,
    isDeleted,
    { spec = NEVER, exits = true, deletes = true, driver = ATTACHING_DRIVER, shares = false },
  ] of [
    ['has exited and is being deleted', true, {}],
    ['still runs', false, { exits: false }],
    ['may be restarted', false, { spec: { restartPolicy: 'OnFailure' } }],
    ['nobody has deleted', false, { deletes: false }],
    ['has a disk that does not attach', false, { driver: DRIVER }],
    ['also has a volume that many nodes may mount', false, { shares: true }],
  ] as const) {
    scenario(
      `a pod that ${title} is ${isDeleted ? 'removed for' : 'awaited by'} the pod that wants its disk`,
      async (pool) => {
        await readyPool(pool, WARMEST_FIRST, { driver });
        const { volumes } = jobPod(pool).spec;
        const shared = claimTemplate(pool, { accessMode: 'ReadWriteMany' }).spec;
        if (shares)
          await cluster.create({
            kind: 'PersistentVolumeClaim',
            metadata: { name: 'shared', namespace: pool },
            spec: shared,
          });
        const last = await startJob(cluster, pool, {
          spec: { ...spec, volumes: shares ? [...volumes, SHARED] : volumes },
        });
        if (driver === ATTACHING_DRIVER) await isAttached(last.volume);
        if (exits) await stopContainers(cluster, last.key, 'Running');
        if (deletes) await cluster.delete('Pod', last.key);
        const next = startJob(cluster, pool, { gated });
        if (!isDeleted) {
          await readyPool(`${pool}-other`);
          await sentinel(`${pool}-other`);
          assert.notEqual((await cluster.get('Pod', last.key)).metadata.deletionGracePeriodSeconds, 0);
          await last.end();
        }
        const { volume } = await next;
        if (!shares) assert.equal(volume, last.volume);
      },
    );
  }

  scenario('without a gate, a pod that has exited is removed once fewer disks are idle than busy', async (pool) => {
    await readyPool(pool, {}, { driver: ATTACHING_DRIVER });
    const last = await startJob(cluster, pool, { zone: 'a', spec: { restartPolicy: 'Never' } });
    const idle = await idleDisks(pool, { zone: 'a' }, { zone: 'a' });
    await isAttached(last.volume);
    // No kubelet says here that the disk is mounted, so it would be detached.
    provisioner.stuck.add(last.volume);
    await stopContainers(cluster, last.key, 'Running');
    await cluster.delete('Pod', last.key);
    await readyPool(`${pool}-other`);
    await sentinel(`${pool}-other`);
    assert.equal((await cluster.get('Pod', last.key)).metadata.deletionGracePeriodSeconds, 30);

    assert.ok(idle.includes((await startJob(cluster, pool, { zone: 'a' })).volume));
    await reaches(last.volume, 'Available');
  });

  scenario('a disk that came after its pod had gone is the first to go', async (pool) => {
    await readyPool(pool, { ...WARMEST_FIRST, maxIdle: 1 });
    const job = await startJob(cluster, pool, { gated });
    let finish;
    provisioner.making.set(pool, () => new Promise((resolve) => (finish = resolve)));
    await cluster.create(jobPod(pool, { name: 'scaled-down', gated }));
    await eventually(() => Boolean(finish));
    await cluster.delete('Pod', `${pool}/scaled-down`);
    await isGone('PersistentVolumeClaim', `${pool}/scaled-down-cache`);
    await job.end();
    await reaches(job.volume, 'Available');
    finish();
    await eventually(() => provisioner.made(pool).some((disk) => provisioner.deleted.includes(disk)));
    await reaches(job.volume, 'Available');
  });

  scenario('a disk that does not detach keeps a pod waiting only for detachWait', async (pool) => {
    await readyPool(pool, { ...WARMEST_FIRST, detachWait: '1s' }, { driver: ATTACHING_DRIVER });
    const job = await startJob(cluster, pool);
    await isAttached(job.volume);
    provisioner.stuck.add(job.volume);
    await job.force();
    assert.notEqual((await startJob(cluster, pool, { gated })).volume, job.volume);
    assert.equal(await lifted(pool, 'no_disk'), 1);
  });

  scenario('other gates stay, and the reservation returns when the pod goes away', async (pool) => {
    await readyPool(pool, WARMEST_FIRST);
    const [disk] = await idleDisks(pool, {});
    const schedulingGates = [{ name: 'warmfleet.test/quota' }, { name: CACHE_GATE }];
    await cluster.create(jobPod(pool, { name: 'job', spec: { schedulingGates } }));
    await eventually(async () =>
      assert.deepEqual((await cluster.get('Pod', `${pool}/job`)).spec.schedulingGates, [schedulingGates[0]]),
    );
    await reaches(disk, 'Bound');
    await cluster.delete('Pod', `${pool}/job`);
    await reaches(disk, 'Available');
  });

  scenario('a pod that cannot be scheduled beside its disk gives it up and runs elsewhere', async (pool) => {
    await readyPool(pool, { ...WARMEST_FIRST, scheduleTimeout: '2s' });
    const containers = [
      { name: 'runner', image: 'warmfleet.test/job', ports: [{ containerPort: 80, hostPort: 8080 }] },
    ];
    await startJob(cluster, pool, { zone: 'a', spec: { containers } });
    const [disk] = await idleDisks(pool, { zone: 'a' });
    const job = await startJob(cluster, pool, { name: 'crowded-out', gated, spec: { containers } });
    assert.notEqual(job.node, 'node-a');
    assert.match(await eventAbout('crowded-out', 'DiskGivenUp'), new RegExp(disk));
    await job.end();
    await reaches(disk, 'Available');
  });
});

describe('a gate is lifted', { concurrency: 4 }, () => {
  const isLifted = (key: string) => eventually(async () => !(await cluster.get('Pod', key)).spec.schedulingGates);

  for (const [when, breakIt] of Object.entries({
    'the pool is gone': (pool: string) => cluster.delete('CachePool', pool),
    'the class is gone': (pool: string) => cluster.delete('StorageClass', pool),
    'the pool has gone back to the scheduler': (pool: string) => changePool(pool, { placement: 'Scheduler' }),
  })) {
    scenario(`when ${when}`, async (pool) => {
      await addPool(cluster, pool, WARMEST_FIRST);
      await breakIt(pool);
      await cluster.create(jobPod(pool, { name: 'job', gated }));
      await isLifted(`${pool}/job`);
    });
  }

  scenario('after 20 s by a replica that does not lead', async (pool) => {
    const spec = { holderIdentity: 'a leader that hangs', leaseDurationSeconds: 3600 };
    await cluster.create({ kind: 'Lease', metadata: { name: `pool-${pool}`, namespace: 'warmfleet' }, spec });
    await addPool(cluster, pool, WARMEST_FIRST);
    await eventually(async () => (await (await controller.get('/metrics')).text()).includes(`lease="pool-${pool}"`));
    await startJob(cluster, pool, { gated });
    assert.equal(await lifted(pool, 'overdue'), 1);
  });

  scenario('as soon as the missing rights are back, and until then the pod and the pool say why not', async (pool) => {
    await readyPool(pool, WARMEST_FIRST);
    await cluster.delete('RoleBinding', `${pool}/${pool}`);
    const asController = [
      'auth',
      'can-i',
      'patch',
      'pods',
      '-n',
      pool,
      '--as=system:serviceaccount:warmfleet:controller',
    ];
    await eventually(() => assert.rejects(cluster.kubectl(asController)));
    await cluster.create(jobPod(pool, { name: 'no-rights', gated }));
    assert.match(await eventAbout('no-rights', 'RightsMissing'), /may not lift the gate/);
    await statusWhen(pool, 'RightsMissing');
    await cluster.apply([poolObjects(pool).binding]);
    await isLifted(`${pool}/no-rights`);
  });
});
