import { QUEUE_METRIC } from '../../arc/names';
import { parseDuration } from '../../duration';
import { autoscalerOf, autoscalers, measuresBusyRunners } from '../../arc/autoscaler';
import { distinctFleets, legacyFleets, type Fleet } from '../../arc/fleet';
import { groupBy, type Manifests } from '../../manifest/manifests';
import { each, rules } from '../rule';

const DEFAULT_DURATION = 10 * 60_000;
const PLATFORM = { 'operating system': ['linux', 'windows', 'macos'], architecture: ['x64', 'arm64', 'arm', 'x86'] };

/** The labels as the webhook server compares them. */
function labelsOf({ config }: Fleet): Set<string> {
  const labels = config.get('labels').texts.map((label) => label.toLowerCase());
  return new Set(labels.filter((label) => label !== 'self-hosted').sort());
}

/** Each fleet scaled by webhook whose every label another in its scope has too, with that other. */
function* shadowed(manifests: Manifests): Iterable<{ fleet: Fleet; other: Fleet; equal: boolean }> {
  const scaled = [...distinctFleets(manifests)]
    .filter(({ object }) => autoscalerOf(object, manifests)?.triggers.length)
    .map((fleet) => ({ fleet, labels: labelsOf(fleet) }));
  const audience = ({ scope, config }: Fleet) =>
    scope?.startsWith('repository') ? scope : scope?.concat(' ', config.get('group').text ?? '');

  for (const rivals of groupBy(scaled, ({ fleet }) => audience(fleet)).values()) {
    const twins = [...groupBy(rivals, ({ labels }) => JSON.stringify([...labels])).values()];
    const distinct = twins.map(([first]) => first);
    const entries = distinct.flatMap((rival) => [...rival.labels].map((label) => ({ ...rival, label })));
    const byLabel = groupBy(entries, ({ label }) => label);
    for (const [first, ...rest] of twins) {
      for (const { fleet } of rest) yield { fleet, other: first.fleet, equal: true };
      // Only the fleets with its rarest label need be tried.
      const labels = [...first.labels];
      const [rarest = distinct] = labels.map((label) => byLabel.get(label) ?? []).sort((a, b) => a.length - b.length);
      const wider = rarest.find(
        (rival) => rival.fleet !== first.fleet && labels.every((label) => rival.labels.has(label)),
      );
      if (wider) yield { fleet: first.fleet, other: wider.fleet, equal: false };
    }
  }
}

export const WEBHOOK_RULES = rules({
  'trigger-unsupported': {
    summary: '`scaleUpTriggers` has more than one entry, or one without `githubEvent.workflowJob`.',
    check: each(autoscalers, function* ({ spec, triggers }) {
      const skipped = "so ARC's webhook server skips this autoscaler.";
      const job = triggers[0]?.get('githubEvent', 'workflowJob');
      if (triggers.length > 1) {
        const at = spec.get('scaleUpTriggers');
        yield at.fault(`has ${triggers.length} entries, ${skipped}`, 'Keep one, with githubEvent.workflowJob.');
      } else if (job && !job.isSet) {
        yield job.fault(
          `is ${job.shown}, and no other event scales any more, ${skipped}`,
          'Write workflowJob: {}, with the braces.',
        );
      }
    }),
  },
  'trigger-with-metrics': {
    summary: 'A trigger is mixed with the busy metric. A warning with the queue metric.',
    check: each(autoscalers, function* (autoscaler) {
      if (autoscaler.triggers.length === 0 || autoscaler.metrics.length === 0) return;
      const busy = measuresBusyRunners(autoscaler);
      const at = autoscaler.spec.get('metrics');
      yield at.fault(
        `is set beside scaleUpTriggers, and ARC adds the two up, so ${busy ? 'each count feeds the next until the fleet is at its maximum' : 'every job counts twice'}.`,
        'Keep one of them.',
        { warningOnly: !busy },
      );
    }),
  },
  'trigger-duration-short': {
    severity: 'warning',
    summary: "A trigger's `duration` is under 10 minutes, or is left at that default.",
    check: each(autoscalers, function* ({ triggers }) {
      for (const trigger of triggers.filter((one) => one.get('githubEvent', 'workflowJob').isSet)) {
        const duration = trigger.get('duration');
        if (duration.isSet && (parseDuration(duration.text ?? '') ?? Infinity) >= DEFAULT_DURATION) continue;
        yield duration.fault(
          `is ${duration.isSet ? duration.shown : 'not set, which means 10m'}, so a job that queues and runs for longer loses its place in the count, and others are left waiting.`,
          'Set it to the longest wait plus the longest job.',
        );
      }
    }),
  },
  'webhook-labels-ambiguous': {
    summary:
      'Two fleets scaled by webhook in one scope and group have the same labels. A warning if one has all those of the other.',
    check: each(shadowed, function* ({ fleet: { config, object }, other, equal }) {
      const at = config.get('labels');
      yield at.fault(
        `${equal ? 'are the same as' : 'are all among'} those of ${other.object.title}, and ARC scales the first fleet that matches, so a job can scale the wrong one.`,
        'Give each fleet a label of its own, and use it in runs-on.',
        { warningOnly: !equal || other.object.origin !== object.origin },
      );
    }),
  },
  'platform-labels-missing': {
    severity: 'warning',
    summary: 'A fleet that scales on webhooks or on the queue has no label for its operating system or architecture.',
    check: each(legacyFleets, function* (fleet, manifests) {
      const autoscaler = autoscalerOf(fleet.object, manifests);
      if (!autoscaler?.triggers.length && autoscaler?.metrics[0]?.get('type').text !== QUEUE_METRIC) return;
      const labels = labelsOf(fleet);
      const missing = Object.entries(PLATFORM).filter(([, names]) => !names.some((name) => labels.has(name)));
      if (missing.length === 0) return;
      const examples = missing.map(([, [example]]) => example);
      const at = fleet.config.get('labels');
      yield at.fault(
        `names no ${missing.map(([what]) => what).join(' or ')}, and ARC scales only on the labels written here, so a job that asks for ${examples.join(' or ')} never adds a runner.`,
        `Add what the runners are, such as ${examples.join(' and ')}.`,
      );
    }),
  },
});
