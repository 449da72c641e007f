import { RUNNER_DEPLOYMENT, RUNNER_SET, SCALE_SET } from '../../arc/names';
import { type Autoscaler, autoscalerOf, autoscalers } from '../../arc/autoscaler';
import { show } from '../../manifest/field';
import { repeats } from '../../manifest/manifests';
import { each, rules } from '../rule';

function targetAddress({ object, spec, targetKind }: Autoscaler): string | undefined {
  const name = spec.get('scaleTargetRef', 'name').text;
  return name && JSON.stringify([targetKind.kind, object.namespace, name]);
}

export const SCALING_RULES = rules({
  'autoscaler-target-missing': {
    summary:
      'An autoscaler names no target, or has the wrong kind or namespace for the one in the input. A warning if the input has nothing of that name.',
    check: each(autoscalers, function* ({ object, spec, target, targetKind }, manifests) {
      if (target) return;
      const [kind, name] = [spec.get('scaleTargetRef', 'kind'), spec.get('scaleTargetRef', 'name')];
      const consequence = "nothing is scaled, and ARC's webhook server fails for every organization's fleets";
      if (name.text === undefined) {
        yield name.fault(`is not set, so ${consequence}.`, 'Name a RunnerDeployment or RunnerSet.');
        return;
      }
      const otherKind = manifests.find(targetKind === RUNNER_SET ? RUNNER_DEPLOYMENT : RUNNER_SET, name.text, object);
      const scaleSet = manifests.find(SCALE_SET, name.text, object);
      const [elsewhere] = manifests.named(targetKind, name.text);
      if (otherKind) {
        yield kind.fault(
          `is ${kind.shown}, so ARC looks for a ${targetKind.kind} and never finds ${otherKind.title}: ${consequence}.`,
          `Set it to ${otherKind.kind}.`,
          { warningOnly: autoscalerOf(otherKind, manifests) !== undefined },
        );
      } else if (scaleSet) {
        yield name.fault(
          `is ${name.shown}, which is a scale set and takes no autoscaler, so ${consequence}.`,
          "Remove the autoscaler, and set the scale set's minRunners and maxRunners.",
        );
      } else if (elsewhere && !autoscalerOf(elsewhere, manifests) && !elsewhere.spec.get('replicas').isSet) {
        yield name.fault(
          `is ${name.shown}, but ARC looks only in ${object.namespace} and never finds ${elsewhere.title}, so ${consequence}.`,
          'Put both in one namespace.',
          { warningOnly: elsewhere.origin !== object.origin },
        );
      } else {
        yield name.warning(
          `is ${name.shown}, but there is no such ${targetKind.kind} here. Unless it is defined elsewhere, ${consequence}.`,
          'Correct the name, check both objects together, or remove the autoscaler.',
        );
      }
    }),
  },
  'autoscalers-share-target': {
    summary: 'Two autoscalers have one target.',
    *check(manifests) {
      for (const [{ object, spec }, first] of repeats(autoscalers(manifests), targetAddress)) {
        if (object.name === first.object.name) continue;
        const at = spec.get('scaleTargetRef');
        yield at.fault(
          `is also the target of ${first.object.title}, so each undoes the other's count.`,
          'Merge the two autoscalers.',
          { warningOnly: object.origin !== first.object.origin },
        );
      }
    },
  },
  'autoscaler-bounds-missing': {
    summary: '`minReplicas` or `maxReplicas` is not set. Scaling on webhooks needs them too.',
    check: each(autoscalers, function* ({ spec }) {
      for (const bound of [spec.get('minReplicas'), spec.get('maxReplicas')]) {
        if (!bound.isSet)
          yield bound.fault('is not set, but ARC needs both bounds, so it never scales the fleet.', 'Set it.');
      }
    }),
  },
  'min-above-max': {
    summary: 'The minimum of an autoscaler, of one of its schedules, or of a scale set is above the maximum.',
    *check(manifests) {
      const bounds = [
        ...autoscalers(manifests).flatMap(({ spec, overrides }) =>
          [spec, ...overrides].map((from) => ({
            min: from.get('minReplicas'),
            max: spec.get('maxReplicas'),
            consequence: 'the count flips between the two',
          })),
        ),
        ...manifests.ofKind(SCALE_SET).map(({ spec }) => ({
          min: spec.get('minRunners'),
          max: spec.get('maxRunners'),
          consequence: 'no listener starts',
        })),
      ];
      for (const { min, max, consequence } of bounds) {
        if ((min.number ?? -Infinity) <= (max.number ?? Infinity)) continue;
        yield min.fault(
          `is ${min.shown}, but ${max.place} is ${max.shown}, so ${consequence}.`,
          'Lower the minimum, or raise the maximum.',
        );
      }
    },
  },
  'autoscaler-without-signal': {
    severity: 'warning',
    summary: 'An autoscaler with room to grow has no metric, trigger or schedule.',
    check: each(autoscalers, function* ({ spec, metrics, triggers, overrides }) {
      const [min, max] = [spec.get('minReplicas').number, spec.get('maxReplicas').number];
      if (metrics.length + triggers.length + overrides.length > 0 || !(Number(min) < Number(max))) return;
      yield spec.fault(
        `has no metrics and no scaleUpTriggers, so the fleet stays at ${min} and never grows to ${max}.`,
        'Add one of them, or remove the autoscaler and set replicas.',
      );
    }),
  },
  'autoscaler-credentials-differ': {
    severity: 'warning',
    summary: "An autoscaler does not repeat its target's `githubAPICredentialsFrom`.",
    check: each(autoscalers, function* ({ spec, target, metrics, triggers }) {
      const secret = target?.config.get('githubAPICredentialsFrom', 'secretRef', 'name').text;
      const own = spec.get('githubAPICredentialsFrom');
      if (!target || secret === undefined || own.isSet || metrics.length + triggers.length === 0) return;
      yield own.fault(
        `is not set, but ${target.object.title} uses the Secret ${show(secret)}, so the autoscaler asks GitHub with the controller's credentials, which may not see these runners.`,
        'Name that Secret here too.',
      );
    }),
  },
});
