// WARMFLEET_SEEDS=5000 tries more histories, and WARMFLEET_SEED=17 replays one.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ApiError } from '../../controller/kube/errors';
import { CONTROL_LABEL } from '../../lib/api/labels';
import { PENDING } from '../../lib/api/tekton';
import { Simulation } from './simulation';

const { WARMFLEET_SEED, WARMFLEET_SEEDS = 30 } = process.env;
const SEEDS = WARMFLEET_SEED
  ? [Number(WARMFLEET_SEED)]
  : Array.from({ length: Number(WARMFLEET_SEEDS) }, (_, at) => at + 1);

const byEnv = (spec) => ({ params: [{ name: 'env' }], key: '$(params.env)', ...spec });
const queue = (limit: number, spec = {}) => ({ strategy: 'Queue', limit, ...spec });

/** Each run has the label `tekton.dev/concurrency: env`, the param `env` and the label `team`. */
const SETUPS = {
  'one queue': { env: byEnv(queue(1)) },
  'a wider queue that drops runs': { env: byEnv(queue(2, { maxWaiting: 2, maxWait: '40s' })) },
  'a queue inside another': { env: byEnv(queue(1)), all: queue(2, { selector: {} }) },
  'queues that cross': {
    env: byEnv(queue(1)),
    team: queue(2, { selector: {}, groupBy: ['team'] }),
    all: queue(3, { selector: {} }),
  },
  cancelling: { env: byEnv({ strategy: 'Cancel', limit: 1 }) },
  'graceful cancelling inside a queue': {
    env: byEnv({ strategy: 'GracefullyStop', limit: 2 }),
    all: queue(3, { selector: {} }),
  },
};

async function forEachSeed(controls, play: (simulation: Simulation) => Promise<void>) {
  for (const seed of SEEDS) {
    await play(new Simulation(Math.imul(seed, 2654435761), controls)).catch((cause) => {
      throw new Error(`WARMFLEET_SEED=${seed}: ${cause.message}`, { cause });
    });
  }
}

for (const [name, controls] of Object.entries(SETUPS)) {
  test(`${name}: no run starts beyond a limit or out of turn, and every run ends`, async () => {
    let startedInChaos = 0;
    await forEachSeed(controls, async (simulation) => {
      const { truths, cluster, isOpen } = simulation;
      simulation.failOver();
      await simulation.chaos(2000, true);
      startedInChaos += [...truths.values()].filter(({ held, started }) => held && started).length;
      await simulation.calm(true);
      const open = () => [...truths.values()].filter(isOpen).map((run) => run.name);
      assert.deepEqual(
        open().filter((run) => !cluster.frozen.has(run)),
        [],
        'runs wait behind one that is refused',
      );
      cluster.frozen.clear();
      cluster.now += 300_000;
      await simulation.calm(true);
      assert.deepEqual(open(), []);
      assert.deepEqual(simulation.remembered, []);
    });
    assert.ok(startedInChaos > SEEDS.length, 'the faults left the controller too little to do');
  });
}

test('of two simultaneous runs exactly one survives, whoever leads', () =>
  forEachSeed(SETUPS.cancelling, async (simulation) => {
    simulation.failOver();
    simulation.create({ env: 'a' });
    simulation.create({ env: 'a' });
    await simulation.chaos(400, false);
    await simulation.calm(false);
    const runs = [...simulation.truths.values()];
    assert.equal(runs.filter(simulation.isOpen).length, 1);
    assert.deepEqual(runs.filter(simulation.isLive), runs.filter(simulation.isOpen));
  }));

// Races that take too many coincidences for chance to find.

const isStart = ({ patch }) => patch?.spec?.status === null;
const isCancel = ({ patch }) => Boolean(patch?.spec?.status);
const startedIn = ({ truths }: Simulation) => [...truths.values()].filter(({ started }) => started);

test("a paused leader's cancel does not kill the run that its successor takes for the newer", async () => {
  const simulation = new Simulation(1, SETUPS.cancelling);
  const paused = simulation.failOver();
  await simulation.drive();
  const runs = [simulation.create({ env: 'a', held: false }), simulation.create({ env: 'a', held: false })];
  // Tekton writes to the second run first, so a list shows them the other way round.
  for (const { name } of runs.toReversed()) simulation.cluster.put('pipelineruns', name, {});
  await simulation.drive(isCancel);
  simulation.failOver(simulation.addReplica());
  await simulation.drive(({ sender }) => sender === paused);
  await simulation.calm(false);
  assert.deepEqual(runs.map(simulation.isOpen), [false, true]);
});

test("a paused leader's start and an older run that joins late do not both get the slot", async () => {
  const simulation = new Simulation(1, SETUPS['one queue']);
  const late = simulation.create({ env: 'a', held: true, control: 'misspelt' });
  simulation.cluster.passedOver.add(late.name);
  simulation.pass(2000);
  const first = simulation.create({ env: 'a', held: true });
  const paused = simulation.failOver();
  await simulation.drive(isStart);
  simulation.cluster.put('pipelineruns', late.name, { metadata: { labels: { [CONTROL_LABEL]: 'env' } } });
  simulation.failOver(simulation.addReplica());
  await simulation.drive(({ sender }) => sender === paused);
  await simulation.calm(false);
  assert.deepEqual(startedIn(simulation), [first]);
});

