// The time to finish a queue of 48 jobs on 4 runners, beside both of ARC's controllers. ARC's own recycler, which only a
// RunnerSet has, is the baseline. Each test is a row, so WARMFLEET_REAL_ONLY='recycler|WarmestFirst' chooses rows.
// With DOCKER=1 the runners are as they come: with a Docker sidecar, and keeping the default folders.
import { ApiObject, JsonPatch } from 'cdk8s';
import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { median } from '../../bench/report';
import { CacheFolder, Placement } from '../../constructs';
import { startArc } from './support/arc';
import { HOSTPATH_DRIVER, startCsiDriver } from './support/csi';
import { addFleet, addPool, chartFor, deploy, startWarmfleet } from './support/fleet';
import { cluster, inClusterDir } from './support/node';
import { newFilesystem } from './support/sandbox';
import { isWarm, observe, runBurst, STEPS } from './support/warmth';

const SLOTS = 4;
const JOBS = Number(process.env.JOBS ?? 48);
const COLD_SECONDS = 20;
const DOCKER = Boolean(process.env.DOCKER);
const FLEET = { slots: SLOTS, ...(DOCKER && { containerMode: undefined }) };
const BASELINE = "RunnerSet with ARC's own recycler";

const [figures, starts] = [{}, {}];
let github;

before(async () => {
  // The driver's disks are folders. On the node's own filesystem, a flush of one would write out every pod's files.
  symlinkSync(newFilesystem(), inClusterDir('disks'));
  [github] = await Promise.all([startArc({ docker: DOCKER }), startCsiDriver(), startWarmfleet()]);
});
after(() => {
  const ofBaseline = (row) =>
    figures[BASELINE] && Number((row['all jobs (s)'] / figures[BASELINE]['all jobs (s)']).toFixed(2));
  for (const row of Object.values(figures)) row["of ARC's time"] = ofBaseline(row);
  console.table(figures);
  console.log("Seconds from a pod's creation, median of the last half of the jobs:");
  console.table(starts);
});

async function measure(title: string, chart) {
  const seen = await observe(`${chart.namespace}-builds`);
  const remove = await deploy(chart);
  const jobs = await runBurst(github, chart.namespace, JOBS, COLD_SECONDS);
  const timesOf = (job) => ({ ...seen.pods.get(job.runner), 'job started': job.startedAt });
  const later = jobs.slice(JOBS / 2).map(timesOf);
  const secondsTo = (step: string) =>
    Math.round(median(later.map((times) => times[step] - times['created'])) / 100) / 10;
  starts[title] = Object.fromEntries(
    [...Object.keys(STEPS).slice(1), 'job started'].map((step) => [step, secondsTo(step)]),
  );
  const began = Math.min(...jobs.map((job) => timesOf(job)['created']));
  const livingAt = (time: number) => jobs.filter((job) => timesOf(job)['created'] <= time && time < job.completedAt);
  const result = { warm: jobs.filter(isWarm).length, disks: seen.disksMade };
  figures[title] = {
    ...result,
    'most runners': Math.max(...jobs.map((job) => livingAt(timesOf(job)['created']).length)),
    attaches: seen.attaches,
    'scheduler errors': jobs.filter((job) => seen.backedOff.has(job.runner)).length,
    'all jobs (s)': Math.round((Math.max(...jobs.map((job) => job.completedAt)) - began) / 1000),
  };
  // A whole run takes 20 minutes, so each row is shown as it ends.
  console.log(title, JSON.stringify({ ...figures[title], ...starts[title] }));
  await remove();
  const pool = await cluster.get('CachePool', `${chart.namespace}-builds`);
  figures[title]['why cold'] = JSON.stringify(pool?.status.coldReasons);
  return result;
}

test(BASELINE, async ({ name }) => {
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
  const { apiObject } = addFleet(chart, 'RunnerSet', { ...FLEET, securityContext: { fsGroup: 1001 } });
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
      const keep = DOCKER ? undefined : [CacheFolder.NPM];
      addFleet(chart, kind, { ...FLEET, cache: { pool: addPool(chart, { placement }), keep } });
      const { warm, disks } = await measure(name, chart);
      // Without a gate, a slot needs a second disk while its first is being released. ARC's legacy controller sometimes
      // starts one runner too many, whose job is then cold.
      const fewest = JOBS - (kind === 'RunnerSet' ? disks : SLOTS);
      const [leastWarm, mostDisks] = placement === Placement.WARMEST_FIRST ? [fewest, SLOTS + 1] : [1, 3 * SLOTS];
      assert.ok(warm >= leastWarm && disks <= mostDisks, `${warm} warm jobs on ${disks} disks`);
    });
  }
}

test('RunnerScaleSet with no cache', async ({ name }) => {
  const chart = chartFor('no-cache');
  addFleet(chart, 'RunnerScaleSet', FLEET);
  assert.deepEqual(await measure(name, chart), { warm: 0, disks: 0 });
});
