import assert from 'node:assert/strict';
import { test } from 'node:test';
import { DAY, HOUR, MINUTE, SECOND, Simulation } from './simulation';

const WARMEST_FIRST = { placement: 'WarmestFirst' };

async function simulate(spec, leaseDuration = undefined) {
  const sim = new Simulation('seed', leaseDuration);
  await sim.addPool('ci', spec);
  return sim;
}

const cold = (jobs) => jobs.filter(({ warm }) => !warm).length;

test('disks outlast a weekend, and go after four idle days', async () => {
  const sim = await simulate({ idleTimeout: '96h' });
  await sim.burst('ci', 3);
  await sim.clock.skip(4 * DAY - 2 * MINUTE);
  assert.equal(sim.kubernetes.disks.size, 3);
  await sim.pass(2 * MINUTE);
  assert.equal(sim.kubernetes.disks.size, 0);
});

test('a pool shrinks to the demand of the last four days, although every disk keeps being used', async () => {
  const sim = await simulate({ idleTimeout: '96h' });
  await sim.burst('ci', 6);
  for (let round = 0; round < 10; round++) {
    await sim.burst('ci', 2);
    await sim.clock.skip(12 * HOUR);
  }
  assert.equal(sim.kubernetes.disks.size, 2);
});

test('20 jobs on 5 slots use 5 disks, although each pod is made before the last has stopped (ARC#2282)', async () => {
  const sim = await simulate({ ...WARMEST_FIRST, detachWait: '5m' });
  const jobs = await sim.burst('ci', 5, 4, () => ({
    lasts: SECOND * (1 + sim.dice.below(9)),
    stopping: SECOND * sim.dice.below(30),
  }));
  assert.deepEqual([cold(jobs), sim.kubernetes.made], [5, 5]);
  const { warmStarts, coldStarts, coldReasons, gatedPods } = sim.status('ci');
  assert.deepEqual([warmStarts, coldStarts, coldReasons, gatedPods], [15, 5, { NoIdleDisk: 5 }, 20]);
});

test('of three new pods only one waits for the one disk that is coming, and no longer than detachWait', async () => {
  const sim = await simulate(WARMEST_FIRST);
  await sim.finish(sim.job('ci', { stopping: HOUR }));
  const waits = (await sim.burst('ci', 3, 1, () => ({ lasts: 2 * MINUTE }))).map(({ waited }) =>
    Math.floor(waited / (10 * SECOND)),
  );
  assert.deepEqual(
    waits.toSorted((a, b) => a - b),
    [0, 0, 6],
  );
  assert.deepEqual(sim.status('ci').coldReasons, { NoIdleDisk: 3, GaveUpWaiting: 1 });
});

test('a runner that never got a job is no start and warms no disk, and its disk goes first', async () => {
  const sim = await simulate({});
  const [used, unused] = await sim.finish(
    Promise.all([sim.job('ci'), sim.job('ci', { result: '', lasts: 5 * MINUTE })]),
  );
  await sim.pass(MINUTE);
  assert.deepEqual([sim.status('ci').warmStarts, sim.status('ci').coldStarts], [0, 1]);
  sim.api.patch('cachepools', 'ci', { spec: { maxIdle: 1 } });
  await sim.pass(MINUTE);
  assert.deepEqual(
    [used, unused].map(({ disk }) => sim.kubernetes.disks.has(disk)),
    [true, false],
  );
});

test('a job on a disk that no job has used is cold', async () => {
  const sim = await simulate({});
  await sim.run('ci', { result: '' });
  await sim.run('ci');
  assert.deepEqual(sim.status('ci').coldReasons, { UnusedDisk: 1 });
  assert.match(sim.events('ColdDisk').at(-1).message, /no job had left files on the idle disk/);
});