test('a run that was passed over does not get the slot of a start whose reply was lost', async () => {
  const simulation = new Simulation(1, SETUPS['one queue']);
  const { cluster } = simulation;
  const [holder, refused, next] = [1, 2, 3].map(() => simulation.create({ env: 'a', held: true }));
  simulation.failOver();
  await simulation.drive();
  cluster.frozen.add(refused.name);
  simulation.delete(holder);
  await simulation.drive(({ name }) => name === next.name);
  const [lost] = cluster.requests;
  lost.fail(new ApiError(504, 'no reply'));
  cluster.frozen.clear();
  simulation.pass(3000);
  await simulation.drive((request) => request === lost);
  simulation.pass(1000);
  await simulation.drive((request) => request === lost);
  await simulation.calm(false);
  assert.deepEqual(startedIn(simulation), [holder, next]);
});

test('a follower whose pod watch froze finds the pods of a deleted run when it takes over', async () => {
  const simulation = new Simulation(1, SETUPS['one queue']);
  const [holder] = [1, 2].map(() => simulation.create({ env: 'a', held: true }));
  simulation.failOver();
  const follower = simulation.addReplica();
  follower.caches.pods.frozen = true;
  await simulation.drive();
  for (const _ of ['TaskRun', 'pod']) simulation.advance(holder, false);
  simulation.delete(holder);
  await simulation.drive();
  simulation.failOver(follower);
  await simulation.drive();
  assert.deepEqual(startedIn(simulation), [holder]);
  await simulation.calm(true);
  assert.equal(startedIn(simulation).length, 2);
});

for (const strategy of ['Queue', 'Cancel']) {
  test(`${strategy}: adding a param to the key lets a run that is under way finish, and keeps its slot`, async () => {
    const simulation = new Simulation(1, { env: byEnv({ strategy, limit: 1 }) });
    const { cluster, runOf } = simulation;
    simulation.failOver();
    const holder = simulation.create({ env: 'a', held: true });
    await simulation.calm(false);

    const params = [{ name: 'env' }, { name: 'app' }];
    const spec = { params, key: '$(params.env)-$(params.app)' };
    cluster.put('concurrencycontrols', 'env', { metadata: { generation: 2 }, spec });
    const next = simulation.create({ env: 'a', held: true });
    cluster.put('pipelineruns', next.name, { spec: { params: params.map(({ name }) => ({ name, value: 'a' })) } });
    await simulation.calm(false);
    assert.deepEqual([runOf(holder).spec.status, runOf(next).spec.status], [undefined, PENDING]);

    await simulation.calm(true);
    assert.deepEqual(startedIn(simulation), [holder, next]);
  });
}

test('a deleted run that a finalizer holds keeps its slot while its TaskRun can start a pod, whoever leads', async () => {
  const simulation = new Simulation(1, SETUPS['one queue']);
  const [holder, next] = [1, 2].map(() => simulation.create({ env: 'a', held: true }));
  simulation.failOver();
  const follower = simulation.addReplica();
  await simulation.drive();
  simulation.advance(holder, false);
  simulation.deleteHeld(holder);
  for (const change of [
    () => {},
    () => simulation.failOver(follower),
    () => simulation.failOver(simulation.addReplica()),
  ]) {
    change();
    await simulation.drive();
    simulation.pass(60_000);
    await simulation.drive();
    assert.deepEqual(startedIn(simulation), [holder]);
  }
  await simulation.calm(true);
  assert.deepEqual(startedIn(simulation), [holder, next]);
});

/** A run that takes its env from a Pipeline that cannot be read, and a newer one that names that env. */
function behindUnreadablePipeline() {
  const simulation = new Simulation(1, SETUPS['one queue']);
  const { cluster } = simulation;
  cluster.put('pipelines', 'ship', { spec: { params: [{ name: 'env', default: 'a' }] } });
  cluster.unreadable.add('ship');
  const older = simulation.create({ env: 'a', held: true });
  simulation.pass(1000);
  const newer = simulation.create({ env: 'a', held: true });
  cluster.put('pipelineruns', older.name, { spec: { params: [], pipelineRef: { name: 'ship' } } });
  simulation.failOver();
  async function wait(seconds: number) {
    for (let second = 0; second < seconds; second++) await simulation.drive().then(() => simulation.pass(1000));
  }
  return { simulation, cluster, older, newer, wait };
}

test('a Pipeline that cannot be read holds other runs up for ten seconds, and its run starts once it can', async () => {
  const { simulation, cluster, older, newer, wait } = behindUnreadablePipeline();
  cluster.passedOver.add(older.name);
  await wait(9);
  assert.deepEqual(startedIn(simulation), []);
  await wait(3);
  assert.deepEqual(startedIn(simulation), [newer]);
  cluster.unreadable.clear();
  await wait(10);
  assert.deepEqual(startedIn(simulation), [newer]);
  await simulation.calm(true);
  assert.deepEqual(startedIn(simulation), [older, newer]);
});

test('a run keeps its turn through an outage of the API server that also hides its Pipeline', async () => {
  const { simulation, cluster, older, wait } = behindUnreadablePipeline();
  cluster.unreadable.add(older.name);
  await wait(60);
  cluster.unreadable.clear();
  await wait(1);
  assert.deepEqual(startedIn(simulation), [older]);
});

for (const part of ['metadata', 'spec']) {
  test(`a webhook that undoes a write to ${part} is tried less and less often`, async () => {
    const simulation = new Simulation(1, SETUPS['one queue']);
    const { cluster } = simulation;
    const run = simulation.create({ env: 'a', held: true });
    let undone = 0;
    cluster.mutate = (patch) => (patch[part] ? (undone++, { ...patch, [part]: {} }) : patch);
    simulation.failOver();
    for (let second = 0; second < 100; second++) await simulation.drive().then(() => simulation.pass(1000));
    // At once, and after 2, 4, 8, 16, 32 and 64 s.
    assert.equal(undone, 7);
    cluster.mutate = (patch) => patch;
    await simulation.calm(false);
    assert.deepEqual(startedIn(simulation), [run]);
  });
}
