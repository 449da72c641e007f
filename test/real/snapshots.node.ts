// The real hostpath CSI driver with its sidecars, the real ARC and real pods, under a confined controller.
import { App } from 'cdk8s';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { AfterJob, CacheFolder, Placement, WarmfleetController } from '../../constructs';
import { eventually } from '../support/eventually';
import { startArc } from './support/arc';
import { startCsiDriver } from './support/csi';
import { addFleet, addPool, chartFor, deploy, startWarmfleet } from './support/fleet';
import { cluster } from './support/node';

const soon = (check) => eventually(check, { within: 240_000, every: 500 });

test("a pull request in another namespace reads main's files, and main never sees the pull request's", async (t) => {
  const [github, driver] = await Promise.all([startArc(), startCsiDriver({ snapshots: true }), startWarmfleet()]);
  const app = new App();
  const controller = WarmfleetController.existing();
  const [main, pulls] = [chartFor('main', app), chartFor('pulls', app)];
  const trusted = addPool(main, { controller, snapshots: {}, afterJob: AfterJob.REUSE_IF_PASSED });
  const clones = addPool(pulls, {
    controller,
    cloneFrom: trusted,
    afterJob: AfterJob.DISCARD,
    placement: Placement.WARMEST_FIRST,
    spares: 1,
  });
  addFleet(main, 'RunnerScaleSet', { cache: { pool: trusted, keep: [CacheFolder.NPM] } });
  addFleet(pulls, 'RunnerScaleSet', { slots: 2, cache: { pool: clones, keep: [CacheFolder.NPM] } });
  const removals = [await deploy(main), await deploy(pulls)];

  /** Resolves to the files that the job found. */
  async function job(fleet: string, file: string, exitCode = 0) {
    const { output } = await github.run(
      fleet,
      `echo "found: $(ls /cache/npm | xargs)."; touch /cache/npm/${file}; exit ${exitCode}`,
    );
    return { output, found: /found: (.*)\./.exec(output)[1] };
  }

  assert.equal((await job('main', 'from-main')).found, '');
  await soon(async () => (await cluster.get('CachePool', clones.name)).status.idle === 1);
  for (const { found, output } of await Promise.all([1, 2, 3].map((number) => job('pulls', `from-pull-${number}`)))) {
    assert.equal(found, 'from-main');
    assert.match(output, /clone/);
    t.diagnostic(/warmfleet.*/.exec(output)[0]);
  }
  assert.equal((await job('main', 'from-failed-job', 1)).found, 'from-main');
  assert.equal((await job('main', 'again')).found, 'from-main');

  // The legacy kinds' CRDs have to keep the claim's dataSourceRef too.
  for (const kind of ['RunnerSet', 'RunnerDeployment'] as const) {
    const chart = chartFor(kind.toLowerCase(), app);
    const pool = addPool(chart, { controller, cloneFrom: trusted, afterJob: AfterJob.DISCARD });
    addFleet(chart, kind, { cache: { pool, keep: [CacheFolder.NPM] } });
    await cluster.apply([trusted.apiObject.toJson()]);
    const remove = await deploy(chart);
    assert.equal((await job(chart.namespace, 'from-legacy')).found, 'from-main');
    await remove();
  }

  await Promise.all(removals.map((remove) => remove()));
  await cluster.kubectl(['delete', 'cachepools', '--all', '--timeout=4m']);
  await soon(async () => {
    const { Volumes, Snapshots } = driver.state();
    const kinds = ['PersistentVolume', 'PersistentVolumeClaim', 'VolumeSnapshot', 'VolumeSnapshotContent'];
    assert.deepEqual(
      [Volumes ?? [], Snapshots ?? [], ...(await Promise.all(kinds.map((kind) => cluster.list(kind))))].flat(),
      [],
    );
  });
});
