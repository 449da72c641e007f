import assert from 'node:assert/strict';
import { test } from 'node:test';
import { CLAIMS, SNAPSHOTS, VOLUMES } from './kubernetes';
import { DAY, HOUR, MINUTE, SECOND, Simulation } from './simulation';

const SNAPSHOT_SPEC = { className: 'snapshots', every: '10m', allowedPools: ['pulls'] };
const DISCARD = { metadata: { annotations: { 'warmfleet.dev/discard': 'true' } } };

async function simulate(ofMain = {}, ofPulls = {}, leaseDuration = undefined) {
  const sim = new Simulation('seed', leaseDuration);
  await sim.addPool('main', { whenDeleted: 'Delete', snapshots: SNAPSHOT_SPEC, ...ofMain });
  await sim.addPool('pulls', { whenDeleted: 'Delete', cloneFrom: 'main', afterJob: 'Discard', ...ofPulls });
  return sim;
}

/** A job on main when a snapshot is due. */
async function seed(sim, options = {}) {
  await sim.clock.skip(11 * MINUTE);
  return sim.run('main', options);
}

/** A sound snapshot, and a newer one on whose clones prepare-cache crashes. */
async function seedDamaged(sim) {
  const sound = await seed(sim);
  sim.kubernetes.driver.damages = true;
  await seed(sim);
  sim.kubernetes.driver.damages = false;
  return sound;
}

const troubles = (sim, pool) =>
  sim
    .status(pool)
    .conditions.slice(1)
    .map(({ type }) => type);
const names = ({ found }) => found.map((file) => file.split(' ')[0]);

for (const [what, disturb] of Object.entries({
  'a newer snapshot': (sim) => seed(sim),
  'a new epoch': (sim) => sim.api.patch('cachepools', 'main', { spec: { epoch: '2' } }),
  'a replaced class': (sim) => sim.finish(sim.replaceClass('pulls.work', 5 * MINUTE)),
  'the end of snapshots': (sim) => {
    sim.api.patch('cachepools', 'main', { spec: { snapshots: null } });
    sim.api.patch('cachepools', 'pulls', { spec: { cloneFrom: null } });
  },
  'the deletion of the pool that took its snapshot': (sim) => sim.api.delete('cachepools', 'main'),
  'a discarded snapshot': (sim) => sim.api.patch(VOLUMES, sim.volumes('main.work')[0].metadata.name, DISCARD),
})) {
  test(`a restore of 45 minutes orphans no disk after ${what} and a restart of the provisioner`, async () => {
    const sim = await simulate({ snapshots: { ...SNAPSHOT_SPEC, keep: 1 } });
    const { kubernetes } = sim;
    kubernetes.driver.guardsSnapshots = false;
    await seed(sim);
    const [first] = kubernetes.snapshots.keys();
    kubernetes.driver.restore = 45 * MINUTE;
    await sim.run('pulls');
    kubernetes.driver.restore = SECOND;
    await disturb(sim);
    kubernetes.restartProvisioner();
    await sim.pass(20 * MINUTE);
    assert.deepEqual([kubernetes.orphans().length, kubernetes.snapshots.has(first)], [1, true]);
    await sim.pass(25 * MINUTE);
    assert.deepEqual([kubernetes.orphans(), kubernetes.snapshots.has(first)], [[], what === 'a replaced class']);
  });
}

test('a snapshot is not deleted under a restore that the informer has yet to see', async () => {
  const sim = await simulate();
  sim.kubernetes.driver.guardsSnapshots = false;
  await seed(sim);
  sim.kubernetes.driver.restore = 5 * MINUTE;
  sim.api.fault = (method, plural) => {
    if (method !== 'POST' || plural !== CLAIMS) return undefined;
    sim.api.fault = () => undefined;
    sim.api.lag = (what) => (what === CLAIMS ? MINUTE : 0);
    sim.api.patch('cachepools', 'main', { spec: { epoch: '2' } });
    return 'lose-reply';
  };
  await sim.run('pulls');
  await sim.pass(10 * MINUTE);
  assert.deepEqual([sim.kubernetes.orphans(), sim.api.all(SNAPSHOTS)], [[], []]);
});

