import assert from 'node:assert/strict';
import { test } from 'node:test';
import { CLAIMS, SNAPSHOTS, VOLUMES } from './kubernetes';
import { HOUR, MINUTE, SECOND, Simulation } from './simulation';

async function simulate(ofMain = {}, ofPulls = {}, seed = undefined) {
  const sim = new Simulation(seed, seed && 15 * SECOND);
  const snapshots = { className: 'snapshots', every: '10m', allowedPools: ['pulls'] };
  await sim.addPool('main', { whenDeleted: 'Delete', snapshots, ...ofMain });
  await sim.addPool('pulls', { whenDeleted: 'Delete', cloneFrom: 'main', afterJob: 'Discard', ...ofPulls });
  return sim;
}

const left = (sim) => [
  sim.kubernetes.disks.size,
  ...[VOLUMES, CLAIMS, SNAPSHOTS].map((plural) => sim.api.all(plural).length),
];

async function deletePools(sim) {
  for (const pool of ['pulls', 'main']) sim.api.delete('cachepools', pool);
  await sim.pass(5 * MINUTE);
}

test('a snapshot is taken at most once in `every`, and the newest `keep` stay, each with its disk', async () => {
  const sim = await simulate();
  let taken = 0;
  sim.api.listeners.push((plural, before) => (taken += Number(plural === SNAPSHOTS && !before)));
  // Two jobs end together every 4 minutes, so every third pair is due.
  for (let round = 0; round < 10; round++) {
    await sim.burst('main', 2);
    await sim.clock.skip(2 * MINUTE + 15 * SECOND);
  }
  assert.equal(taken, 4);
  assert.deepEqual([sim.status('main').snapshots, sim.volumes('main.work').length], [2, 2]);
});

for (const [what, fault, timeout] of [
  ['fails', { error: 'quota' }, 10 * MINUTE],
  ['never ends', { snapshot: Infinity }, 6 * HOUR],
] as const) {
  test(`a snapshot that ${what} leaves the previous one in use, is the only one under way, and is given up`, async () => {
    const sim = await simulate({ snapshots: { className: 'snapshots', every: '1m', allowedPools: ['pulls'] } });
    const first = await sim.run('main');
    Object.assign(sim.kubernetes.driver, fault);
    await sim.burst('main', 1, 3, () => ({ lasts: MINUTE }));
    assert.deepEqual((await sim.run('pulls')).found, [`${first.name} passed`]);
    assert.equal(sim.api.all(SNAPSHOTS).length, 2);
    await sim.clock.skip(timeout);
    assert.deepEqual(
      [sim.api.all(SNAPSHOTS).length, sim.volumes('main.work').length, sim.events('SnapshotFailed').length],
      [1, 1, 1],
    );
  });
}

test('a restore that never ends costs a job cloneTimeout, and its helper claim is given up six hours later', async () => {
  const sim = await simulate();
  await sim.run('main');
  sim.kubernetes.driver.restore = Infinity;
  const { waited, warm } = await sim.run('pulls');
  assert.deepEqual([Math.floor(waited / MINUTE), warm, sim.api.all(CLAIMS).length], [2, false, 2]);
  const { cloneFallbacks, coldReasons } = sim.status('pulls');
  assert.deepEqual([cloneFallbacks, coldReasons], [1, { CloneLate: 1 }]);
  await sim.clock.skip(5 * HOUR);
  assert.equal(sim.api.all(CLAIMS).length, 2);
  await sim.clock.skip(HOUR);
  assert.equal(sim.api.all(CLAIMS).length, 1);
  assert.match(sim.events('RestoreGivenUp')[0].message, /look for a disk named pvc-/);
});

test('with a cloneTimeout of 0 no job waits, and only spares are clones', async () => {
  const sim = await simulate({}, { cloneTimeout: '0s', spares: 2 });
  await sim.run('main');
  assert.equal((await sim.burst('pulls', 3)).filter(({ warm }) => warm).length, 2);
  assert.equal(sim.status('pulls').idle, 2);
});

test('deleting the newest snapshot is a rollback, also for the spares', async () => {
  const sim = await simulate({}, { spares: 1, placement: 'WarmestFirst' });
  const good = await sim.run('main');
  await sim.pass(10 * MINUTE);
  await sim.run('main');
  await sim.run('pulls');
  sim.api.delete(SNAPSHOTS, `warmfleet/${sim.api.all(SNAPSHOTS).at(-1).metadata.name}`);
  await sim.pass(MINUTE);
  assert.deepEqual((await sim.run('pulls')).found, [`${good.name} passed`]);
});

