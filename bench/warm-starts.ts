// How many jobs start warm, and how many disks that takes. Each slot starts its next job as the last one ends.
import { setTimeout as sleep } from 'node:timers/promises';
import { startController } from '../test/support/controller';
import { eventually } from '../test/support/eventually';
import { startJob } from '../test/support/pools';
import { report, sizeOf } from './report';
import { addClass, inParallel, onCluster } from './support/volumes';

const JOBS = sizeOf('JOBS', 500);
const SLOTS = sizeOf('SLOTS', 20);
const JOB_MS = sizeOf('JOB_MS', 2000);
const ARC_POLL = 10_000;

void onCluster(async (cluster, provisioner) => {
  async function run(pool: string, gated: boolean) {
    const used = new Set<string>();
    let warm = 0;
    await inParallel(JOBS, SLOTS, async (index) => {
      const job = await startJob(cluster, pool, { gated });
      if (index >= SLOTS && used.has(job.volume)) warm++;
      used.add(job.volume);
      // From half to one and a half times JOB_MS, the same in every run.
      await sleep(JOB_MS * (0.5 + ((index * 0.618) % 1)));
      await job.end();
    });
    return { warm: warm / (JOBS - SLOTS), disks: provisioner.made(pool).length };
  }

  async function unbindReleased() {
    for (const { metadata, status } of await cluster.list('PersistentVolume')) {
      if (status.phase === 'Released')
        await cluster.patch('PersistentVolume', metadata.name, { spec: { claimRef: null } });
    }
  }

  await addClass(cluster, 'polled', { managed: false });
  const poll = setInterval(() => void unbindReleased(), ARC_POLL);
  const polled = await run('polled', false);
  clearInterval(poll);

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
    const setting = `${placement}, ${JOBS} jobs on ${SLOTS} slots in 3 zones`;
    report({
      measure: `Warm starts once the slots have filled: ${setting}`,
      ours: percent(warm),
      baseline: `${percent(polled.warm)} with a 10 s poll`,
      ...(gated && { target: 'at least 99%', met: warm >= 0.99 }),
    });
    report({
      measure: `Disks made: ${setting}`,
      ours: String(disks),
      baseline: `${polled.disks} with a 10 s poll`,
      ratio: disks / polled.disks,
      ...(gated && { target: 'at most 1.25 per slot', met: disks <= 1.25 * SLOTS }),
    });
  }
  await controller.stop();
});
