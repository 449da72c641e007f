import { App, Chart } from 'cdk8s';
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { WarmfleetController } from '../../constructs';
import { scratchFolder } from '../support/processes';

const chart = new Chart(new App(), 'warmfleet');
new WarmfleetController(chart, 'controller', { monitoring: {} });
const { spec } = chart.toJson().find(({ kind }) => kind === 'PrometheusRule');
const [{ rules }] = spec.groups;

const folder = scratchFolder();
writeFileSync(join(folder, 'rules.json'), JSON.stringify(spec));

function promtool(...args: string[]) {
  const { status, stdout, stderr } = spawnSync('promtool', args, { cwd: folder, encoding: 'utf8' });
  assert.equal(status, 0, stdout + stderr);
}

/** For each alert: samples, one a minute, that fire it and that do not. */
const CASES = {
  WarmfleetDown: [{ 'up{pod="a"}': '0x120' }, { 'up{pod="a"}': '0x120', 'up{pod="b"}': '1x120' }],
  WarmfleetLeaderless: [
    { 'warmfleet_leader{lease="l",pod="a"}': '0x120' },
    { 'warmfleet_leader{lease="l",pod="a"}': '0x120', 'warmfleet_leader{lease="l",pod="b"}': '1x120' },
  ],
  WarmfleetCannotWatch: [
    { 'warmfleet_watch_up{resource="pods"}': '0x120' },
    { 'warmfleet_watch_up{resource="pods"}': '1x117 0x2' },
  ],
  WarmfleetWritesFailing: [
    { 'warmfleet_queue_failing{queue="q"}': '1x120' },
    { 'warmfleet_queue_failing{queue="q"}': '0x110 1x9' },
  ],
  WarmfleetPoolNotReady: [{ 'warmfleet_pool_ready{pool="p"}': '0x120' }, { 'warmfleet_pool_ready{pool="p"}': '1x120' }],
  WarmfleetDisksStuck: [{ 'warmfleet_disks_stuck{pool="p"}': '1x120' }, { 'warmfleet_disks_stuck{pool="p"}': '0x120' }],
  WarmfleetMostlyCold: [
    {
      'warmfleet_starts_total{pool="p",start="cold"}': '0+2x120',
      'warmfleet_starts_total{pool="p",start="warm"}': '0+1x120',
    },
    {
      'warmfleet_starts_total{pool="p",start="cold"}': '0+1x120',
      'warmfleet_starts_total{pool="p",start="warm"}': '0+2x120',
    },
  ],
  WarmfleetSnapshotsFailing: [
    { 'warmfleet_snapshot_failures_total{pool="p"}': '0x30 1x30 2x60' },
    { 'warmfleet_snapshot_failures_total{pool="p"}': '0x30 1x90' },
  ],
  WarmfleetSnapshotOld: [
    {
      'warmfleet_snapshot_age_seconds{pool="p"}': '700000+60x120',
      'warmfleet_starts_total{pool="p",start="warm"}': '0+1x120',
    },
    {
      'warmfleet_snapshot_age_seconds{pool="p"}': '700000+60x120',
      'warmfleet_starts_total{pool="p",start="warm"}': '5x120',
    },
  ],
  WarmfleetClonesLate: [
    { 'warmfleet_clones_total{pool="p",outcome="fallback"}': '0x90 4x30' },
    {
      'warmfleet_clones_total{pool="p",outcome="fallback"}': '0x90 2x30',
      'warmfleet_clones_total{pool="p",outcome="job"}': '0+1x120',
    },
  ],
  WarmfleetControlNotReady: [
    { 'warmfleet_control_ready{control="c"}': '0x120' },
    { 'warmfleet_control_ready{control="c"}': '1x120' },
  ],
  WarmfleetRunsStuck: [
    { 'warmfleet_runs_stuck{control="c"}': '1x120' },
    { 'warmfleet_runs_stuck{control="c"}': '0x120' },
  ],
};

test('Prometheus accepts the rules', () => promtool('check', 'rules', 'rules.json'));

for (const { alert } of rules) {
  test(`${alert} fires, and not on its near miss`, () => {
    const tests = CASES[alert].map((samples, index) => ({
      interval: '1m',
      input_series: Object.entries(samples).map(([series, values]) => ({
        series: series.replace('{', '{job="warmfleet/controller",'),
        values,
      })),
      promql_expr_test: [
        {
          expr: `count(ALERTS{alertname="${alert}",alertstate="firing"})`,
          eval_time: '2h',
          exp_samples: index === 0 ? [{ labels: '{}', value: 1 }] : [],
        },
      ],
    }));
    writeFileSync(join(folder, 'test.json'), JSON.stringify({ rule_files: ['rules.json'], tests }));
    promtool('test', 'rules', 'test.json');
  });
}

test('every metric in an alert is one that the controller has', () => {
  const bundle = readFileSync(require.resolve('#controller'), 'utf8');
  const used = JSON.stringify(rules).match(/warmfleet_\w+/g);
  assert.deepEqual(
    used.filter((metric) => !bundle.includes(`"${metric}"`)),
    [],
  );
});
