import type { Construct } from 'constructs';
import { Manifest } from '../core/manifest';
import { checkProps, FLAG, optional, TEXT_MAP } from '../core/props';
import { Wave } from '../core/wave';
import { alertsFor } from './alerts';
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
}

export function monitor(controller: Construct & IWarmfleetController, options: MonitoringOptions): void {
  checkProps(controller, options, { labels: optional(TEXT_MAP), alerts: optional(FLAG) }, 'monitoring');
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
}