for (const [what, spec] of Object.entries({
  'a new epoch': { epoch: '2' },
  'the end of consent': { snapshots: { allowedPools: [] } },
})) {
  test(`after ${what}, neither a spare nor a restore that was under way reaches a job`, async () => {
    const sim = await simulate({}, { spares: 1 });
    await sim.run('main');
    sim.kubernetes.driver.restore = MINUTE;
    const running = sim.job('pulls');
    await sim.pass(5 * SECOND);
    const waiting = sim.job('pulls');
    await sim.pass(5 * SECOND);
    sim.api.patch('cachepools', 'main', { spec });
    assert.deepEqual(
      (await sim.finish(Promise.all([running, waiting]))).map(({ warm }) => warm),
      [true, false],
    );
    assert.equal((await sim.run('pulls')).warm, false);
    assert.deepEqual([sim.api.all(SNAPSHOTS).length, sim.volumes('pulls').length], ['epoch' in spec ? 0 : 1, 0]);
  });
}

test('the annotation has an idle disk snapshotted, although its job failed', async () => {
  const sim = await simulate();
  const { name, disk } = await sim.run('main', { result: 'failed' });
  assert.equal(sim.api.all(SNAPSHOTS).length, 0);
  sim.api.patch(VOLUMES, disk, { metadata: { annotations: { 'warmfleet.dev/snapshot': 'true' } } });
  await sim.pass(MINUTE);
  assert.deepEqual((await sim.run('pulls')).found, [`${name} failed`]);
});

test('a pool that stops taking snapshots deletes them, and one that retains its disks keeps them', async () => {
  const [stopped, retained] = [await simulate(), await simulate()];
  for (const sim of [stopped, retained]) await sim.run('main');
  stopped.api.patch('cachepools', 'main', { spec: { snapshots: null } });
  await stopped.pass(MINUTE);
  retained.api.patch('cachepools', 'main', { spec: { whenDeleted: 'Retain' } });
  await deletePools(retained);
  assert.deepEqual([left(stopped), left(retained), retained.api.all('cachepools')], [[0, 0, 0, 0], [1, 1, 1, 1], []]);
});

/** Deletes the newest snapshot just as a helper claim is made from it, so that the restore can never begin. */
function deleteSnapshotUnderRestore(sim) {
  let done = false;
  sim.api.listeners.push((plural, _before, after) => {
    if (done || plural !== CLAIMS || !after?.spec.dataSource) return;
    done = true;
    sim.api.delete(SNAPSHOTS, `warmfleet/${after.spec.dataSource.name}`);
  });
}

test('a restore that can never begin holds up its deleted snapshot and its deleted pool for two minutes', async () => {
  const sim = await simulate({ whenDeleted: 'Retain' }, { whenDeleted: 'Retain', cloneTimeout: '5s' });
  await sim.run('main');
  deleteSnapshotUnderRestore(sim);
  await sim.finish(sim.job('pulls'));
  const restored = sim.recreatePools();
  await sim.pass(5 * SECOND);
  const { waited } = await sim.run('main', { result: 'failed' });
  await restored;
  assert.ok(waited < 2 * MINUTE, `the job waited ${waited / SECOND} s for its pool`);
  assert.deepEqual([sim.api.all(SNAPSHOTS), sim.api.all(CLAIMS)], [[], []]);
  assert.match(sim.events('NoPool')[0].message, /no CachePool serves StorageClass main in namespace main/);
});

test('a snapshot is not pruned under a helper claim that is just being made from it', async () => {
  const sim = await simulate({ snapshots: { className: 'snapshots', every: '1m', keep: 1, allowedPools: ['pulls'] } });
  const first = await sim.run('main');
  await sim.finish(sim.job('main'));
  while (sim.api.all(SNAPSHOTS).length < 2) await sim.pass(100);
  // The request for the helper claim is slow, and the next snapshot becomes ready meanwhile.
  await sim.pass(sim.kubernetes.driver.snapshot - 2 * SECOND);
  const job = sim.job('pulls');
  sim.api.lag = (_, request) => (request === `POST ${CLAIMS}` ? 5 * SECOND : 0);
  assert.deepEqual((await sim.finish(job)).found, [`${first.name} passed`]);
  assert.equal(sim.api.all(SNAPSHOTS).length, 1);
});