test('a disk on a full node stalls one job, and not those after it', async () => {
  const sim = await simulate(WARMEST_FIRST);
  const { disk } = await sim.run('ci');
  const lastUsed = () => sim.api.get('persistentvolumes', disk).metadata.annotations['warmfleet.dev/last-used'];
  const before = lastUsed();
  sim.kubernetes.fullNodes.add('node-a');
  sim.addNode('node-b', 'b');
  const jobs = [];
  for (let count = 0; count < 3; count++) {
    jobs.push(sim.job('ci', { lasts: 20 * MINUTE }));
    await sim.pass(3 * MINUTE);
  }
  assert.deepEqual(
    (await sim.finish(Promise.all(jobs))).map(({ waited }) => waited > MINUTE),
    [true, false, false],
  );
  await sim.pass(MINUTE);
  assert.deepEqual([lastUsed(), sim.status('ci').coldReasons.NodeFull], [before, 3]);
});

test('a node-local disk outlasts a Node that registers again, and goes ten minutes after its node', async () => {
  const sim = await simulate({});
  sim.kubernetes.driver.topology = 'kubernetes.io/hostname';
  const { disk } = await sim.run('ci');
  for (const [away, kept] of [
    [9, true],
    [9, true],
    [11, false],
  ]) {
    sim.api.delete('nodes', 'node-a');
    await sim.pass(away * MINUTE);
    assert.equal(sim.kubernetes.disks.has(disk), kept);
    sim.addNode('node-a', 'a');
    await sim.pass(MINUTE);
  }
});

test('a zonal disk outlasts a zone with no node', async () => {
  const sim = await simulate({});
  const { disk } = await sim.run('ci');
  sim.api.delete('nodes', 'node-a');
  await sim.clock.skip(HOUR);
  assert.ok(sim.kubernetes.disks.has(disk));
});

for (const [fault, inflict] of Object.entries({
  'cannot be attached': (sim, disk) => void sim.kubernetes.dead.add(disk),
  'fails prepare-cache': () => ({ broken: true }),
})) {
  test(`a disk that ${fault} is retired after two pods, across a restart`, async () => {
    const sim = await simulate({}, 15 * SECOND);
    const { disk } = await sim.run('ci');
    assert.equal((await sim.run('ci', inflict(sim, disk))).disk, disk);
    sim.restart();
    await sim.pass(MINUTE);
    assert.equal((await sim.run('ci', inflict(sim, disk))).disk, disk);
    assert.ok(sim.kubernetes.disks.has(disk));
    assert.notEqual((await sim.run('ci')).disk, disk);
    assert.deepEqual([sim.kubernetes.disks.has(disk), sim.events('CannotStart').length], [false, 1]);
    assert.deepEqual([sim.status('ci').warmStarts, sim.status('ci').coldStarts], [0, 2]);
  });
}

test('no disk is retired when every disk fails alike, few are made, and all serve again afterwards', async () => {
  const sim = await simulate({});
  const first = await sim.burst('ci', 4);
  await sim.burst('ci', 1, 30, () => ({ broken: true, stopping: 0 }));
  assert.ok(sim.kubernetes.made <= 4 + 3, `made ${sim.kubernetes.made}`);
  await sim.burst('ci', 1, 3);
  assert.deepEqual(
    first.filter(({ disk }) => !sim.kubernetes.disks.has(disk)),
    [],
  );
  assert.equal(sim.status('ci').idle, sim.kubernetes.made);
});

test('a fleet that fails on every disk costs the fleet beside it none', async () => {
  const sim = await simulate(WARMEST_FIRST);
  await sim.burst('ci', 3);
  await sim.finish(
    Promise.all(
      [1, 2, 3, 4, 5, 6].map(async (turn) => {
        await sim.clock.sleep(turn * MINUTE);
        return Promise.all([
          sim.job('ci'),
          sim.job('ci', { fleet: 'bad-image', broken: true }),
          sim.job('ci', { fleet: 'bad-image', broken: true }),
        ]);
      }),
    ),
  );
  assert.equal(sim.kubernetes.disks.size, sim.kubernetes.made);
});

for (const [afterJob, kept] of Object.entries({
  Reuse: ['passed', 'failed', 'started', ''],
  ReuseIfPassed: ['passed', ''],
  Discard: [],
})) {
  test(`with afterJob ${afterJob}, a disk is kept after ${JSON.stringify(kept)}`, async () => {
    const sim = await simulate({ afterJob });
    const results = ['passed', 'failed', 'started', ''];
    const jobs = await sim.finish(Promise.all(results.map((result) => sim.job('ci', { result }))));
    await sim.pass(MINUTE);
    assert.deepEqual(
      results.filter((_, index) => sim.kubernetes.disks.has(jobs[index].disk)),
      kept,
    );
  });
}

