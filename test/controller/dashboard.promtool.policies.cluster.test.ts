// Each of the dashboard's queries, on a real Prometheus that scrapes the real controller at work.
import { App, Chart, Size } from 'cdk8s';
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { CachePool, DiskType, Placement, WarmfleetController } from '../../constructs';
import { formatReport } from '../../lib/api/job-report';
import { openScene, QUEUE } from '../concurrency/scene';
import { startControlPlane } from '../support/control-plane';
import { startController } from '../support/controller';
import { eventually } from '../support/eventually';
import { addZones, podStatus, startJob } from '../support/pools';
import { reservePorts } from '../support/ports';
import { end, launch, scratchFolder } from '../support/processes';
import { DRIVER, startProvisioner } from '../support/provisioner';
import { startSnapshotter } from '../support/snapshotter';
import { startTekton } from '../support/tekton';

const chart = new Chart(new App(), 'warmfleet');
const monitoring = { dashboard: { diskPrice: 0.25, snapshotPrice: 0.125 } };
new CachePool(chart, 'pool', {
  controller: new WarmfleetController(chart, 'controller', { monitoring }),
  name: 'ci',
  namespaces: ['ci'],
  disk: DiskType.custom({ provisioner: DRIVER, parameters: { type: 'gp3', iops: '3064', throughput: '133' } }),
  size: Size.gibibytes(4),
  placement: Placement.WARMEST_FIRST,
  snapshots: {},
});
const objects = chart.toJson();
const { panels, templating } = JSON.parse(objects.find(({ data }) => data?.['warmfleet.json']).data['warmfleet.json']);

/** What Grafana puts in a query when the dashboard is first opened. */
const variables = Object.fromEntries(templating.list.map(({ name, allValue, query }) => [name, allValue ?? query]));
const interpolate = (text: string) =>
  text.replaceAll(/\$(\w+)/g, (_, name) => variables[name] ?? { __range: '1d' }[name]);

const started = [];
let cluster, address;

function startPrometheus(target: string) {
  const folder = scratchFolder();
  const { metadata, spec } = objects.find(({ kind }) => kind === 'PodMonitor');
  const scrape = {
    // As the Prometheus Operator translates the PodMonitor.
    job_name: `${metadata.namespace}/${metadata.name}`,
    honor_labels: spec.podMetricsEndpoints[0].honorLabels,
    scrape_interval: '1s',
    static_configs: [{ targets: [target], labels: { namespace: metadata.namespace } }],
  };
  writeFileSync(join(folder, 'prometheus.json'), JSON.stringify({ scrape_configs: [scrape] }));
  const flags = [`--config.file=${folder}/prometheus.json`, `--storage.tsdb.path=${folder}/data`, '--log.level=error'];
  return launch('prometheus', [...flags, `--web.listen-address=${address}`], { stdio: 'inherit' });
}

async function query(expr: string) {
  const body = new URLSearchParams({ query: interpolate(expr) });
  const { data, error } = await (await fetch(`http://${address}/api/v1/query`, { method: 'POST', body })).json();
  assert.equal(error, undefined);
  return data.result.map(({ metric, value }) => ({ labels: metric, value: Number(value[1]) }));
}

/** Each series of a query, under the name that its legend would show. */
async function seriesOf({ expr, legendFormat }) {
  const series = (await query(expr)).map(({ labels, value }) => [
    legendFormat.replaceAll(/{{(\w+)}}/g, (_, label) => labels[label] ?? assert.fail(`no label ${label}`)),
    value,
  ]);
  assert.equal(new Map(series).size, series.length, 'two series have one name');
  return Object.fromEntries(series);
}

/** Waits for a scrape that began after this call. */
function scraped() {
  const since = Date.now() / 1000;
  return eventually(async () => (await query(`timestamp(up) > ${since} and up == 1`)).length > 0);
}

/** The job was cold, as its scope had been dropped, and leaves 1 GiB. */
async function finishForApi({ key, force }) {
  const [name, bytes] = ['example-org/api', 2 ** 30];
  const ofDisk = formatReport({
    disk: { usedBytes: bytes, freeBytes: 3 * bytes, scopes: 1, keptBytes: bytes },
    drops: [{ reason: 'Full', count: 1 }],
    repositories: [{ id: 1, name, bytes, lastUsed: 0, hasDefault: true }],
  });
  const status = podStatus({ prepare: 'warm', job: 'passed' });
  status.initContainerStatuses[0].state.terminated.message = ofDisk;
  const job = { result: 'passed', repository: name, warm: false, why: 'Evicted' } as const;
  status.containerStatuses[0].state.terminated.message = formatReport({ job });
  await cluster.patch('Pod', key, { status });
  await force();
}

