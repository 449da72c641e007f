import { App, Chart } from 'cdk8s';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { DiskType, WarmfleetController } from '../../constructs';
import { billedPerformanceOf } from '../../lib/drivers';

function configMapOf(dashboard, props = {}) {
  const chart = new Chart(new App(), 'warmfleet');
  new WarmfleetController(chart, 'controller', { ...props, monitoring: { dashboard } });
  return chart.toJson().find(({ data }) => data?.['warmfleet.json']);
}
const modelOf = (dashboard, props = {}) => JSON.parse(configMapOf(dashboard, props).data['warmfleet.json']);
const rowsOf = ({ panels }) => panels.filter(({ type }) => type === 'row').map(({ title }) => title);
const constantsOf = ({ templating }) =>
  templating.list.filter(({ type }) => type === 'constant').map(({ name, query }) => `${name}=${query}`);

test("the dashboard is made only when asked for, where Grafana's sidecar looks", () => {
  assert.equal(configMapOf(undefined), undefined);
  const { namespace, labels } = configMapOf({}).metadata;
  assert.deepEqual([namespace, labels], ['warmfleet', { grafana_dashboard: '1' }]);
  const { metadata } = configMapOf({ namespace: 'grafana', labels: { a: 'b' }, annotations: { folder: 'CI' } });
  assert.deepEqual([metadata.namespace, metadata.labels, metadata.annotations.folder], ['grafana', { a: 'b' }, 'CI']);
});

test('cost is shown only with a price, and Tekton only with concurrency', () => {
  assert.deepEqual(rowsOf(modelOf({})), ['Jobs', 'Disks and snapshots', 'Repositories', 'Tekton']);
  assert.doesNotMatch(JSON.stringify(modelOf({}).panels), /_price/);
  const withoutTekton = modelOf({ diskPrice: 0 }, { concurrency: false });
  assert.deepEqual(rowsOf(withoutTekton), ['Jobs', 'Disks and snapshots', 'Repositories', 'Cost']);
  assert.doesNotMatch(JSON.stringify(withoutTekton), /warmfleet_run/);
});

test("the constants hold the controller's scrape job and the prices", () => {
  assert.deepEqual(constantsOf(modelOf({ diskPrice: 0.08 }, { name: 'a', namespace: 'b' })), [
    'job=b/a',
    'disk_price=0.08',
    'snapshot_price=0.08',
    'iops_price=0.005',
    'throughput_price=0.04',
  ]);
});

test("only the IOPS and throughput beyond a type's baseline are billed", () => {
  const tuned = { iops: 6000, throughput: 500 };
  for (const [{ provisioner, parameters }, iops, throughput] of [
    [DiskType.ebs(), 0, 0],
    [DiskType.ebs(tuned), 3000, 375],
    [DiskType.ebs({ type: 'io2', iops: 6000 }), 6000, 0],
    [DiskType.gce({ type: 'hyperdisk-balanced', ...tuned }), 3000, 360],
    [DiskType.gce({ type: 'hyperdisk-balanced' }), 600, 150],
    [DiskType.gce({ type: 'hyperdisk-balanced', iops: 3000, throughput: 140 }), 0, 0],
    [DiskType.azureDisk({ sku: 'PremiumV2_LRS', ...tuned }), 3000, 375],
    [DiskType.longhorn(), 0, 0],
  ] as const)
    assert.deepEqual(billedPerformanceOf(provisioner, parameters, 100 * 2 ** 30), { iops, throughput });
});

test("Flux's substitution finds nothing to replace", () => {
  assert.doesNotMatch(configMapOf({ diskPrice: 1 }).data['warmfleet.json'], /\$\{/);
});

test('a price that is no number, is negative or would do nothing is refused', () => {
  for (const diskPrice of ['0.08', -1, NaN, Infinity]) {
    assert.throws(() => configMapOf({ diskPrice }), /monitoring\.dashboard\.diskPrice .* not negative/);
  }
  for (const price of ['snapshotPrice', 'iopsPrice', 'throughputPrice'])
    assert.throws(() => configMapOf({ [price]: 0.05 }), new RegExp(`${price} is 0.05.*Set diskPrice too`));
  assert.throws(() => configMapOf(true), /monitoring\.dashboard .* in braces/);
});
