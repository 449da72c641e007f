import { alertsFor } from '../../constructs/controller/alerts';
import { WarmfleetController } from '../../constructs/controller';
import { setUpConcurrency } from '../../controller/concurrency/setup';
import { FLAGS, parseFlags } from '../../lib/controller-flags';
import { createSharedInformers } from '../../controller/informers';
import { Connection } from '../../controller/kube/connection';
import { jsonLog } from '../../controller/kube/log';
import { Runtime } from '../../controller/kube/runtime';
import { fromKubeconfig } from '../../controller/credentials/kubeconfig';
import { setUpPools } from '../../controller/pools/setup';
import { PERMISSIONS } from '../../lib/permissions';
import { code, table } from './markdown';

export interface Metric {
  readonly name: string;
  readonly help: string;
  readonly labels: string;
}

/** Asks a controller that is put together and never started. */
export function readMetrics(): Metric[] {
  const connection = new Connection(fromKubeconfig());
  const runtime = new Runtime({ ...parseFlags([]), connection, log: jsonLog('error'), identity: '' });
  const shared = createSharedInformers(runtime, { tekton: true });
  setUpPools(runtime, shared);
  if (shared.runs) setUpConcurrency(runtime, shared.runs);
  return runtime.metrics.getMetricsAsArray().map((metric) => ({
    name: metric.name,
    help: metric.help,
    labels: 'labelNames' in metric && Array.isArray(metric.labelNames) ? metric.labelNames.join(', ') : '',
  }));
}

export const ALERTS = alertsFor(WarmfleetController.existing());

export function operationTables(): Record<string, string> {
  const flags = Object.entries(FLAGS).map(([name, flag]) => [
    code(`--${name}`),
    flag.default ? code(flag.default) : '',
    flag.help,
  ]);
  const metrics = readMetrics().map(({ name, labels, help }) => [code(name), labels, help]);
  const alerts = ALERTS.map(({ alert, labels, annotations, for: lasting }) => [
    alert,
    labels.severity,
    lasting,
    annotations.summary.replace(/{{ \$labels\.(\w+) }}/g, '_$1_'),
  ]);
  return {
    flags: table(['Flag', 'Default', 'Meaning'], flags),
    metrics: table(['Metric', 'Labels', 'Meaning'], metrics),
    alerts: table(['Alert', 'Severity', 'After', 'Meaning'], alerts),
  };
}

export function permissionTables(): Record<string, string> {
  const rowsFor = (scope: string) =>
    PERMISSIONS.filter(({ where }) => where === scope).map(({ resource, verbs, tekton, why, risk }) => [
      code(resource) + (tekton ? ' †' : ''),
      verbs.join(', '),
      why,
      risk,
    ]);
  const header = ['Resource', 'Verbs', 'Needed to', 'Could be used to'];
  return Object.fromEntries(
    ['cluster', 'pool', 'own', 'snapshots'].map((scope) => [scope, table(header, rowsFor(scope))]),
  );
}
