import { RUNNER_SET_NAME_LABEL } from '../../api/labels';
import { autoscalerOf, ceilingOf, measuresBusyRunners } from '../../arc/autoscaler';
import { selectorIn } from '../../manifest/field';
import { distinctFleets, legacyFleets, runnerSets, type Fleet } from '../../arc/fleet';
import { groupBy, type Manifests } from '../../manifest/manifests';
import { type Labels, selects } from '../../selector';
import { each, rules } from '../rule';
import { hasPlaceholder } from '../../manifest/placeholders';

const OWNER_LABEL = 'runner-statefulset-name';
const MOST_STATEFUL_SETS = 1000;

/** The template's labels, and the one that ARC adds. */
function podLabels({ object, isDeployment }: Fleet): Labels {
  const own = object.spec.get('template', 'metadata', 'labels').textMap;
  return { ...own, [isDeployment ? 'runner-deployment-name' : RUNNER_SET_NAME_LABEL]: object.name };
}

/** Each RunnerSet whose selector picks the pods of another fleet, with the first such fleet. */
function* overlaps(manifests: Manifests): Iterable<[Fleet, Fleet]> {
  const legacy = [...distinctFleets(manifests)].filter(({ isScaleSet }) => !isScaleSet);
  const pods = legacy.map((fleet) => ({ fleet, labels: podLabels(fleet) }));
  for (const neighbours of groupBy(pods, ({ fleet }) => fleet.object.namespace ?? '').values()) {
    const entries = neighbours.flatMap((pod) => Object.entries(pod.labels).map((pair) => ({ ...pod, pair })));
    const byLabel = groupBy(entries, ({ pair }) => pair.join('='));
    const having = (key: string, value: string) => byLabel.get(`${key}=${value}`) ?? [];
    for (const { fleet } of neighbours) {
      const field = fleet.object.spec.get('selector');
      if (fleet.isDeployment || !field.isSet) continue;
      const selector = selectorIn(field);
      const { matchLabels = {}, matchExpressions = [] } = selector;
      // Only the pods with the rarest label that the selector demands need be tried.
      const demands = [
        ...Object.entries(matchLabels).map(([key, value]) => [having(key, value)]),
        ...matchExpressions.flatMap(({ key, operator, values = [] }) =>
          operator === 'In' ? [values.map((value) => having(key, value))] : [],
        ),
      ];
      const size = (lists: readonly unknown[][]) => lists.reduce((sum, list) => sum + list.length, 0);
      const [rarest = [neighbours]] = demands.sort((a, b) => size(a) - size(b));
      const [other] = rarest.flatMap(
        (list) => list.find((pod) => pod.fleet !== fleet && selects(selector, pod.labels)) ?? [],
      );
      if (other) yield [fleet, other.fleet];
    }
  }
}

export const STATEFUL_SET_RULES = rules({
  'selector-mismatch': {
    summary: "`selector` does not pick the labels of the fleet's own template.",
    check: each(legacyFleets, function* (fleet) {
      const selector = fleet.object.spec.get('selector');
      // ARC adds a label with the fleet's name, which may be unknown.
      if (selects(selectorIn(selector), podLabels(fleet)) || hasPlaceholder(fleet.object.name)) return;
      const problem = 'does not match spec.template.metadata.labels, so';
      yield fleet.isDeployment
        ? selector.fault(`${problem} ARC does not see its runners and keeps creating more.`, 'Remove the selector.')
        : selector.fault(`${problem} no StatefulSet is created.`, 'Give the template the labels that it selects.');
    }),
  },
  'selector-overlap': {
    summary: "A RunnerSet's selector also picks another fleet's pods. A warning unless it scales on busy runners.",
    check: each(overlaps, function* ([{ object }, other], manifests) {
      yield object.spec
        .get('selector')
        .fault(
          `also matches the pods of ${other.object.title}, so the busy metric counts those runners as its own.`,
          `Add ${RUNNER_SET_NAME_LABEL}: ${object.name} to its matchLabels.`,
          {
            warningOnly: !measuresBusyRunners(autoscalerOf(object, manifests)) || other.object.origin !== object.origin,
          },
        );
    }),
  },
  'ordinals-leak-claims': {
    summary: 'A RunnerSet with claim templates has an `ordinals.start` other than 0.',
    check: each(runnerSets, function* ({ config }) {
      const start = config.get('ordinals', 'start');
      if (!start.number || config.get('volumeClaimTemplates').isEmpty) return;
      yield start.fault(
        `is ${start.shown}, but ARC frees only claims that end in -0, so every disk leaks.`,
        'Remove it.',
      );
    }),
  },
  'reserved-claim-label': {
    summary: `A claim template or the selector has ARC's label \`${OWNER_LABEL}\`.`,
    check: each(runnerSets, function* ({ config }) {
      const templates = config.get('volumeClaimTemplates').items.map((template) => template.get('metadata', 'labels'));
      for (const labels of templates.length === 0 ? [] : [...templates, config.get('selector', 'matchLabels')]) {
        const label = labels.get(OWNER_LABEL);
        if (!label.isSet) continue;
        yield label.fault(
          `is ${label.shown}, and ARC deletes a claim when the StatefulSet so named is gone, so claims are deleted while in use.`,
          'Remove it.',
        );
      }
    }),
  },
  'runner-set-too-large': {
    severity: 'warning',
    summary: `A RunnerSet can grow beyond ${MOST_STATEFUL_SETS} runners.`,
    check: each(runnerSets, function* (fleet, manifests) {
      const { most, at } = ceilingOf(fleet, manifests);
      if (most <= MOST_STATEFUL_SETS) return;
      yield at.fault(
        `is ${most}, but ARC stops looking after a RunnerSet of more than ${MOST_STATEFUL_SETS}, so it would freeze there.`,
        'Split it in several.',
      );
    }),
  },
});