test('late restores stop at three, after which jobs no longer wait, and clones resume when they end', async () => {
  const sim = await simulate();
  await seed(sim);
  sim.kubernetes.driver.restore = HOUR;
  const jobs = await sim.burst('pulls', 1, 6);
  assert.deepEqual(
    jobs.map(({ waited }) => waited > MINUTE),
    [true, true, true, false, false, false],
  );
  assert.deepEqual([troubles(sim, 'pulls'), sim.kubernetes.orphans().length], [['RestoresStuck'], 3]);
  assert.match(sim.events('RestoresLate')[0].message, /describe pvc clone-pulls-/);
  await sim.pass(HOUR);
  assert.deepEqual([troubles(sim, 'pulls'), (await sim.run('pulls')).warm], [[], true]);
});

test('an error costs no snapshot that has been cut, and another only 10 minutes after that error', async () => {
  for (const cut of [true, false]) {
    const sim = await simulate();
    sim.kubernetes.driver.snapshot = Infinity;
    await seed(sim);
    await sim.clock.skip(30 * MINUTE);
    const status = { error: { message: 'throttled' }, creationTime: cut ? sim.api.timestamp : undefined };
    sim.api.patch(SNAPSHOTS, `warmfleet/${sim.api.all(SNAPSHOTS)[0].metadata.name}`, { status });
    await sim.pass(9 * MINUTE);
    assert.equal(sim.api.all(SNAPSHOTS).length, 1);
    await sim.pass(2 * MINUTE);
    assert.equal(sim.api.all(SNAPSHOTS).length, Number(cut));
  }
});

test('a pool whose VolumeSnapshotClass is missing says so until a snapshot works, also after a restart', async () => {
  const sim = await simulate({}, {}, 15 * SECOND);
  await seed(sim);
  sim.kubernetes.driver.error = 'volumesnapshotclass "snapshots" not found';
  await seed(sim);
  await sim.pass(MINUTE);
  assert.match(sim.status('main').conditions[1].message, /The error is: volumesnapshotclass "snapshots" not found$/);
  await sim.pass(11 * MINUTE);
  sim.restart();
  await sim.pass(MINUTE);
  assert.deepEqual([sim.api.all(SNAPSHOTS).length, troubles(sim, 'main')], [1, ['SnapshotsFailing']]);

  sim.kubernetes.driver.error = undefined;
  await sim.run('main');
  assert.deepEqual([sim.api.all(SNAPSHOTS).length, troubles(sim, 'main')], [2, []]);
});

test('snapshots that the driver does not delete stop at two more than keep', async () => {
  const sim = await simulate({ snapshots: { ...SNAPSHOT_SPEC, keep: 1 } });
  sim.kubernetes.driver.deletesSnapshots = false;
  for (let count = 0; count < 5; count++) await seed(sim);
  assert.deepEqual([sim.api.all(SNAPSHOTS).length, troubles(sim, 'main')], [3, ['SnapshotsStuck']]);
  assert.match(sim.events('SnapshotsNotDeleted').at(-1).message, /No new snapshot is taken/);
  sim.kubernetes.driver.deletesSnapshots = true;
  sim.kubernetes.wake();
  const last = await seed(sim);
  assert.deepEqual([names(await sim.run('pulls')).at(-1), troubles(sim, 'main')], [last.name, []]);
});

for (const placement of [undefined, 'WarmestFirst']) {
  test(`a damaged snapshot is set aside for the one before it, across a restart, with ${placement ?? 'the scheduler'}`, async () => {
    const sim = await simulate({}, { placement }, 15 * SECOND);
    const sound = await seedDamaged(sim);
    const first = await sim.burst('pulls', 4);
    assert.equal(first.filter(({ started }) => started).length, 0);
    sim.restart();
    await sim.pass(MINUTE);
    assert.deepEqual((await sim.burst('pulls', 2)).map(names), [[sound.name], [sound.name]]);
    assert.deepEqual([troubles(sim, 'pulls'), troubles(sim, 'main')], [['ClonesFailing'], []]);
    assert.equal(sim.status('main').snapshots, 2);
  });
}

