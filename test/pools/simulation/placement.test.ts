import assert from 'node:assert/strict';
import { test } from 'node:test';
import { WorkQueue } from '../../../controller/kube/work-queue';
import { keyOf } from './api-server';
import { CLAIMS, DRIVER, PODS, VOLUMES } from './kubernetes';
import { HOUR, MINUTE, SECOND, Simulation } from './simulation';

/** A pool that places its disks, on a cloud whose kubelets report every 10 s. Nodes are given as `[zone, CPUs]`. */
async function simulate(nodes: [string, number][], spec = {}, leaseDuration = undefined) {
  const sim = new Simulation(undefined, leaseDuration);
  sim.api.delete('nodes', 'node-a');
  nodes.forEach(([zone, cpu], index) => sim.addNode(`node-${index}`, zone, cpu));
  Object.assign(sim.kubernetes.node, { attach: 4 * SECOND, report: 10 * SECOND });
  await sim.addPool('ci', { placement: 'WarmestFirst', ...spec });
  return sim;
}

const nodesIn = (zones: string, cpu: number) => zones.split('').map((zone): [string, number] => [zone, cpu]);
const phaseOf = (sim, { disk }) => sim.api.get(VOLUMES, disk).status.phase;
const taint = (sim, node: string, key?: string) =>
  sim.api.patch('nodes', node, { spec: { taints: key ? [{ key, effect: 'NoSchedule' }] : [] } });

test('one runner keeps to one disk and one node, however long its queue', async () => {
  const sim = await simulate(nodesIn('aaab', 4));
  const jobs = await sim.burst('ci', 1, 20, () => ({ lasts: 5 * SECOND, stopping: 12 * SECOND }));
  assert.deepEqual(
    [sim.kubernetes.made, sim.kubernetes.attaches, new Set(jobs.map(({ node }) => node)).size],
    [1, 1, 1],
  );
});

test('a long queue grows the pool until its pods no longer wait for disks, and no further', async () => {
  const sim = await simulate(nodesIn('a', 20));
  // A pod that waits for the last one's disk starts 20 s late, on top of up to 10 s for the kubelet's report.
  const jobs = await sim.burst('ci', 4, 24, () => ({ lasts: 20 * SECOND, stopping: 20 * SECOND }));
  const slowestOf = (round: number) =>
    Math.max(...jobs.filter((_, index) => index % 24 === round).map(({ waited }) => waited));
  assert.deepEqual([slowestOf(1) > 20 * SECOND, slowestOf(23) <= 11 * SECOND], [true, true]);
  assert.ok(sim.kubernetes.made <= 8, `made ${sim.kubernetes.made}`);
});

test('a short queue with quick hand-overs does not grow the pool', async () => {
  const sim = await simulate(nodesIn('a', 20));
  await sim.burst('ci', 4, 12, () => ({ lasts: SECOND * (2 + sim.dice.below(5)), stopping: 2 * SECOND }));
  assert.equal(sim.kubernetes.made, 4);
});

test('a disk that came back as the scheduler chose a new one is not said to be in the wrong zone', async () => {
  for (const [idleFor, reason] of [
    [0, 'DiskReturning'],
    [MINUTE, 'WrongZone'],
  ] as const) {
    const sim = await simulate(nodesIn('a', 4), { placement: undefined });
    const first = await sim.finish(sim.job('ci'));
    while (phaseOf(sim, first) !== 'Available') await sim.pass(100);
    await sim.pass(idleFor);
    taint(sim, 'node-0', 'full');
    sim.addNode('node-1', 'b', 4);
    await sim.run('ci');
    assert.deepEqual(sim.status('ci').coldReasons, { NoIdleDisk: 1, [reason]: 1 });
  }
});

test('every waiting pod gets one of the disks that come back at once, when its own is late', async () => {
  const sim = await simulate(nodesIn('a', 20));
  const three = (options) => Promise.all([1, 2, 3].map(() => sim.job('ci', options)));
  const others = three({ lasts: 50 * SECOND, stopping: 0 });
  await sim.finish(three({ stopping: HOUR }));
  const waits = (await sim.finish(three({}))).map(({ waited }) => waited);
  await others;
  assert.ok(sim.kubernetes.made === 6 && Math.max(...waits) < 45 * SECOND, `they waited ${waits.join()} ms`);
});

