// The controller's memory, CPU and start-up as a pool grows tenfold. Every volume has its records, a claim and a pod. Linux only.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { jobAnnotationOf } from '../lib/api/job-record';
import { formatReport } from '../lib/api/job-report';
import { DISK_ANNOTATION } from '../lib/api/labels';
import { startController } from '../test/support/controller';
import { eventually } from '../test/support/eventually';
import { median, peakMebibytes, report, sizeOf } from './report';
import { addClass, addVolume, inParallel, onCluster, podOn, watchPhases } from './support/volumes';

const LARGE = sizeOf('VOLUMES', 10_000);
const SMALL = LARGE / 10;
const REUSES = sizeOf('REUSES', 500);
const SLOTS = 8;
const FLAT_OUT = 0;
const pool = 'builds';

const repositories = Array.from({ length: 40 }, (_, id) => ({
  id,
  name: `example-org/service-${id}`,
  bytes: 2e9,
  lastUsed: 1_800_000_000,
  hasDefault: true,
}));
const job = {
  result: 'passed',
  warm: true,
  scope: 'branches',
  run: 20_000_000_000,
  attempt: 1,
  job: 'build',
  seconds: 360,
  bytesBefore: 2e9,
  bytes: 2e9,
  pod: 'builder-x7k2p-runner-9fq4w',
  ended: 1_800_000_000,
  waited: 6,
};

/** As much as a volume ever holds: a full report, and ten jobs. */
const RECORDS = {
  [DISK_ANNOTATION]: formatReport({
    disk: { usedBytes: 8e10, freeBytes: 2e10, scopes: 80, keptBytes: 8e10 },
    repositories,
  }),
  ...Object.fromEntries(
    repositories
      .slice(0, 10)
      .map(({ id, name }) => [jobAnnotationOf(id), JSON.stringify({ ...job, repository: name })]),
  ),
};

async function secondsOf(program: string, args: string[]) {
  const began = performance.now();
  const [status] = await once(spawn(program, args, { stdio: ['ignore', 'ignore', 'inherit'] }), 'close');
  assert.equal(status, 0);
  return (performance.now() - began) / 1000;
}

async function measureStatus({ kubeconfig }) {
  const flag = `--kubeconfig=${kubeconfig}`;
  const samples = { ours: [], bare: [] };
  for (let round = 0; round < 3; round++) {
    samples.bare.push(await secondsOf('kubectl', [flag, 'get', '--raw', '/api/v1/persistentvolumes']));
    samples.ours.push(await secondsOf(process.execPath, ['dist/bin/warmfleet.js', 'status', flag]));
  }
  const [ours, bare] = [median(samples.ours), median(samples.bare)];
  report({
    measure: `\`warmfleet status\` with ${LARGE} volumes and their records`,
    ours: `${ours.toFixed(1)} s`,
    baseline: `${bare.toFixed(1)} s for a bare list`,
    ratio: ours / bare,
    target: 'under 5 times',
    met: ours < 5 * bare,
  });
}

const cpuMilliseconds = (pid: number) => {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ').slice(13);
  return 10 * (Number(user) + Number(system));
};

/** Fills a new cluster with so many volumes. A new controller then does the reuses once for each of `paces`. */
const measure = (volumes: number, paces: number[]) =>
  onCluster(async (cluster) => {
    const { reached, reuse, stop } = await watchPhases(cluster);
    await addClass(cluster, pool);
    await inParallel(SLOTS, SLOTS, (slot) => addVolume(cluster, pool, `slot-${slot}`));
    const names = Array.from({ length: volumes }, () => `pvc-${crypto.randomUUID()}`);
    // In two passes: a claim that overtakes its volume has to wait for the binder's resync.
    await inParallel(volumes, 16, (index) => addVolume(cluster, pool, names[index], { annotations: RECORDS }));
    await Promise.all(names.map((name) => reached(name, 'Available')));
    await inParallel(volumes, 16, (index) => cluster.create(podOn(pool, names[index])));
    await Promise.all(names.map((name) => reached(name, 'Bound')));

    /** Begins a reuse at most every `pace` milliseconds. Resolves to the pace that it kept. */
    async function churn(count: number, pace: number) {
      const began = performance.now();
      await inParallel(count, SLOTS, async (index, slot) => {
        await sleep(Math.max(0, began + index * pace - performance.now()));
        await reuse(pool, `slot-${slot}`);
      });
      return (performance.now() - began) / count;
    }

    const results = [];
    for (const wanted of paces) {
      const began = performance.now();
      const controller = await startController(cluster);
      const startUp = (performance.now() - began) / 1000;
      const { pid } = controller.child;
      await eventually(async () => (await controller.metric('warmfleet_disks', { state: 'in_use' })) === volumes);
      await churn(REUSES / 5, FLAT_OUT);
      const before = cpuMilliseconds(pid);
      const pace = await churn(REUSES, wanted);
      results.push({ startUp, pace, cpu: (cpuMilliseconds(pid) - before) / REUSES, memory: peakMebibytes(pid) });
      await controller.stop();
    }
    stop();
    if (volumes === LARGE) await measureStatus(cluster);
    return results;
  });

async function main() {
  const [large] = await measure(LARGE, [FLAT_OUT]);
  // The control plane slows as it grows, and a slower reuse bears more of the controller's steady work.
  const [small, paced] = await measure(SMALL, [FLAT_OUT, large.pace]);

  const cpu = ({ cpu, pace }) => `${cpu.toFixed(1)} ms at ${(1000 / pace).toFixed(1)} a second`;
  const rows = [
    [
      'Peak resident memory',
      'memory',
      small,
      ({ memory }) => `${memory.toFixed(0)} MiB`,
      'at most 160 MiB',
      () => large.memory <= 160,
    ],
    ['CPU per reuse, at the same rate,', 'cpu', paced, cpu, 'within 1.5 times', (ratio) => ratio <= 1.5],
    ['CPU per reuse, flat out,', 'cpu', small, cpu, 'within 1.5 times', (ratio) => ratio <= 1.5],
    [
      'Start-up',
      'startUp',
      small,
      ({ startUp }) => `${startUp.toFixed(1)} s`,
      'within 10 times',
      (ratio) => ratio <= 10,
    ],
  ] as const;
  for (const [name, figure, baseline, show, target, meets] of rows) {
    const ratio = large[figure] / baseline[figure];
    report({
      measure: `${name} with ${LARGE} volumes, claims and pods`,
      ours: show(large),
      baseline: `${show(baseline)} with ${SMALL}`,
      ratio,
      target,
      met: meets(ratio),
    });
  }
}

void main();
