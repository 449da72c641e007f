import type { Construct } from 'constructs';
import { readFileSync } from 'node:fs';
import { Field, isMap, show } from '../../lib/manifest/field';
import { Manifest } from '../core/manifest';
import { checkProps, optional, propError, type PropType, TEXT, TEXT_MAP } from '../core/props';
import { Wave } from '../core/wave';
import { scrapeJobOf } from './alerts';
import type { IWarmfleetController } from './reference';

export interface DashboardOptions {
  /**
   * What one GiB of disk costs for a month, in any currency, such as `0.08`.
   *
   * @default no cost is shown
   */
  readonly diskPrice?: number;

  /**
   * What one GiB of snapshot costs for a month.
   *
   * @default diskPrice
   */
  readonly snapshotPrice?: number;

  /**
   * What one IOPS beyond a disk's baseline costs for a month.
   *
   * @default diskPrice / 16, as for gp3
   */
  readonly iopsPrice?: number;

  /**
   * What one MiB a second beyond a disk's baseline costs for a month.
   *
   * @default diskPrice / 2, as for gp3
   */
  readonly throughputPrice?: number;

  /**
   * The namespace of the ConfigMap. Name Grafana's, if its sidecar looks only there.
   *
   * @default the controller's
   */
  readonly namespace?: string;

  /**
   * The labels by which Grafana's sidecar finds dashboards.
   *
   * @default { grafana_dashboard: '1' }
   */
  readonly labels?: Readonly<Record<string, string>>;

  /**
   * Annotations for the ConfigMap, such as the one from which the sidecar reads a folder.
   *
   * @default none
   */
  readonly annotations?: Readonly<Record<string, string>>;
}

export const COST_ROW = 'Cost';
export const TEKTON_ROW = 'Tekton';
export const DASHBOARD_CONSTANTS = ['job', 'disk_price', 'snapshot_price', 'iops_price', 'throughput_price'] as const;

const PRICE: PropType = {
  example: 'a number that is not negative, such as 0.08',
  fits: (value) => typeof value === 'number' && Number.isFinite(value) && value >= 0,
};

const OPTIONS = {
  annotations: optional(TEXT_MAP),
  diskPrice: optional(PRICE),
  iopsPrice: optional(PRICE),
  labels: optional(TEXT_MAP),
  namespace: optional(TEXT),
  snapshotPrice: optional(PRICE),
  throughputPrice: optional(PRICE),
};

/** A ConfigMap with the Grafana dashboard in it. */
export function addDashboard(controller: Construct & IWarmfleetController, options: DashboardOptions): void {
  checkProps(controller, options, OPTIONS, 'monitoring.dashboard');
  const { namespace = controller.namespace, labels = { grafana_dashboard: '1' }, annotations } = options;
  const other = (['snapshotPrice', 'iopsPrice', 'throughputPrice'] as const).find(
    (price) => options[price] !== undefined,
  );
  if (other && options.diskPrice === undefined) {
    throw propError(
      controller,
      `monitoring.dashboard.${other} is ${show(options[other])}, but without diskPrice no cost is shown. ` +
        'Set diskPrice too.',
    );
  }
  new Manifest(
    controller,
    'dashboard',
    {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: `warmfleet-${controller.name}-dashboard`, namespace, labels, annotations },
      data: { 'warmfleet.json': JSON.stringify(dashboardFor(controller, options), undefined, 2) },
    },
    { wave: Wave.CONTROLLER },
  );
}

/** The dashboard that scripts/dashboard.ts built, with this controller's constants and only the rows that apply. */
function dashboardFor(controller: IWarmfleetController, options: DashboardOptions) {
  const built = new Field(JSON.parse(readFileSync(require.resolve('#dashboard'), 'utf8')));
  const {
    diskPrice = 0,
    snapshotPrice = diskPrice,
    iopsPrice = diskPrice / 16,
    throughputPrice = diskPrice / 2,
  } = options;
  const constants: Partial<Record<string, string>> = {
    job: scrapeJobOf(controller),
    disk_price: String(diskPrice),
    snapshot_price: String(snapshotPrice),
    iops_price: String(iopsPrice),
    throughput_price: String(throughputPrice),
  } satisfies Record<(typeof DASHBOARD_CONSTANTS)[number], string>;
  const variables = built.get('templating', 'list').items;
  const list = variables.map((variable) => {
    const value = constants[variable.get('name').text ?? ''];
    return value === undefined ? variable.value : changed(variable, { query: value, current: { text: value, value } });
  });

  // A row's panels follow it in the list.
  const all = built.get('panels').items;
  const rowAt = (index: number) => all.slice(0, index + 1).findLast((panel) => panel.get('type').text === 'row');
  const dropped = [options.diskPrice === undefined && COST_ROW, !controller.concurrency && TEKTON_ROW];
  const panels = all.filter((_, index) => !dropped.some((row) => row === rowAt(index)?.get('title').text));
  return changed(built, { templating: { list }, panels: panels.map(({ value }) => value) });
}

const changed = ({ value }: Field, changes: object) => ({ ...(isMap(value) && value), ...changes });
