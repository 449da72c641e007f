// `JOBS=5000 FAULTS=200 npm test -- simulation/soak` is the long run, and WARMFLEET_SEED tries another order.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { CLAIMS, SNAPSHOTS, VOLUMES } from './kubernetes';
import { DAY, HOUR, MINUTE, SECOND, Simulation } from './simulation';

const { JOBS = '100', FAULTS = '15', WARMFLEET_SEED = 'soak' } = process.env;

const SNAPSHOT_SPEC = { className: 'snapshots', every: '5m', keep: 2, allowedPools: ['pulls'] };

/** `cloneTimeout`, `detachWait`, a class that is away and a failover, one after another. */
const LONGEST_WAIT = 10 * MINUTE;

/** Each is over when it resolves, though its effects need not be. */
function faultsOn(sim: Simulation, fleet: { broken: boolean }) {
  const { api, clock, dice, kubernetes } = sim;
  const aWhile = (longest = 10 * MINUTE) => clock.sleep(MINUTE + dice.below(longest));
  const setting =
    (target, changes, during = aWhile) =>
    async () => {
      const before = Object.fromEntries(Object.keys(changes).map((key) => [key, target[key]]));
      Object.assign(target, changes);
      await during();
      Object.assign(target, before);
      kubernetes.wake();
    };
  const slowRestores = (then: () => unknown) => async () => {
    await setting(kubernetes.driver, { restore: 5 * MINUTE + dice.below(45 * MINUTE) }, () => aWhile(3 * MINUTE))();
    await then();
    kubernetes.restartProvisioner();
  };
  const change = (spec) => api.patch('cachepools', 'main', { spec });
  const annotate = (volume, annotations) =>
    volume && api.patch(VOLUMES, volume.metadata.name, { metadata: { annotations } });
  return {
    'slow restores': slowRestores(() => {}),
    'a new epoch under slow restores': slowRestores(() => change({ epoch: String(clock.now()) })),
    'a class replaced under slow restores': slowRestores(() =>
      sim.replaceClass(dice.pick(['main.work', 'pulls.work']), dice.below(3 * MINUTE)),
    ),
    'snapshots turned off under slow restores': slowRestores(async () => {
      change({ snapshots: null });
      await aWhile();
      change({ snapshots: SNAPSHOT_SPEC });
    }),
    'a parked disk discarded under slow restores': slowRestores(() =>
      annotate(dice.pick(sim.volumes('main.work')), { 'warmfleet.dev/discard': 'true' }),
    ),
    'failing restores': setting(kubernetes.driver, { restores: false }),
    'slow snapshots': setting(kubernetes.driver, { snapshot: 30 * MINUTE }),
    'failing snapshots': setting(kubernetes.driver, { error: 'over quota' }),
    'damaged snapshots': setting(kubernetes.driver, { damages: true }, () => clock.sleep(12 * MINUTE)),
    'undeletable snapshots': setting(kubernetes.driver, { deletesSnapshots: false }, () => aWhile(30 * MINUTE)),
    'a fleet that fails on every disk': setting(fleet, { broken: true }),
    async 'a cordoned zone'() {
      const node = dice.pick(['node-a', 'node-b']);
      api.patch('nodes', node, { spec: { unschedulable: true } });
      kubernetes.fullNodes.add(node);
      await aWhile();
      kubernetes.fullNodes.delete(node);
      api.patch('nodes', node, { spec: { unschedulable: null } });
    },
    async 'a controller that is down'() {
      sim.kill();
      await aWhile(MINUTE);
      sim.restart();
    },
    'refused writes and lost replies': setting(api, {
      fault: () => (dice.below(5) ? undefined : dice.pick(['refuse', 'lose-reply'])),
    }),
    'late watches': setting(api, {
      lag: (what: string) => (dice.below(20) ? 0 : dice.below(what === 'requests' ? 3 * SECOND : 30 * SECOND)),
    }),
  };
}