test('a pool whose only snapshot is damaged loses its spares, starts blank, and takes the next snapshot early', async () => {
  const sim = await simulate({ spares: 3, snapshots: { ...SNAPSHOT_SPEC, every: '24h' } });
  sim.kubernetes.driver.damages = true;
  await seed(sim);
  sim.kubernetes.driver.damages = false;
  const jobs = [];
  while (!jobs.at(-1)?.started) jobs.push(await sim.run('main'));
  assert.ok(jobs.length <= 4, `${jobs.length} pods`);
  assert.deepEqual(names(await sim.run('main')), [jobs.at(-1).name]);
  assert.deepEqual([sim.api.all(SNAPSHOTS).length, troubles(sim, 'main')], [1, []]);
  assert.match(sim.events('SnapshotSetAside')[0].message, /so new disks are blank/);
});

test('a snapshot whose clones cannot be mounted is set aside while their pods still hang', async () => {
  const sim = await simulate();
  const sound = await seed(sim);
  await seed(sim);
  const kill = (plural, _before, after) => plural === VOLUMES && after && sim.kubernetes.dead.add(after.metadata.name);
  sim.api.listeners.push(kill);
  for (let count = 0; count < 2; count++) void sim.job('pulls', { lasts: DAY });
  await sim.pass(11 * MINUTE);
  sim.api.listeners.splice(sim.api.listeners.indexOf(kill), 1);
  assert.deepEqual(names(await sim.run('pulls')), [sound.name]);
});

for (const placement of [undefined, 'WarmestFirst']) {
  test(`a fleet that fails on every disk costs few disks and no snapshot, with ${placement ?? 'the scheduler'}`, async () => {
    const sim = await simulate({ spares: 2, placement });
    const first = await seed(sim);
    const fail = () => sim.burst('main', 1, 20, () => ({ broken: true, lasts: 5 * SECOND }));
    await fail();
    const { made } = sim.kubernetes;
    await fail();
    assert.ok(made <= 10 && sim.kubernetes.made === made, `made ${made}, and then ${sim.kubernetes.made}`);
    assert.deepEqual(troubles(sim, 'main'), ['FleetFailing']);
    assert.match(sim.events('FailsOnEveryDisk')[0].message, /main\/builder could not start/);
    await sim.run('main', { result: 'failed' });
    assert.deepEqual([troubles(sim, 'main'), sim.status('main').snapshots], [[], 1]);
    assert.ok((await sim.burst('main', 8)).some((job) => names(job).includes(first.name)));
  });
}

test('a fleet that fails on every disk does not keep clones from the fleet beside it', async () => {
  const sim = await simulate();
  await seed(sim);
  const broken = () => sim.burst('pulls', 1, 4, () => ({ fleet: 'bad-image', broken: true }));
  await broken();
  await sim.run('pulls');
  await broken();
  assert.deepEqual([(await sim.run('pulls')).warm, troubles(sim, 'pulls')], [true, ['FleetFailing']]);
});

test('discarding a parked disk takes its snapshot and the spares of that', async () => {
  const sim = await simulate({}, { spares: 2 });
  const { disk } = await seed(sim);
  assert.equal(sim.status('pulls').idle, 2);
  sim.api.patch(VOLUMES, disk, DISCARD);
  await sim.pass(MINUTE);
  assert.deepEqual([sim.kubernetes.disks.size, sim.kubernetes.snapshots.size], [0, 0]);
});

test('a job on a blank disk does not replace a snapshot, and the next on a clone does', async () => {
  const sim = await simulate({ afterJob: 'Discard' });
  const first = await seed(sim);
  sim.kubernetes.driver.restore = 10 * MINUTE;
  assert.equal((await seed(sim)).warm, false);
  assert.equal(sim.api.all(SNAPSHOTS).length, 1);
  const third = await seed(sim);
  sim.kubernetes.driver.restore = SECOND;
  assert.deepEqual(names(await sim.run('pulls')), [first.name, third.name]);
});

