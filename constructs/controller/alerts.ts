import type { IWarmfleetController } from './reference';

export interface Alert {
  readonly alert: string;
  readonly expr: string;
  readonly for: string;
  readonly labels: { readonly severity: 'critical' | 'warning' };
  readonly annotations: { readonly summary: string; readonly description: string };
}

/** The Prometheus Operator names the job after the PodMonitor. */
export function scrapeJobOf({ name, namespace }: IWarmfleetController): string {
  return `${namespace}/${name}`;
}

export function alertsFor(controller: IWarmfleetController): Alert[] {
  const { name, namespace, concurrency } = controller;
  const job = `job="${scrapeJobOf(controller)}"`;
  const starts = (more = '') => `sum by (pool) (increase(warmfleet_starts_total{${job}${more}}[6h]))`;
  const logs = `Read \`kubectl logs --namespace ${namespace} deployment/${name}\`.`;
  const describePool = '`kubectl describe cachepool {{ $labels.pool }}`';
  const describeControl = '`kubectl describe cc --namespace {{ $labels.namespace }} {{ $labels.control }}`';

  const always: Alert[] = [
    {
      alert: 'WarmfleetDown',
      expr: `absent(up{${job}} == 1)`,
      for: '5m',
      labels: { severity: 'critical' },
      annotations: {
        summary: 'The warmfleet controller is down, so no disk is handed on to the next job.',
        description: `Queued runs and gated pods wait. See \`kubectl describe pods --namespace ${namespace}\`.`,
      },
    },
    {
      alert: 'WarmfleetLeaderless',
      expr: `max by (lease) (warmfleet_leader{${job}}) == 0`,
      for: '5m',
      labels: { severity: 'critical' },
      annotations: {
        summary: 'No replica holds the Lease {{ $labels.lease }}, so its work is not done.',
        description: logs,
      },
    },
    {
      alert: 'WarmfleetCannotWatch',
      expr: `max by (resource) (warmfleet_watch_up{${job}}) == 0`,
      for: '5m',
      labels: { severity: 'critical' },
      annotations: { summary: 'No replica can watch {{ $labels.resource }}, so none sees changes.', description: logs },
    },
    {
      alert: 'WarmfleetWritesFailing',
      expr: `sum by (queue) (warmfleet_queue_failing{${job}}) > 0`,
      for: '15m',
      labels: { severity: 'warning' },
      annotations: { summary: 'Work in the {{ $labels.queue }} queue keeps failing.', description: logs },
    },
    {
      alert: 'WarmfleetPoolNotReady',
      expr: `max by (pool) (warmfleet_pool_ready{${job}}) == 0`,
      for: '10m',
      labels: { severity: 'warning' },
      annotations: {
        summary: 'Pool {{ $labels.pool }} is not ready, so its disks may not be reused.',
        description: `${describePool} names the cause.`,
      },
    },
    {
      alert: 'WarmfleetDisksStuck',
      expr: `max by (pool) (warmfleet_disks_stuck{${job}}) > 0`,
      for: '15m',
      labels: { severity: 'warning' },
      annotations: {
        summary: 'Pool {{ $labels.pool }} has disks that do not detach, or that the driver does not delete.',
        description: '`kubectl get events --field-selector involvedObject.kind=PersistentVolume` names them.',
      },
    },
    {
      alert: 'WarmfleetMostlyCold',
      expr: `${starts(',start="cold"')} / ${starts()} > 0.5 and ${starts()} >= 50`,
      for: '1h',
      labels: { severity: 'warning' },
      annotations: {
        summary: 'Most jobs of pool {{ $labels.pool }} start cold.',
        description: `${describePool} counts the cold starts by their reason.`,
      },
    },
    {
      alert: 'WarmfleetSnapshotsFailing',
      expr: `sum by (pool) (increase(warmfleet_snapshot_failures_total{${job}}[6h])) >= 2`,
      for: '5m',
      labels: { severity: 'warning' },
      annotations: {
        summary: 'Snapshots of pool {{ $labels.pool }} keep failing, so its clones are getting old.',
        description: `${describePool} gives the driver's error.`,
      },
    },
    {
      alert: 'WarmfleetSnapshotOld',
      expr: `max by (pool) (warmfleet_snapshot_age_seconds{${job}}) > 7 * 86400 and ${starts()} > 0`,
      for: '1h',
      labels: { severity: 'warning' },
      annotations: {
        summary: 'Jobs of pool {{ $labels.pool }} run on clones of a snapshot that is over a week old.',
        description: 'No job of the pool that takes the snapshots has passed since, or no snapshot became ready.',
      },
    },
    {
      alert: 'WarmfleetClonesLate',
      expr: `sum by (pool) (increase(warmfleet_clones_total{${job},outcome="fallback"}[1h])) >= 3`,
      for: '5m',
      labels: { severity: 'warning' },
      annotations: {
        summary: 'Jobs of pool {{ $labels.pool }} wait for clones that come too late, and then start cold.',
        description: `\`kubectl describe pvc --namespace ${namespace}\` shows why. Raise cloneTimeout, or keep spares.`,
      },
    },
  ];

  const forTekton: Alert[] = [
    {
      alert: 'WarmfleetControlNotReady',
      expr: `max by (namespace, control) (warmfleet_control_ready{${job}}) == 0`,
      for: '10m',
      labels: { severity: 'warning' },
      annotations: {
        summary: 'ConcurrencyControl {{ $labels.namespace }}/{{ $labels.control }} is not enforced.',
        description: `${describeControl} names the cause.`,
      },
    },
    {
      alert: 'WarmfleetRunsStuck',
      expr: `sum by (namespace, control) (warmfleet_runs_stuck{${job}}) > 0`,
      for: '10m',
      labels: { severity: 'warning' },
      annotations: {
        summary: 'A run under {{ $labels.namespace }}/{{ $labels.control }} does not end, or cannot be started.',
        description: `${describeControl} names it.`,
      },
    },
  ];

  return concurrency ? [...always, ...forTekton] : always;
}