test(`through ${JOBS} jobs and ${FAULTS} faults no disk or snapshot is orphaned, and no job waits long`, async (t) => {
  const sim = new Simulation(WARMFLEET_SEED, MINUTE);
  const { api, clock, dice, kubernetes } = sim;
  sim.addNode('node-b', 'b');
  kubernetes.driver.guardsSnapshots = false;
  const common = { whenDeleted: 'Delete', spares: 1, maxIdle: 4 };
  await sim.addPool('main', { ...common, snapshots: SNAPSHOT_SPEC, afterJob: 'ReuseIfPassed' });
  await sim.addPool('pulls', { ...common, cloneFrom: 'main', afterJob: 'Discard', placement: 'WarmestFirst' });
  const most = { disks: 0, snapshots: 0 };
  api.listeners.push(() => {
    most.disks = Math.max(most.disks, kubernetes.disks.size);
    most.snapshots = Math.max(most.snapshots, kubernetes.snapshots.size);
  });

  const fleet = { broken: false };
  const jobs = [];
  let faults = 0;
  const isOver = () => jobs.length >= Number(JOBS) && faults >= Number(FAULTS);
  async function slot(pool: string) {
    while (!isOver()) {
      const result = dice.pick(['passed', 'passed', 'passed', 'failed', 'started', '']);
      jobs.push(await sim.job(pool, { result, broken: fleet.broken, lasts: dice.below(5 * MINUTE) }));
    }
  }
  async function inflict() {
    const all = Object.values(faultsOn(sim, fleet));
    // Every kind comes once before any comes twice.
    for (const deck = []; faults < Number(FAULTS); faults++) {
      if (deck.length === 0) deck.push(...all);
      await deck.splice(dice.below(deck.length), 1)[0]();
      do await clock.sleep(dice.below(5 * MINUTE));
      while (jobs.length < (faults * Number(JOBS)) / Number(FAULTS));
    }
  }
  await sim.finish(Promise.all([inflict(), ...['main', 'main', 'pulls', 'pulls'].map(slot)]), 30 * DAY, MINUTE);

  await sim.pass(HOUR);
  assert.deepEqual([kubernetes.orphans(), sim.events('RestoreGivenUp')], [[], []]);
  const longest = Math.max(...jobs.map(({ waited }) => waited));
  assert.ok(longest < LONGEST_WAIT, `a job waited ${longest / SECOND} s`);
  assert.ok(most.snapshots <= SNAPSHOT_SPEC.keep + 2, `${most.snapshots} snapshots at once`);
  const found = new Set(jobs.filter(({ started }) => started).flatMap((job) => job.found));
  assert.deepEqual(
    [...found].filter((file) => !/^main-\d+ passed$/.test(file)),
    [],
  );
  // Without faults, the pools serve warm jobs again.
  await sim.burst('main', 1, 12, () => ({ lasts: MINUTE }));
  const last = (await sim.burst('pulls', 1, 8)).at(-1);
  assert.deepEqual([last.started, last.warm], [true, true]);

  const count = (holds) => jobs.filter(holds).length;
  const reasons = ['SnapshotSetAside', 'FailsOnEveryDisk', 'RestoresLate', 'SnapshotsNotDeleted', 'SnapshotFailed'];
  const events = Object.fromEntries(reasons.map((reason) => [reason, sim.events(reason).length]));
  const [started, warm] = [count((job) => job.started), count((job) => job.started && job.warm)];
  t.diagnostic(JSON.stringify({ jobs: jobs.length, started, warm, faults, longest: longest / SECOND, most, events }));

  for (const pool of ['pulls', 'main']) api.delete('cachepools', pool);
  await sim.pass(10 * MINUTE);
  const objects = [VOLUMES, CLAIMS, SNAPSHOTS, 'cachepools'].flatMap((plural) => api.all(plural));
  assert.deepEqual([objects, [...kubernetes.disks.keys()], [...kubernetes.snapshots.keys()]], [[], [], []]);
});