test('a change to one disk wakes only the pod that waits for it, of 30', async (t) => {
  const sim = await simulate(nodesIn('a', 60), { detachWait: '5m' });
  const thirty = (options) => Promise.all(Array.from({ length: 30 }, () => sim.job('ci', options)));
  const [{ disk }] = await sim.finish(thirty({ stopping: HOUR }));
  void thirty({});
  await sim.pass(10 * SECOND);
  const { mock } = t.mock.method(WorkQueue.prototype, 'add');
  sim.api.patch(VOLUMES, disk, { metadata: { annotations: { changed: 'yes' } } });
  await sim.pass(SECOND);
  const waiting = sim.api.all(PODS).filter(({ spec }) => spec.schedulingGates?.length);
  assert.deepEqual([waiting.length, mock.calls.filter((call) => call.this.name === 'gates').length], [30, 1]);
});

for (const attaches of [true, false]) {
  test(`a disk that ${attaches ? 'is' : 'is never'} attached waits for the containers of a pod that was forced away`, async () => {
    const sim = await simulate(nodesIn('a', 4));
    if (!attaches) sim.api.create('csidrivers', { metadata: { name: DRIVER }, spec: { attachRequired: false } });
    const forced = await sim.finish(sim.job('ci', { forced: true, stopping: 30 * SECOND }));
    await sim.pass(28 * SECOND);
    assert.equal(phaseOf(sim, forced), 'Released');
    await sim.pass(20 * SECOND);
    assert.equal(phaseOf(sim, forced), 'Available');
  });
}

test('a disk that is never attached waits for a pod that was forced away before the controller started', async () => {
  const sim = await simulate(nodesIn('a', 4), {}, 15 * SECOND);
  sim.api.create('csidrivers', { metadata: { name: DRIVER }, spec: { attachRequired: false } });
  const forced = await sim.finish(sim.job('ci', { forced: true, stopping: 30 * SECOND }));
  sim.restart();
  await sim.pass(28 * SECOND);
  assert.equal(phaseOf(sim, forced), 'Released');
  await sim.pass(20 * SECOND);
  assert.equal(phaseOf(sim, forced), 'Available');
});

test('a disk that is never attached waits until the node of a pod that was forced away is back', async () => {
  const sim = await simulate(nodesIn('a', 4));
  sim.api.create('csidrivers', { metadata: { name: DRIVER }, spec: { attachRequired: false } });
  const forced = await sim.finish(sim.job('ci', { forced: true, stopping: 10 * MINUTE + 30 * SECOND }));
  taint(sim, 'node-0', 'node.kubernetes.io/unreachable');
  await sim.pass(10 * MINUTE);
  taint(sim, 'node-0');
  await sim.pass(2 * MINUTE);
  assert.equal(phaseOf(sim, forced), 'Available');
});

test('a disk on a node that is being drained is offered only once it is detached', async () => {
  const sim = await simulate(nodesIn('a', 4));
  sim.kubernetes.driver.detach = 5 * MINUTE;
  const job = await sim.finish(sim.job('ci'));
  taint(sim, 'node-0', 'karpenter.sh/disrupted');
  await sim.pass(4 * MINUTE);
  assert.equal(phaseOf(sim, job), 'Released');
  await sim.pass(2 * MINUTE);
  assert.equal(phaseOf(sim, job), 'Available');
});

test('a disk whose job was cut short is not kept in the place of an older one', async () => {
  const sim = await simulate(nodesIn('a', 4));
  const [sound] = await sim.finish(Promise.all([sim.job('ci'), sim.job('ci', { result: 'started', lasts: HOUR })]));
  await sim.pass(MINUTE);
  sim.api.patch('cachepools', 'ci', { spec: { maxIdle: 1 } });
  await sim.pass(MINUTE);
  assert.deepEqual([...sim.kubernetes.disks.keys()], [sound.disk]);
});

