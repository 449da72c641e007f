// The controller's memory, CPU and start-up as a pool grows tenfold. Every volume has a claim and a pod. Linux only.
import { readFileSync } from 'node:fs';
import { startController } from '../test/support/controller';
import { eventually } from '../test/support/eventually';
import { report, sizeOf } from './report';
import { addClass, addVolume, inParallel, onCluster, podOn, watchPhases } from './support/volumes';

const LARGE = sizeOf('VOLUMES', 10_000);
const SMALL = LARGE / 10;
const REUSES = sizeOf('REUSES', 1000);
const SLOTS = 8;
const pool = 'builds';

const cpuMilliseconds = (pid: number) => {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ').slice(13);
  return 10 * (Number(user) + Number(system));
};
const peakMebibytes = (pid: number) =>
  Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;

void onCluster(async (cluster) => {
  const { reached, reuse, stop } = await watchPhases(cluster);
  await addClass(cluster, pool);
  await inParallel(SLOTS, SLOTS, (slot) => addVolume(cluster, pool, `slot-${slot}`));
  let size = 0;

  async function measure(volumes: number) {
    const names = Array.from({ length: volumes - size }, () => `pvc-${crypto.randomUUID()}`);
    // In two passes: a claim that overtakes its volume has to wait for the binder's resync.
    await inParallel(names.length, 16, (index) => addVolume(cluster, pool, names[index]));
    await Promise.all(names.map((name) => reached(name, 'Available')));
    await inParallel(names.length, 16, (index) => cluster.create(podOn(pool, names[index])));
    await Promise.all(names.map((name) => reached(name, 'Bound')));
    size = volumes;

    const began = performance.now();
    const controller = await startController(cluster);
    const startUp = (performance.now() - began) / 1000;
    const { pid } = controller.child;
    await eventually(async () => (await controller.metric('warmfleet_disks', { state: 'in_use' })) === volumes);
    const churn = (count: number) => inParallel(count, SLOTS, (_, slot) => reuse(pool, `slot-${slot}`));
    await churn(REUSES / 5);
    const before = cpuMilliseconds(pid);
    await churn(REUSES);
    const figures = { startUp, cpu: (cpuMilliseconds(pid) - before) / REUSES, memory: peakMebibytes(pid) };
    await controller.stop();
    return figures;
  }

  const [small, large] = [await measure(SMALL), await measure(LARGE)];
  stop();
  for (const [figure, measure, unit, target, met] of [
    ['memory', 'Peak resident memory', 'MiB', 'at most 160 MiB', large.memory <= 160],
    ['cpu', 'CPU per reuse', 'ms', 'within 1.5 times', large.cpu <= 1.5 * small.cpu],
    ['startUp', 'Start-up', 's', 'within 10 times', large.startUp <= 10 * small.startUp],
  ] as const) {
    report({
      measure: `${measure} with ${LARGE} volumes, claims and pods`,
      ours: `${large[figure].toFixed(1)} ${unit}`,
      baseline: `${small[figure].toFixed(1)} ${unit} with ${SMALL}`,
      ratio: large[figure] / small[figure],
      target,
      met,
    });
  }
});
