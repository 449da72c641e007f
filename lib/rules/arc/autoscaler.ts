import { AUTOSCALER, BUSY_METRIC, RUNNER_DEPLOYMENT, RUNNER_SET } from '../../api/arc';
import type { Field, KindName, Subject } from '../field';
import { type Manifests, view } from '../manifests';
import { type Fleet, fleets } from './fleet';

export interface Autoscaler {
  readonly subject: Subject;
  readonly spec: Field;
  readonly targetKind: KindName;
  /** Absent if it is not in the input. */
  readonly target?: Fleet;
  readonly metrics: readonly Field[];
  readonly triggers: readonly Field[];
  readonly overrides: readonly Field[];
}

export const autoscalers = view((manifests): Autoscaler[] => {
  const bySubject = new Map(fleets(manifests).map((fleet) => [fleet.subject, fleet]));
  return manifests.ofKind(AUTOSCALER).map((subject) => {
    const { spec } = subject;
    const targetKind = spec.get('scaleTargetRef', 'kind').text === RUNNER_SET.kind ? RUNNER_SET : RUNNER_DEPLOYMENT;
    const target = manifests.find(targetKind, spec.get('scaleTargetRef', 'name').text, subject);
    return {
      subject,
      spec,
      targetKind,
      target: target && bySubject.get(target),
      metrics: spec.get('metrics').items,
      triggers: spec.get('scaleUpTriggers').items,
      overrides: spec.get('scheduledOverrides').items,
    };
  });
});

const byTarget = view((manifests) => new Map(autoscalers(manifests).map((one) => [one.target?.subject, one])));

export function autoscalerOf(fleet: Subject, manifests: Manifests): Autoscaler | undefined {
  return byTarget(manifests).get(fleet);
}

export function metricOf({ metrics }: Autoscaler, type: string): Field | undefined {
  return metrics.find((metric) => metric.get('type').text === type);
}

export function measuresBusyRunners(autoscaler: Autoscaler | undefined): boolean {
  return autoscaler !== undefined && metricOf(autoscaler, BUSY_METRIC) !== undefined;
}

/** The most runners that a fleet can have at once, and the field that says so. */
export function ceilingOf({ subject, isScaleSet }: Fleet, manifests: Manifests): { most: number; at: Field } {
  const at = isScaleSet
    ? subject.spec.get('maxRunners')
    : (autoscalerOf(subject, manifests)?.spec.get('maxReplicas') ?? subject.spec.get('replicas'));
  return { most: at.number ?? (isScaleSet ? Infinity : 1), at };
}
