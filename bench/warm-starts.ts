// A model of a large fleet in three zones: how many jobs start warm, and how many disks that takes. Each slot makes its
// next pod as it deletes the last, as ARC does. `npm run test:real -- arc-slots` measures beside the real ARC.
import { setTimeout as sleep } from 'node:timers/promises';
import { startController } from '../test/support/controller';
import { eventually } from '../test/support/eventually';
import { startJob } from '../test/support/pools';
import { report, sizeOf } from './report';
import { addClass, inParallel, onCluster } from './support/volumes';

const JOBS = sizeOf('JOBS', 500);
const SLOTS = sizeOf('SLOTS', 20);
const JOB_MS = sizeOf('JOB_MS', 2000);
const STOP_MS = sizeOf('STOP_MS', 1000);

void onCluster(async (cluster, provisioner) => {
  async function run(pool: string, gated: boolean) {
    const used = new Set<string>();
    const stopping = [];
    let warm = 0;
    await inParallel(JOBS, SLOTS, async (index) => {
      const job = await startJob(cluster, pool, { gated });
      if (index >= SLOTS && used.has(job.volume)) warm++;
      used.add(job.volume);
      // From half to one and a half times JOB_MS, the same in every run.
      await sleep(JOB_MS * (0.5 + ((index * 0.618) % 1)));
      await cluster.delete('Pod', job.key);
      stopping.push(sleep(STOP_MS).then(job.end));
    });
    await Promise.all(stopping);
    return { warm: warm / (JOBS - SLOTS), disks: provisioner.made(pool).length };
  }

  await addClass(cluster, 'model', { managed: false });
  const stopModel = await cluster.watch('PersistentVolume', ({ metadata, spec, status }) => {
    if (status.phase !== 'Released' || !spec.claimRef) return;
    const unbind = { metadata: { resourceVersion: metadata.resourceVersion }, spec: { claimRef: null } };
    cluster.patch('PersistentVolume', metadata.name, unbind).catch(() => {});
  });
  const model = await run('model', false);
  stopModel();

  const controller = await startController(cluster);
  for (const [pool, placement] of [
    ['scheduler', 'Scheduler'],
    ['warmest-first', 'WarmestFirst'],
  ]) {
    await addClass(cluster, pool, { spec: { placement } });
    await eventually(async () => (await controller.metric('warmfleet_pool_ready', { pool })) === 1);
    const gated = placement === 'WarmestFirst';
    const { warm, disks } = await run(pool, gated);
    const percent = (share: number) => `${(100 * share).toFixed(1)}%`;
    const setting = `${placement}, a model of ${JOBS} jobs on ${SLOTS} slots in 3 zones`;
    report({
      measure: `Warm starts once the slots have filled: ${setting}`,
      ours: percent(warm),
      baseline: `${percent(model.warm)} for a model of ARC's recycler`,
      ...(gated && { target: 'at least 99%', met: warm >= 0.99 }),
    });
    report({
      measure: `Disks made: ${setting}`,
      ours: String(disks),
      baseline: `${model.disks} for a model of ARC's recycler`,
      ratio: disks / model.disks,
      ...(gated && { target: 'at most 1.25 per slot', met: disks <= 1.25 * SLOTS }),
    });
  }
  await controller.stop();
});
