// The Grafana dashboard. The build writes it to dist/, so users do not install Grafana's SDK.
// constructs/controller/dashboard.ts fills in the constants, and drops the rows that do not apply.
import * as common from '@grafana/grafana-foundation-sdk/common';
import * as grafana from '@grafana/grafana-foundation-sdk/dashboard';
import { DataqueryBuilder } from '@grafana/grafana-foundation-sdk/prometheus';
import { PanelBuilder as StatBuilder } from '@grafana/grafana-foundation-sdk/stat';
import { PanelBuilder as GraphBuilder } from '@grafana/grafana-foundation-sdk/timeseries';
import { COST_ROW, DASHBOARD_CONSTANTS, TEKTON_ROW } from '../constructs/controller/dashboard';
import { COLD_REASONS } from '../lib/api/cold-reasons';

// Variables are written without braces, because Flux's substitution would empty `${name}`.
const datasource = { type: 'prometheus', uid: '$datasource' };
const JOB = 'job="$job"';
const POOLS = `${JOB},pool=~"$pool"`;
const CONTROL = '{{namespace}}/{{control}}';

/** Jobs are too rare for a window of a few scrapes. */
const WINDOW = '1h';

const count = (by: string, series: string, window = WINDOW) => `sum by (${by}) (increase(${series}[${window}]))`;
/** Two replicas can both have a sample just after a Lease moves, so a sum over them would count twice. */
const level = (by: string, series: string) => `max by (${by}) (${series})`;
const p95 = (by: string, histogram: string, labels: string) =>
  `histogram_quantile(0.95, ${count(`le, ${by}`, `${histogram}_bucket{${labels}}`)})`;
const warmShare = (window: string) =>
  `${count('pool', `warmfleet_starts_total{${POOLS},start="warm"}`, window)} / ` +
  `(${count('pool', `warmfleet_starts_total{${POOLS}}`, window)} > 0)`;

const DISK_BYTES = level('pool, state', `warmfleet_disk_bytes{${POOLS}}`);
const SNAPSHOT_BYTES = level('pool', `warmfleet_snapshot_bytes{${POOLS}}`);
const DISK_COST = `sum by (pool) (${DISK_BYTES}) / 2^30 * $disk_price`;
const SNAPSHOT_COST = `${SNAPSHOT_BYTES} / 2^30 * $snapshot_price`;
const PERFORMANCE_COST =
  `${level('pool', `warmfleet_billed_iops{${POOLS}}`)} * $iops_price + ` +
  `${level('pool', `warmfleet_billed_throughput_bytes{${POOLS}}`)} / 2^20 * $throughput_price`;

const repositoryJobs = (labels = '') =>
  count('repository', `warmfleet_repository_jobs_total{${POOLS}${labels}}`, '$__range');

/** Each query under its legend. */
type Queries = Readonly<Record<string, string>>;

const targetsOf = (queries: Queries) =>
  Object.entries(queries).map(([legend, expr], index) =>
    new DataqueryBuilder()
      .refId(String.fromCodePoint(65 + index))
      .expr(expr)
      .legendFormat(legend),
  );

function graph(title: string, description: string, unit: string, queries: Queries) {
  return new GraphBuilder()
    .title(title)
    .description(description)
    .datasource(datasource)
    .targets(targetsOf(queries).map((target) => target.range()))
    .unit(unit)
    .min(0)
    .fillOpacity(10)
    .legend(new common.VizLegendOptionsBuilder().showLegend(true))
    .span(8)
    .height(8);
}

function stat(title: string, description: string, unit: string, queries: Queries) {
  return new StatBuilder()
    .title(title)
    .description(description)
    .datasource(datasource)
    .targets(targetsOf(queries).map((target) => target.instant()))
    .unit(unit)
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(['lastNotNull']))
    .textMode(common.BigValueTextMode.ValueAndName)
    .colorMode(common.BigValueColorMode.None)
    .span(8)
    .height(8);
}

const stacked = () => new common.StackingConfigBuilder().mode(common.StackingMode.Normal);

