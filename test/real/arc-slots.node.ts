// 24 jobs on 4 slots, beside both of ARC's controllers. ARC's own recycler, which only a RunnerSet has, is the baseline.
import { ApiObject, JsonPatch } from 'cdk8s';
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { CacheFolder, Placement } from '../../constructs';
import { startArc } from './support/arc';
import { HOSTPATH_DRIVER, startCsiDriver } from './support/csi';
import { addFleet, addPool, chartFor, deploy, startWarmfleet } from './support/fleet';
import { cluster } from './support/node';
import { isWarm, observe, runBurst } from './support/warmth';

const SLOTS = 4;
const JOBS = 24;
const figures = {};
let github;

before(async () => {
  [github] = await Promise.all([startArc(), startCsiDriver(), startWarmfleet()]);
});
after(() => console.table(figures));

async function measure(title: string, chart) {
  const seen = await observe(`${chart.namespace}-builds`);
  const remove = await deploy(chart);
  const jobs = await runBurst(github, chart.namespace, JOBS);
  const later = jobs.slice(SLOTS);
  const waits = later.map((job) => job.startedAt - seen.podCreatedAt.get(job.runner)).sort((a, b) => a - b);
  const result = { warm: later.filter(isWarm).length, disks: seen.disksMade };
  figures[title] = {
    [`warm of ${later.length}`]: result.warm,
    'disks made': result.disks,
    'pod to job, median (s)': Math.round(waits[waits.length / 2] / 100) / 10,
    'all jobs (s)': Math.round((Math.max(...jobs.map((job) => job.completedAt)) - jobs[0].startedAt) / 1000),
  };
  await remove();
  const pool = await cluster.get('CachePool', `${chart.namespace}-builds`);
  figures[title]['why cold'] = JSON.stringify(pool?.status.coldReasons);
  return result;
}

test("RunnerSet with ARC's own recycler", async ({ name }) => {
  const chart = chartFor('recycler');
  const storageClassName = 'recycler-builds';
  new ApiObject(chart, 'class', {
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    metadata: { name: storageClassName },
    provisioner: HOSTPATH_DRIVER,
    reclaimPolicy: 'Retain',
    volumeBindingMode: 'WaitForFirstConsumer',
  });
  const spec = { storageClassName, accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  const { apiObject } = addFleet(chart, 'RunnerSet', { slots: SLOTS, securityContext: { fsGroup: 1001 } });
  apiObject.addJsonPatch(
    JsonPatch.add('/spec/volumeClaimTemplates', [{ metadata: { name: 'cache' }, spec }]),
    JsonPatch.add('/spec/template/spec/containers/0/volumeMounts', [{ name: 'cache', mountPath: '/cache/npm' }]),
  );
  const { warm } = await measure(name, chart);
  assert.ok(warm > 0, 'The baseline reused no disk, so it is set up wrongly.');
});

for (const kind of ['RunnerSet', 'RunnerScaleSet'] as const) {
  for (const placement of [Placement.SCHEDULER, Placement.WARMEST_FIRST]) {
    test(`${kind} with ${placement}`, async ({ name }) => {
      const chart = chartFor(`${kind}-${placement}`.toLowerCase());
      addFleet(chart, kind, { slots: SLOTS, cache: { pool: addPool(chart, { placement }), keep: [CacheFolder.NPM] } });
      const { warm, disks } = await measure(name, chart);
      // Without a gate, a slot needs a second disk while its first is being released.
      const [leastWarm, mostDisks] = placement === Placement.WARMEST_FIRST ? [JOBS - SLOTS, SLOTS + 1] : [1, 3 * SLOTS];
      assert.ok(warm >= leastWarm && disks <= mostDisks, `${warm} warm jobs on ${disks} disks`);
    });
  }
}
