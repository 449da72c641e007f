import { AUTOSCALER, BUSY_METRIC, RUNNER_DEPLOYMENT, RUNNER_SET } from './names';
import type { Field } from '../manifest/field';
import { fleets, type Fleet } from './fleet';
import { type Manifests, memoize } from '../manifest/manifests';
import type { KindName, ManifestObject } from '../manifest/object';

export interface Autoscaler {
  readonly object: ManifestObject;
  readonly spec: Field;
  readonly targetKind: KindName;
  /** Absent if it is not in the input. */
  readonly target?: Fleet;
  readonly metrics: readonly Field[];
  readonly triggers: readonly Field[];
  readonly overrides: readonly Field[];
}

export const autoscalers = memoize((manifests): Autoscaler[] => {
  const byObject = new Map(fleets(manifests).map((fleet) => [fleet.object, fleet]));
  return manifests.ofKind(AUTOSCALER).map((object) => {
    const { spec } = object;
    const targetKind = spec.get('scaleTargetRef', 'kind').text === RUNNER_SET.kind ? RUNNER_SET : RUNNER_DEPLOYMENT;
    const target = manifests.find(targetKind, spec.get('scaleTargetRef', 'name').text, object);
    return {
      object,
      spec,
      targetKind,
      target: target && byObject.get(target),
      metrics: spec.get('metrics').items,
      triggers: spec.get('scaleUpTriggers').items,
      overrides: spec.get('scheduledOverrides').items,
    };
  });
});

const byTarget = memoize((manifests) => new Map(autoscalers(manifests).map((one) => [one.target?.object, one])));

export function autoscalerOf(fleet: ManifestObject, manifests: Manifests): Autoscaler | undefined {
  return byTarget(manifests).get(fleet);
}

export function metricOf({ metrics }: Autoscaler, type: string): Field | undefined {
  return metrics.find((metric) => metric.get('type').text === type);
}

export function measuresBusyRunners(autoscaler: Autoscaler | undefined): boolean {
  return autoscaler !== undefined && metricOf(autoscaler, BUSY_METRIC) !== undefined;
}

/** The most runners that a fleet can have at once, and the field that says so. */
export function ceilingOf({ object, isScaleSet }: Fleet, manifests: Manifests): { most: number; at: Field } {
  const at = isScaleSet
    ? object.spec.get('maxRunners')
    : (autoscalerOf(object, manifests)?.spec.get('maxReplicas') ?? object.spec.get('replicas'));
  return { most: at.number ?? (isScaleSet ? Infinity : 1), at };
}