function rows() {
  const reasons = Object.entries(COLD_REASONS).map(([reason, meaning]) => `- ${reason}: ${meaning}`);
  return {
    Jobs: [
      stat('Warm jobs', "The share of jobs that found an earlier job's files, in the time shown.", 'percentunit', {
        '{{pool}}': warmShare('$__range'),
      }),
      graph('Warm jobs by hour', 'The same share, over the hour before each point.', 'percentunit', {
        '{{pool}}': warmShare(WINDOW),
      }).max(1),
      graph('Cold jobs per hour, by reason', reasons.join('\n'), 'short', {
        '{{reason}}': `${count('reason', `warmfleet_cold_starts_total{${POOLS}}`)} > 0`,
      }).stacking(stacked()),
      graph('Jobs per hour', 'Jobs that ran. A runner that never got a job is not counted.', 'short', {
        '{{start}}': count('start', `warmfleet_starts_total{${POOLS}}`),
      }).stacking(stacked()),
      graph('Wait for a disk', "The 95th percentile, without the driver's time to make or attach a disk.", 's', {
        '{{pool}} at the scheduling gate': p95('pool', 'warmfleet_gate_wait_seconds', POOLS),
        '{{pool}} for a clone': p95('pool', 'warmfleet_clone_wait_seconds', POOLS),
      }),
      graph('Time to reuse a disk', 'The 95th percentile, from its release until it is offered again.', 's', {
        '{{pool}}': p95('pool', 'warmfleet_recycle_seconds', POOLS),
      }),
    ],
    'Disks and snapshots': [
      graph('Disks', 'PersistentVolumes by state.', 'short', {
        '{{state}}': `sum by (state) (${level('pool, state', `warmfleet_disks{${POOLS}}`)})`,
      }).stacking(stacked()),
      graph('Size of disks', 'Their capacity, and how much of it their last pods reported as used.', 'bytes', {
        '{{pool}} paid for': `sum by (pool) (${DISK_BYTES})`,
        '{{pool}} used': `sum by (pool) (${level('pool, state', `warmfleet_disk_used_bytes{${POOLS}}`)})`,
      }),
      graph('Disks deleted per hour, by reason', 'Disks that were handed to their driver for deletion.', 'short', {
        '{{reason}}': count('reason', `warmfleet_retirements_total{${POOLS}}`),
      }).stacking(stacked()),
      graph('Snapshots', 'VolumeSnapshots by state.', 'short', {
        '{{pool}} {{state}}': level('pool, state', `warmfleet_snapshots{${POOLS}}`),
      }),
      graph('Size of snapshots', 'The size of the disks that they restore to.', 'bytes', {
        '{{pool}}': SNAPSHOT_BYTES,
      }).stacking(stacked()),
      graph('Age of the newest snapshot', 'A clone lacks what jobs have cached since then.', 's', {
        '{{pool}}': level('pool', `warmfleet_snapshot_age_seconds{${POOLS}}`),
      }),
    ],
    Repositories: [
      graph('Largest repositories', 'About how much of the disks each of the ten largest fills.', 'bytes', {
        '{{repository}}': `topk(10, sum by (repository) (${level('pool, repository', `warmfleet_repository_bytes{${POOLS}}`)}))`,
      }),
      stat('Coldest repositories', 'The ten with the largest share of cold jobs, in the time shown.', 'percentunit', {
        '{{repository}}': `topk(10, ${repositoryJobs(',start="cold"')} / (${repositoryJobs()} > 0))`,
      }),
      graph('Caches dropped per hour, by reason', 'Scopes and folders. If it is often Full, raise size.', 'short', {
        '{{reason}}': `${count('reason', `warmfleet_drops_total{${POOLS}}`)} > 0`,
      }).stacking(stacked()),
    ],
    [COST_ROW]: [
      stat('Monthly cost', "What today's disks and snapshots cost if they stay for a month.", 'none', {
        disks: `sum(${DISK_COST})`,
        'IOPS and throughput': `sum(${PERFORMANCE_COST})`,
        'snapshots, at most': `sum(${SNAPSHOT_COST})`,
      }).decimals(2),
      graph('Monthly cost by pool', 'The same over time. A snapshot is priced as if its disk were full.', 'none', {
        '{{pool}} disks': DISK_COST,
        '{{pool}} IOPS and throughput': PERFORMANCE_COST,
        '{{pool}} snapshots': SNAPSHOT_COST,
      })
        .stacking(stacked())
        .span(16),
    ],
    [TEKTON_ROW]: [
      graph('Runs', 'PipelineRuns that hold a slot, or wait for one, by ConcurrencyControl.', 'short', {
        [`${CONTROL} running`]: level('namespace, control', `warmfleet_runs_running{${JOB}}`),
        [`${CONTROL} waiting`]: level('namespace, control', `warmfleet_runs_waiting{${JOB}}`),
      }),
      graph('Wait for a slot', 'The run that has waited longest, and the 95th percentile of those that started.', 's', {
        [`${CONTROL} longest now`]: level('namespace, control', `warmfleet_run_longest_wait_seconds{${JOB}}`),
        [`${CONTROL} 95th percentile`]: p95('namespace, control', 'warmfleet_run_wait_seconds', JOB),
      }),
      graph('Runs cancelled per hour', 'Runs that a ConcurrencyControl cancelled, by reason.', 'short', {
        [`${CONTROL} {{reason}}`]: count('namespace, control, reason', `warmfleet_run_cancellations_total{${JOB}}`),
      }),
    ],
  };
}

/** In the classic model, which is what older Grafanas read from a file. */
export function buildDashboard(): object {
  const dashboard = new grafana.DashboardBuilder('warmfleet')
    .uid('warmfleet')
    .tags(['warmfleet', 'ci'])
    .time({ from: 'now-24h', to: 'now' })
    .refresh('1m')
    .tooltip(grafana.DashboardCursorSync.Crosshair)
    .variables(DASHBOARD_CONSTANTS.map((name) => new grafana.ConstantVariableBuilder(name)))
    .withVariable(new grafana.DatasourceVariableBuilder('datasource').label('Data source').type('prometheus'))
    .withVariable(
      new grafana.QueryVariableBuilder('pool')
        .label('Pool')
        .datasource(datasource)
        .query(`label_values(warmfleet_pool_ready{${JOB}}, pool)`)
        .refresh(grafana.VariableRefresh.OnTimeRangeChanged)
        .multi(true)
        .includeAll(true)
        .allValue('.+')
        .current({ text: 'All', value: '$__all' }),
    );
  let id = 0;
  for (const [title, panels] of Object.entries(rows())) {
    dashboard.withRow(new grafana.RowBuilder(title).id(++id));
    for (const panel of panels) dashboard.withPanel(panel.id(++id));
  }
  return dashboard.build();
}