/** Adds a node of one CPU for each unschedulable pod, in the zone of its disk or else in zone a. */
function autoscale(sim) {
  const served = new Set();
  sim.api.listeners.push((plural, _, pod) => {
    if (plural !== PODS || pod?.status.conditions?.[0].reason !== 'Unschedulable' || served.has(keyOf(pod))) return;
    const name = `added-${served.add(keyOf(pod)).size}`;
    const volume = sim.api.get(VOLUMES, sim.kubernetes.claimOf(pod).spec.volumeName);
    const zone = volume?.spec.nodeAffinity.required.nodeSelectorTerms[0].matchExpressions[0].values[0] ?? 'a';
    sim.clock.after(MINUTE, () => sim.addNode(name, zone, 1));
  });
}

test('a node with room for one pod of a burst hides no warm disk in another zone from the rest', async () => {
  const sim = await simulate(nodesIn('aabbcc', 1));
  await sim.burst('ci', 6);
  for (let node = 1; node < 6; node++) sim.api.delete('nodes', `node-${node}`);
  autoscale(sim);
  const jobs = await sim.burst('ci', 6, 1, () => ({ lasts: 10 * MINUTE }));
  assert.deepEqual([jobs.filter(({ warm }) => warm).length, sim.events('DiskGivenUp')], [6, []]);
});

test('a pod gives its disk up soon after a node in another zone has room, and one node frees one pod', async () => {
  const sim = await simulate(nodesIn('aa', 1));
  await sim.burst('ci', 2);
  for (const node of ['node-0', 'node-1']) sim.api.delete('nodes', node);
  for (let count = 0; count < 2; count++) void sim.job('ci', { lasts: HOUR });
  await sim.pass(MINUTE);
  assert.equal(sim.events('DiskGivenUp').length, 0);
  sim.addNode('elsewhere', 'b', 1);
  await sim.pass(35 * SECOND);
  const nodes = sim.api.all(PODS).flatMap(({ spec }) => spec.nodeName ?? []);
  assert.deepEqual([sim.events('DiskGivenUp').length, nodes], [1, ['elsewhere']]);
});

test('a pod gives up a disk whose zone gets no node, so that the autoscaler can try another', async () => {
  const sim = await simulate(nodesIn('a', 1));
  await sim.run('ci');
  sim.api.delete('nodes', 'node-0');
  void sim.job('ci');
  await sim.pass(115 * SECOND);
  assert.equal(sim.events('DiskGivenUp').length, 0);
  await sim.pass(10 * SECOND);
  assert.deepEqual([sim.events('DiskGivenUp').length, sim.api.all(CLAIMS)[0].spec.volumeName], [1, undefined]);
});

test('a pod keeps its disk while a node beside it is starting', async () => {
  const sim = await simulate(nodesIn('a', 1));
  const { disk } = await sim.run('ci');
  sim.api.delete('nodes', 'node-0');
  const job = sim.job('ci');
  await sim.pass(30 * SECOND);
  sim.addNode('elsewhere', 'b', 1);
  sim.addNode('starting', 'a', 1);
  taint(sim, 'starting', 'node.kubernetes.io/not-ready');
  sim.kubernetes.fullNodes.add('starting');
  await sim.pass(MINUTE);
  sim.kubernetes.fullNodes.clear();
  taint(sim, 'starting');
  assert.equal((await sim.finish(job)).disk, disk);
});

test('a disk that is reserved for the node that the scheduler chose is kept, whatever the pod’s condition says', async () => {
  const sim = await simulate(nodesIn('a', 1), { snapshots: { className: 'any' } });
  await sim.run('ci');
  const busy = sim.job('ci', { lasts: 4 * MINUTE });
  await sim.pass(30 * SECOND);
  sim.kubernetes.driver.restore = Infinity;
  void sim.job('ci');
  await sim.pass(3 * MINUTE);
  sim.addNode('added', 'a', 1);
  await sim.pass(SECOND);
  // The scheduler is slow to bind the pod, and leaves it Unschedulable meanwhile.
  for (const node of ['node-0', 'added']) sim.kubernetes.fullNodes.add(node);
  const { disk } = await sim.finish(busy);
  await sim.pass(5 * MINUTE);
  assert.deepEqual([sim.events('DiskGivenUp'), phaseOf(sim, { disk })], [[], 'Bound']);
});
