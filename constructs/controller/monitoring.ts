import type { Construct } from 'constructs';
import { Manifest } from '../core/manifest';
import { checkProps, FLAG, MAP, optional, TEXT_MAP } from '../core/props';
import { Wave } from '../core/wave';
import { alertsFor } from './alerts';
import { addDashboard, type DashboardOptions } from './dashboard';
import { podLabelsOf, PORT_NAME } from './deployment';
import type { IWarmfleetController } from './reference';

export interface MonitoringOptions {
  /**
   * Labels by which your Prometheus selects PodMonitors and PrometheusRules, such as `{ release: 'prometheus' }`.
   *
   * @default none
   */
  readonly labels?: Readonly<Record<string, string>>;

  /**
   * Whether to generate the alert rules.
   *
   * @default true
   */
  readonly alerts?: boolean;

  /**
   * Adds a Grafana dashboard, in a ConfigMap that Grafana's sidecar loads. `{}` is enough.
   *
   * @default none is generated
   */
  readonly dashboard?: DashboardOptions;
}

const OPTIONS = { alerts: optional(FLAG), dashboard: optional(MAP), labels: optional(TEXT_MAP) };

export function monitor(controller: Construct & IWarmfleetController, options: MonitoringOptions): void {
  checkProps(controller, options, OPTIONS, 'monitoring');
  const { name, namespace } = controller;
  const add = (id: string, kind: string, spec: object) =>
    new Manifest(
      controller,
      id,
      { apiVersion: 'monitoring.coreos.com/v1', kind, metadata: { name, namespace, labels: options.labels }, spec },
      { wave: Wave.CONTROLLER, syncOptions: ['SkipDryRunOnMissingResource=true'] },
    );

  add('pod-monitor', 'PodMonitor', {
    selector: { matchLabels: podLabelsOf(controller) },
    // A control's `namespace` label would otherwise be renamed in favour of the controller's own.
    podMetricsEndpoints: [{ port: PORT_NAME, honorLabels: true }],
  });
  if (options.alerts ?? true) {
    add('alerts', 'PrometheusRule', { groups: [{ name: 'warmfleet', rules: alertsFor(controller) }] });
  }
  if (options.dashboard) addDashboard(controller, options.dashboard);
}