test('a claim gets another disk when the one that it was handed is deleted before the two are bound', async () => {
  const sim = await simulate();
  let deleted;
  sim.api.listeners.push((plural, _before, after) => {
    if (deleted || plural !== VOLUMES || after?.spec.storageClassName !== 'pulls') return;
    deleted = after.metadata.name;
    sim.api.lag = (what) => (what === VOLUMES ? 5 * SECOND : 0);
    sim.api.delete(VOLUMES, deleted);
  });
  const { disk, waited } = await sim.finish(sim.job('pulls'), 5 * MINUTE);
  assert.deepEqual([disk === deleted, waited < MINUTE], [false, true]);
});

test('a clone that the PV controller gives back to its helper claim is handed over again, and not retired', async () => {
  const sim = await simulate();
  await sim.run('main');
  let clone;
  sim.api.listeners.push((plural, _before, after) => {
    if (clone || plural !== VOLUMES || after?.spec.storageClassName !== 'pulls') return;
    clone = after.metadata.name;
    sim.api.lag = (_, request) => (request === `DELETE ${CLAIMS}` ? 2 * SECOND : 0);
    // The PV controller does this when the job's claim has got another volume.
    sim.api.patch(VOLUMES, clone, { spec: { claimRef: null } });
  });
  const { disk } = await sim.run('pulls');
  assert.deepEqual([disk, sim.events('NamespaceRemoved'), sim.volumes('pulls')], [clone, [], []]);
});

test('a clone that is handed over just as its pool goes is deleted with its job', async () => {
  const sim = await simulate();
  await sim.run('main');
  sim.kubernetes.driver.restore = 90 * SECOND;
  const job = sim.job('pulls');
  await sim.pass(5 * SECOND);
  sim.api.delete('cachepools', 'pulls');
  sim.api.lag = (_, request) => (request === `PATCH ${VOLUMES}` ? 30 : 0);
  assert.equal((await sim.finish(job, 5 * MINUTE)).warm, true);
  await sim.pass(MINUTE);
  assert.deepEqual([sim.volumes('pulls'), sim.api.get('cachepools', 'pulls')], [[], undefined]);
});

for (const whenDeleted of ['Delete', 'Retain']) {
  test(`a pool with ${whenDeleted} that is deleted in the foreground lets its restore finish, and leaves no clone`, async () => {
    const sim = await simulate({}, { whenDeleted, spares: 1 });
    sim.kubernetes.driver.restore = 5 * MINUTE;
    await sim.run('main');
    const restores = () => sim.api.all(CLAIMS).filter(({ spec }) => spec.dataSource).length;
    sim.kubernetes.foreground.add(sim.api.delete('cachepools', 'pulls').metadata.uid);
    await sim.pass(2 * MINUTE);
    assert.equal(restores(), 1);
    sim.api.lag = (_, request) => (request === `DELETE ${CLAIMS}` ? SECOND : 0);
    sim.api.fault = (method) =>
      method === 'DELETE' && sim.api.get('cachepools', 'pulls') === undefined ? 'refuse' : undefined;
    await sim.pass(3 * MINUTE);
    assert.deepEqual([restores(), sim.volumes('pulls.work'), sim.api.get('cachepools', 'pulls')], [0, [], undefined]);
  });
}

test('a claim whose helper claim is refused has an event that says why, and gets its disk afterwards', async () => {
  const sim = await simulate();
  sim.api.fault = (method, plural) => (method === 'POST' && plural === CLAIMS ? 'forbid' : undefined);
  const job = sim.job('pulls');
  await sim.pass(MINUTE);
  const [{ involvedObject, message }, another] = sim.events('CloneRefused');
  assert.deepEqual([involvedObject.name, another], ['pulls-1-cache', undefined]);
  assert.match(message, /exceeded quota/);
  sim.api.fault = () => undefined;
  await sim.finish(job, 2 * MINUTE);
});

for (const refused of [CLAIMS, SNAPSHOTS]) {
  test(`a snapshot is given up, with an event, when no ${refused} can be made for it`, async () => {
    const sim = await simulate();
    const job = sim.job('main');
    await sim.pass(20 * SECOND);
    sim.api.fault = (method, plural) => (method === 'POST' && plural === refused ? 'refuse' : undefined);
    await sim.finish(job);
    await sim.pass(12 * MINUTE);
    assert.deepEqual([sim.volumes('main.work'), sim.api.all(CLAIMS), sim.events('SnapshotFailed').length], [[], [], 1]);
  });
}

test('jobs and spares get clones although the driver has rounded the snapshot’s size up', async () => {
  const sim = await simulate({ size: '100G' }, { size: '100G', spares: 1 });
  sim.kubernetes.roundsUp = true;
  await sim.run('main');
  assert.equal(sim.status('pulls').idle, 1);
  assert.deepEqual(
    (await sim.burst('pulls', 2)).map(({ warm }) => warm),
    [true, true],
  );
});

