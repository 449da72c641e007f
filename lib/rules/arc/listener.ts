import { isIP } from 'node:net';
import { scaleSets, variable } from '../../arc/fleet';
import { type Manifests, repeats } from '../../manifest/manifests';
import { pods } from '../../arc/pod';
import { didYouMean, listed } from '../../manifest/spelling';
import { each, rules } from '../rule';

const OWNER_LABELS = ['enterprise', 'organization', 'repository'];
const JOB_LABELS = [
  ...OWNER_LABELS,
  ...'job_name job_workflow_ref job_workflow_name job_workflow_target event_name job_result'.split(' '),
];
const GAUGES =
  'assigned_jobs running_jobs registered_runners busy_runners min_runners max_runners desired_runners idle_runners';

/** The metrics that the listener has, and the labels that it fills in, by their key in `listenerMetrics`. */
const METRICS = [
  { kind: 'counters', names: ['gha_started_jobs_total', 'gha_completed_jobs_total'], labels: JOB_LABELS },
  {
    kind: 'gauges',
    names: GAUGES.split(' ').map((name) => `gha_${name}`),
    labels: [...OWNER_LABELS, 'name', 'namespace'],
  },
  {
    kind: 'histograms',
    names: ['gha_job_startup_duration_seconds', 'gha_job_execution_duration_seconds'],
    labels: JOB_LABELS,
  },
];

const metricsIn = (manifests: Manifests) =>
  scaleSets(manifests).flatMap(({ config }) =>
    METRICS.flatMap((known) =>
      config
        .get('listenerMetrics', known.kind)
        .members.map((metric) => ({ metric, known, exists: known.names.includes(String(metric.key)) })),
    ),
  );

/** Pods reach the API server at its Service's IP address, so a name such as `.svc` does not exempt it. AKS can give a name. */
function mayExemptApiServer(entry: string): boolean {
  const address = entry.trim().replace(/\/\d+$|(?<=\.\d+):\d+$/, '');
  return isIP(address) === 0 ? /^\*$|\$|azmk8s\.io$/.test(address) : !/^(127\.|169\.254\.|::1$)/.test(address);
}

export const LISTENER_RULES = rules({
  'proxy-swallows-api-server': {
    severity: 'warning',
    summary: "A scale set's listener has an HTTPS proxy, and `noProxy` has no address that could be the API server's.",
    check: each(pods, function* ({ isListener, containers, fleet: { config } }) {
      const listener = containers.find(({ name }) => name === 'listener');
      if (!isListener || !listener) return;
      const own = (name: string) => variable(listener, name.toUpperCase()) ?? variable(listener, name);
      const proxy = config.get('proxy', 'https').isSet ? config.get('proxy', 'noProxy') : own('https_proxy');
      const ownExempt = own('no_proxy');
      if (!proxy || ownExempt?.get('valueFrom').isSet) return;
      const exempt = ownExempt ? [ownExempt.get('value').text ?? ''] : config.get('proxy', 'noProxy').texts;
      if (exempt.flatMap((entry) => entry.split(',')).some(mayExemptApiServer)) return;
      yield proxy.fault(
        "leaves the API server's IP address to the proxy, so the listener cannot scale the runners unless the proxy can reach it.",
        "Add the cluster's Service range to noProxy, such as 10.96.0.0/12.",
      );
    }),
  },
  'listener-metric-unknown': {
    severity: 'warning',
    summary:
      'In `listenerMetrics`, a metric is misspelt or under the wrong kind, or has a label that the listener never fills in.',
    check: each(metricsIn, function* ({ metric, known, exists }) {
      const name = String(metric.key);
      if (!exists) {
        const right = METRICS.find(({ names }) => names.includes(name));
        yield metric.fault(
          `is not one of the listener's ${known.kind}, so it logs an error and never exports it.`,
          right ? `Move it to ${right.kind}.` : didYouMean(name, known.names, `Use ${listed(known.names, 'or')}.`),
        );
        return;
      }
      for (const label of metric.get('labels').items) {
        if (label.text === undefined || known.labels.includes(label.text)) continue;
        if (label.text === 'le' && known.kind === 'histograms') continue;
        yield label.fault(
          `is ${label.shown}, which the listener does not know for its ${known.kind}, so it is always empty.`,
          didYouMean(label.text, known.labels, `Use ${listed(known.labels, 'or')}.`),
        );
      }
    }),
  },
  'listener-metric-invalid': {
    summary:
      "In `listenerMetrics`, a histogram's buckets do not increase, or a metric has a label twice, or a histogram has the label `le`.",
    check: each(metricsIn, function* ({ metric, known, exists }) {
      if (!exists) return;
      const crashes = 'so a listener with metrics turned on crashes.';
      for (const [label] of repeats(metric.get('labels').items, ({ text }) => text)) {
        yield label.fault(`is ${label.shown} for the second time, ${crashes}`, 'Remove it.');
      }
      const reserved = metric.get('labels').items.find(({ text }) => text === 'le' && known.kind === 'histograms');
      if (reserved) yield reserved.fault(`is "le", which Prometheus keeps for the buckets, ${crashes}`, 'Remove it.');
      const buckets = metric.get('buckets').items;
      const bucket = buckets.find(({ number = NaN }, index) => number <= (buckets[index - 1]?.number ?? NaN));
      if (bucket)
        yield bucket.fault(
          `is ${bucket.shown}, which is not above the bucket before it, ${crashes}`,
          'List each bucket once, in increasing order.',
        );
    }),
  },
});
