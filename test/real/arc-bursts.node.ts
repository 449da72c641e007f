import assert from 'node:assert/strict';
import { test } from 'node:test';
import { CacheFolder } from '../../constructs';
import { eventually } from '../support/eventually';
import { startArc } from './support/arc';
import { startCsiDriver } from './support/csi';
import { addFleet, addPool, chartFor, deploy, startWarmfleet } from './support/fleet';
import { cluster } from './support/node';
import { isWarm, observe, runBurst } from './support/warmth';

test("with the defaults, a scale set's second and third bursts have no cold job and delete no disk", async (t) => {
  const [github] = await Promise.all([startArc({ legacy: false }), startCsiDriver(), startWarmfleet()]);
  const chart = chartFor('bursts');
  const pool = addPool(chart);
  addFleet(chart, 'RunnerScaleSet', { slots: 4, cache: { pool, keep: [CacheFolder.NPM] } });
  const seen = await observe(pool.name);
  await deploy(chart);

  const cold = [];
  for (let burst = 0; burst < 3; burst++) {
    cold.push((await runBurst(github, 'bursts', 12)).filter((job) => !isWarm(job)).length);
    const isIdle = ({ status }) => status.phase === 'Available';
    await eventually(async () => (await cluster.list('PersistentVolume')).every(isIdle), {
      within: 300_000,
      every: 500,
    });
  }
  t.diagnostic(`Cold jobs of 12: ${cold.join(', ')}. Disks made: ${seen.disksMade}. Deleted: ${seen.disksDeleted}.`);
  assert.deepEqual({ cold: cold.slice(1), deleted: seen.disksDeleted }, { cold: [0, 0], deleted: 0 });
});