test('a snapshot with nothing in it is replaced by the first job on a clone of it', async () => {
  const sim = await simulate({ afterJob: 'Discard' });
  await seed(sim);
  for (const files of sim.kubernetes.snapshots.values()) files.length = 0;
  const { name } = await seed(sim);
  assert.deepEqual(names(await sim.run('pulls')), [name]);
});

test('a disk with little on it replaces a full snapshot only when no better one has come for a day', async () => {
  const sim = await simulate();
  await seed(sim, { leaves: { api: 1e9 } });
  await sim.clock.skip(DAY);
  await sim.burst('main', 1, 20, () => ({ leaves: { api: 1e3 }, lasts: SECOND }));
  assert.equal(sim.api.all(SNAPSHOTS).length, 1);
  await sim.clock.skip(DAY);
  await sim.run('main', { leaves: { api: 1e3 } });
  assert.equal(sim.api.all(SNAPSHOTS).length, 2);
});

test('of two disks that each beat the snapshot, the one with the busier repository is waited for', async () => {
  const sim = await simulate();
  await seed(sim, { leaves: { docs: 1e6 } });
  await sim.burst('pulls', 5, 2, () => ({ leaves: { api: 1e6 }, lasts: SECOND }));
  const [busy] = await sim.finish(
    Promise.all([
      sim.job('main', { leaves: { api: 1e6, docs: 1e6 }, finds: { api: 1e6, docs: 1e6 }, lasts: 15 * MINUTE }),
      sim.job('main', { leaves: { web: 1e9, docs: 1e6 }, lasts: 12 * MINUTE }),
    ]),
  );
  await sim.pass(MINUTE);
  assert.deepEqual([names(await sim.run('pulls')).at(-1), sim.events('SnapshotFailed')], [busy.name, []]);
  assert.equal(sim.api.all(SNAPSHOTS).at(-1).metadata.annotations['warmfleet.dev/contents'], '3=1000000,4=1000000');
});

for (const [what, close, jobs] of [
  ['is cordoned', (sim) => sim.api.patch('nodes', 'node-a', { spec: { unschedulable: true } }), 0],
  ['gets no job', () => {}, 8],
] as const) {
  test(`spares leave a zone that ${what}`, async () => {
    const sim = await simulate({}, { spares: 2, cloneTimeout: '0s', maxIdle: 2 });
    await seed(sim);
    sim.addNode('node-b', 'b');
    sim.kubernetes.fullNodes.add('node-a');
    close(sim);
    await sim.burst('pulls', 1, jobs);
    assert.deepEqual(
      (await sim.burst('pulls', 2)).map(({ warm }) => warm),
      [true, true],
    );
    assert.equal(sim.events('OutOfReach').length, 2);
  });
}

test('a pool that retains its disks keeps its spares', async () => {
  const sim = await simulate({ whenDeleted: 'Retain', spares: 2 });
  await seed(sim);
  sim.api.delete('cachepools', 'main');
  await sim.pass(5 * MINUTE);
  assert.deepEqual([sim.volumes('main').length, sim.api.get('cachepools', 'main')], [2, undefined]);
});

test('after size is lowered jobs still get clones, and the pool says that those are larger', async () => {
  const sim = await simulate({ size: '2Gi' });
  await seed(sim);
  sim.api.patch('cachepools', 'main', { spec: { size: '1Gi' } });
  assert.deepEqual([(await sim.run('main')).warm, troubles(sim, 'main')], [true, ['ClonesOversized']]);
});

test('after size is raised on Longhorn no job waits for a restore that would be refused', async () => {
  const sim = await simulate({ snapshots: { ...SNAPSHOT_SPEC, every: '24h' } });
  sim.api.patch('storageclasses', 'main', { provisioner: 'driver.longhorn.io' });
  await seed(sim);
  sim.api.patch('cachepools', 'main', { spec: { size: '2Gi' } });
  const [blank, clone] = [await sim.run('main'), await sim.run('main')];
  assert.deepEqual([blank.warm, names(clone)], [false, [blank.name]]);
});