before(async () => {
  cluster = await startControlPlane();
  const provisioner = await startProvisioner(cluster);
  const [snapshotter, tekton] = await Promise.all([startSnapshotter(cluster, provisioner), startTekton(cluster)]);
  started.push(provisioner, snapshotter, tekton);
  await addZones(cluster, ['a']);
  await cluster.apply([
    { kind: 'Namespace', metadata: { name: 'ci' } },
    ...objects.filter(({ kind }) => !['Deployment', 'PodMonitor', 'PrometheusRule'].includes(kind)),
  ]);
  const controller = await startController(cluster);
  address = `127.0.0.1:${(await reservePorts())[0]}`;
  const prometheus = startPrometheus(`127.0.0.1:${controller.logs.find(({ listen }) => listen).listen.port}`);
  started.push(controller, { stop: () => end(prometheus) });
  const reaches = (value: number, metric: string, labels = {}) =>
    eventually(async () => assert.equal(await controller.metric(metric, labels), value, metric));
  await reaches(1, 'warmfleet_pool_ready');
  await scraped();

  // One cold job, whose disk stays with its snapshot.
  const job = (runs = true) => startJob(cluster, 'ci', { runs, gated: true, claim: { size: '4Gi', clone: true } });
  await (await job()).finish('passed');
  await reaches(1, 'warmfleet_snapshots', { state: 'ready' });

  // Twice, because Prometheus sees no increase in a series that begins at 1.
  const scene = await openScene(cluster, tekton, { deploys: QUEUE, previews: { ...QUEUE, strategy: 'Cancel' } }, 'cd');
  for (const round of [1, 2]) {
    const discarded = await job();
    const annotations = { 'warmfleet.dev/discard': 'true' };
    await cluster.patch('PersistentVolume', discarded.volume, { metadata: { annotations } });
    await discarded.finish('passed');
    await reaches(round, 'warmfleet_retirements_total');

    await scene.runs([`first-${round}`, `second-${round}`], { params: { env: `env-${round}` } });
    await scene.waits(`second-${round}`, `first-${round}`);
    await scene.runs([`old-${round}`, `new-${round}`], { control: 'previews', params: { env: `env-${round}` } });
    await reaches(round, 'warmfleet_run_cancellations_total');
    await scraped();
  }
  for (const round of [1, 2]) {
    await finishForApi(await job(false));
    await reaches(round, 'warmfleet_recycle_seconds_count');
    await reaches(1, 'warmfleet_disks', { state: 'idle' });
    await scraped();
  }
});

after(async () => {
  for (const each of started) await each.stop();
  await cluster?.stop();
});

for (const { title, targets = [] } of panels) {
  for (const target of targets) {
    test(`${title}: "${target.legendFormat}" has data`, async () => {
      const series = await seriesOf(target);
      assert.ok(
        Object.values(series).some((value) => value > 0),
        JSON.stringify(series),
      );
    });
  }
}

const shown = async (title: string) =>
  Object.assign({}, ...(await Promise.all(panels.find((panel) => panel.title === title).targets.map(seriesOf))));

test('the panels show what happened', async () => {
  // Two of five jobs, give or take what Prometheus extrapolates.
  const { ci } = await shown('Warm jobs');
  assert.ok(Math.abs(ci - 0.4) < 0.05, ci);
  assert.deepEqual(Object.keys(await shown('Cold jobs per hour, by reason')).sort(), ['Evicted', 'NoIdleDisk']);
  assert.deepEqual(await shown('Largest repositories'), { 'example-org/api': 2 ** 30 });
  assert.deepEqual(await shown('Coldest repositories'), { 'example-org/api': 1 });
  // An idle disk, a parked one and its snapshot, of 4 GiB each. A disk has 64 IOPS and 8 MiB/s beyond its baseline.
  await eventually(async () =>
    assert.deepEqual(await shown('Monthly cost'), { disks: 2, 'IOPS and throughput': 4, 'snapshots, at most': 0.5 }),
  );
  const runs = await shown('Runs');
  assert.deepEqual([runs['cd/deploys running'], runs['cd/deploys waiting']], [2, 2]);
});

test('the list of pools has the pool', async () => {
  const [, series, label] = /^label_values\((.+), (\w+)\)$/.exec(
    templating.list.find(({ name }) => name === 'pool').query,
  );
  assert.deepEqual(
    (await query(series)).map(({ labels }) => labels[label]),
    ['ci'],
  );
});