test('a result outlasts a restart of the controller, and a job that ended unseen did not pass', async () => {
  const sim = await simulate({ afterJob: 'ReuseIfPassed' }, 15 * SECOND);
  const unseen = sim.job('ci', { lasts: 2 * MINUTE });
  const seen = await sim.finish(sim.job('ci'));
  await sim.pass(SECOND);
  sim.kill();
  const jobs = [seen, await sim.finish(unseen)];
  await sim.pass(MINUTE);
  sim.restart();
  await sim.pass(MINUTE);
  assert.deepEqual(
    jobs.map(({ disk }) => sim.kubernetes.disks.has(disk)),
    [true, false],
  );
});

test('a disk whose namespace is taken out of the pool is deleted when its job ends', async () => {
  const sim = await simulate({});
  const job = sim.job('ci', { lasts: 5 * MINUTE });
  await sim.pass(MINUTE);
  sim.api.patch('cachepools', 'ci', { spec: { namespaces: ['other'] } });
  await sim.pass(MINUTE);
  assert.equal(sim.kubernetes.disks.size, 1);
  await sim.finish(job);
  await sim.pass(MINUTE);
  assert.deepEqual([sim.kubernetes.disks.size, sim.events('NamespaceRemoved').length], [0, 1]);
});

test('a deleted pool waits for a disk that its driver began long before', async () => {
  const sim = await simulate({ whenDeleted: 'Delete' });
  sim.kubernetes.driver.make = 4 * MINUTE;
  const job = sim.job('ci');
  await sim.pass(3 * MINUTE);
  sim.api.delete('cachepools', 'ci');
  await sim.finish(job);
  await sim.pass(MINUTE);
  assert.deepEqual([sim.kubernetes.disks.size, sim.api.all('cachepools')], [0, []]);
});

test('a leader keeps the Leases of 200 pools while each request takes 2 s', async () => {
  const sim = new Simulation('seed', 15 * SECOND);
  for (let count = 0; count < 200; count++) {
    sim.api.create('cachepools', { metadata: { name: `ci-${count}` }, spec: { storageClassName: '', namespaces: [] } });
  }
  await sim.pass(SECOND);
  sim.api.lag = (what) => (what === 'requests' ? 2 * SECOND : 0);
  await sim.pass(15 * SECOND);
  const ages = sim.api.all('leases').map(({ spec }) => sim.clock.now() - Date.parse(spec.renewTime));
  assert.deepEqual([ages.length, ages.filter((age) => age > 6 * SECOND)], [200, []]);
});

test('a disk that stays Available beside an unschedulable pod is changed once more, to wake the scheduler', async () => {
  const sim = await simulate({});
  let writes = 0;
  sim.api.listeners.push((plural, before, _, ours) => {
    if (plural === 'persistentvolumes' && ours && before.status.phase === 'Available') writes++;
  });
  await sim.run('ci');
  assert.equal(writes, 0);

  const first = sim.job('ci');
  await sim.pass(10 * SECOND);
  sim.kubernetes.fullNodes.add('node-a');
  void sim.job('ci');
  await sim.finish(first);
  await sim.pass(10 * MINUTE);
  assert.equal(writes, 1);
});

test('in a namespace that a purge never reached, a disk from before it goes and a later one is reused', async () => {
  const sim = await simulate({});
  const run = () => sim.run('ci', { leaves: { api: 1000 } });
  const old = await run();
  const purge = JSON.stringify({ number: 1, at: sim.clock.now(), namespaces: ['earlier'] });
  sim.api.patch('cachepools', 'ci', { metadata: { annotations: { 'warmfleet.dev/purge': purge } } });
  await sim.pass(MINUTE);
  assert.equal(sim.kubernetes.disks.has(old.disk), false);
  assert.deepEqual([(await run()).warm, (await run()).warm, (await run()).warm], [false, true, true]);
});