for (let seed = 1; seed <= Number(process.env.SEEDS ?? 2); seed++) {
  test(`no job is stranded, and nothing leaks, while the pools are deleted and made again (seed ${seed})`, async () => {
    const whenDeleted = seed % 2 ? 'Retain' : 'Delete';
    const snapshots = { className: 'snapshots', every: '10s', keep: 1, allowedPools: ['pulls'] };
    const sim = await simulate(
      { snapshots, whenDeleted },
      { whenDeleted, spares: 1, cloneTimeout: '20s' },
      `again ${seed}`,
    );
    const { api, dice } = sim;
    api.lag = (what) => (dice.below(20) ? dice.below(30) : dice.below(what === 'requests' ? 3000 : 8000));
    api.fault = () => (dice.below(20) ? undefined : dice.pick(['refuse', 'lose-reply']));
    const after = (longest: number, work) => sim.clock.sleep(dice.below(longest)).then(work);
    for (let round = 0; round < 5; round++) {
      const jobs = ['main', 'main', 'pulls', 'pulls'].map((pool) =>
        after(MINUTE, () => sim.job(pool, { lasts: 5000 })),
      );
      await sim.finish(Promise.all([...jobs, after(MINUTE, () => sim.recreatePools())]), 6 * MINUTE);
    }
    for (const pool of ['main', 'pulls']) api.patch('cachepools', pool, { spec: { whenDeleted: 'Delete' } });
    await sim.pass(MINUTE);
    await deletePools(sim);
    assert.deepEqual([left(sim), api.all('cachepools')], [[0, 0, 0, 0], []]);
  });
}

test('a controller that dies after each of its writes still serves every job warm, and leaks nothing', async () => {
  const sim = await simulate(
    { snapshots: { className: 'snapshots', every: '1m', keep: 1, allowedPools: ['pulls'] } },
    { cloneTimeout: '8m', spares: 1 },
    'restarts',
  );
  await sim.run('main');
  let deaths = 0;
  sim.api.listeners.push((plural, _before, _after, ours) => {
    if (!ours || ![VOLUMES, CLAIMS, SNAPSHOTS].includes(plural)) return;
    deaths++;
    sim.restart();
  });
  const jobs = [];
  for (const pool of ['main', 'pulls', 'pulls', 'main', 'pulls']) {
    jobs.push(await sim.run(pool, { stopping: MINUTE }));
    await sim.pass(3 * MINUTE);
  }
  await deletePools(sim);
  assert.deepEqual([jobs.filter(({ warm }) => !warm), left(sim)], [[], [0, 0, 0, 0]]);
  assert.ok(deaths >= 25, `${deaths} deaths`);
});

for (let seed = 1; seed <= Number(process.env.SEEDS ?? 4); seed++) {
  test(`with late watches, lost replies and restarts, no disk is shared or leaked and nothing flows back (seed ${seed})`, async () => {
    const placement = seed % 2 ? 'WarmestFirst' : undefined;
    const snapshots = { className: 'snapshots', every: '1m', allowedPools: ['pulls'] };
    const sim = await simulate(
      { snapshots, placement, afterJob: 'ReuseIfPassed', maxIdle: 2 },
      { placement, spares: 1, cloneTimeout: '20s' },
      String(seed),
    );
    const { api, dice } = sim;
    sim.addNode('node-b', 'b');
    api.lag = (what) => (dice.below(40) ? dice.below(30) : dice.below(what === 'requests' ? 3000 : 20_000));
    api.fault = () => (dice.below(15) ? undefined : dice.pick(['refuse', 'lose-reply']));
    api.listeners.push((_plural, _before, _after, ours) => ours && !dice.below(150) && sim.restart());
    const options = () => ({
      result: dice.pick(['passed', 'passed', 'failed', 'started', '']),
      lasts: dice.below(20_000),
      stopping: dice.below(9000),
    });
    const slot = async (pool: string) => {
      const found = [];
      for (let round = 0; round < 10; round++) found.push(...(await sim.job(pool, options())).found);
      return found;
    };
    const found = (await sim.finish(Promise.all(['main', 'main', 'main', 'pulls', 'pulls'].map(slot)))).flat();
    assert.ok(found.length > 0);
    assert.deepEqual(
      found.filter((file) => !/^main-\d+ passed$/.test(file)),
      [],
    );
    await deletePools(sim);
    assert.deepEqual([left(sim), api.all('cachepools')], [[0, 0, 0, 0], []]);
  });
}
