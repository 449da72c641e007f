import { AUTOSCALER, RUNNER_DEPLOYMENT } from '../../arc/names';
import { SYNC_OPTIONS, TRACKING_LABELS } from '../../api/labels';
import { autoscalerOf, autoscalers } from '../../arc/autoscaler';
import type { Field } from '../../manifest/field';
import { fleets, legacyFleets, scaleSets } from '../../arc/fleet';
import { CONFIG_MAP } from '../../manifest/kinds';
import type { Manifests } from '../../manifest/manifests';
import type { ManifestObject } from '../../manifest/object';
import { canonicalQuantity } from '../../quantity';
import { each, rules } from '../rule';

/** In an object read back from a cluster, it is ARC that wrote the fields which a manifest must not have. */
const writtenFleets = (manifests: Manifests) => legacyFleets(manifests).filter(({ object }) => !object.isLive);

function quantitiesIn(pod: Field): Field[] {
  const containers = ['containers', 'initContainers', 'sidecarContainers'].flatMap((key) => pod.get(key).items);
  const volumes = pod.get('volumes').items;
  const claims = [
    pod.get('workVolumeClaimTemplate'),
    ...volumes.map((volume) => volume.get('ephemeral', 'volumeClaimTemplate', 'spec')),
  ];
  const resources = [
    ...[pod, ...containers, ...claims].map((owner) => owner.get('resources')),
    pod.get('dockerdContainerResources'),
  ];
  return [
    ...resources.flatMap((field) => [...field.get('requests').members, ...field.get('limits').members]),
    ...volumes.map((volume) => volume.get('emptyDir', 'sizeLimit')),
    pod.get('volumeSizeLimit'),
    pod.get('dockerVarRunVolumeSizeLimit'),
  ];
}

const CHART_INSTANCE = 'app.kubernetes.io/instance';

/** Argo CD 3 tracks by annotation, unless its own ConfigMap says otherwise. */
function tracksByChartsLabel(manifests: Manifests): boolean {
  return manifests.named(CONFIG_MAP, 'argocd-cm').some((settings) => {
    const setting = (key: string) => settings.get('data', `application.${key}`).text;
    return (
      setting('resourceTrackingMethod') === 'label' &&
      (setting('instanceLabelKey') ?? CHART_INSTANCE) === CHART_INSTANCE
    );
  });
}

/** kubectl does not mind a rewritten quantity, and Flux compares with a dry run, which the webhook rewrites too. */
function isSyncedByArgoCd({ metadata }: ManifestObject): boolean {
  const keys = ['labels', 'annotations'].flatMap((map) => metadata.get(map).members.map(({ key }) => String(key)));
  return keys.some((key) => key.startsWith('argocd.argoproj.io/'));
}

export const DRIFT_RULES = rules({
  'replicas-with-autoscaler': {
    summary: "An autoscaler's target sets `replicas`, even to 0 or null.",
    check: each(writtenFleets, function* ({ object }, manifests) {
      const replicas = object.spec.get('replicas');
      const autoscaler = autoscalerOf(object, manifests)?.object;
      if (!autoscaler || replicas.value === undefined) return;
      yield replicas.fault(
        `is ${replicas.shown}, but ${autoscaler.title} writes it too, so every sync resets the fleet and stops runners.`,
        'Remove it.',
        { warningOnly: autoscaler.origin !== object.origin && manifests.named(object, object.name).length > 1 },
      );
    }),
  },
  'field-owned-by-arc': {
    summary: 'A manifest sets `effectiveTime` or `capacityReservations`.',
    *check(manifests) {
      for (const { object } of writtenFleets(manifests)) {
        const time = object.spec.get('effectiveTime');
        if (!time.isSet) continue;
        yield time.fault(
          `is ${time.shown}, but the autoscaler writes it, and with an old time ARC waits up to 10 minutes to replace a runner.`,
          'Remove it.',
        );
      }
      for (const { spec, isLive } of manifests.ofKind(AUTOSCALER)) {
        const reservations = spec.get('capacityReservations');
        if (isLive || !reservations.isSet) continue;
        yield reservations.fault(
          "is set, but ARC's webhook server keeps its count of jobs there, so every sync erases the count.",
          'Remove it, even if it is empty.',
        );
      }
    },
  },
  'argo-replace': {
    summary:
      "Argo CD's `Replace=true` is set on an autoscaled fleet, or on an autoscaler with a trigger. A warning on a scale set.",
    *check(manifests) {
      const objects = [
        ...fleets(manifests).map(({ object, isScaleSet }) => ({
          object,
          lost: isScaleSet
            ? "ARC's finalizer and the set's id"
            : autoscalerOf(object, manifests) && 'the count of runners',
          warningOnly: isScaleSet,
        })),
        ...autoscalers(manifests).map(({ object, triggers }) => ({
          object,
          lost: triggers.length > 0 && 'the count of jobs',
          warningOnly: false,
        })),
      ];
      for (const { object, lost, warningOnly } of objects) {
        const options = object.metadata.get('annotations', SYNC_OPTIONS);
        if (!lost || !options.text?.split(',').some((option) => option.trim() === 'Replace=true')) continue;
        yield options.fault(`has Replace=true, so every sync erases ${lost}.`, 'Use ServerSideApply=true instead.', {
          warningOnly,
        });
      }
    },
  },
  'tracking-label-copied': {
    severity: 'warning',
    summary:
      "An Argo CD tracking label is on a scale set, or in the selector of a RunnerSet with claim templates. The chart's own instance label counts only if `argocd-cm` tracks by it.",
    check: each(fleets, function* ({ object, isScaleSet }, setup) {
      const { metadata, spec, name } = object;
      if (!isScaleSet && spec.get('volumeClaimTemplates').isEmpty) return;
      const labels = isScaleSet ? metadata.get('labels') : spec.get('selector', 'matchLabels');
      for (const label of TRACKING_LABELS.map((key) => labels.get(key)).filter(({ isSet }) => isSet)) {
        const isCharts =
          isScaleSet && label.key === CHART_INSTANCE && label.text === (spec.get('runnerScaleSetName').text ?? name);
        const excluded = isScaleSet
          ? setup.controllersOf(object).flatMap(({ excludedLabels = [] }) => excludedLabels)
          : [];
        if (
          (isCharts && !tracksByChartsLabel(setup)) ||
          excluded.some((prefix) => String(label.key).startsWith(prefix))
        )
          continue;
        yield label.fault(
          `is ${label.shown}, and is copied to ${isScaleSet ? 'the listener and its Role' : 'the claims'}, which have no owner, so an Argo CD that tracks by label prunes them.`,
          isScaleSet
            ? "Track by annotation, or add the label to the controller's flags.excludeLabelPropagationPrefixes."
            : 'Select by another label.',
        );
      }
    }),
  },
  'commit-in-label': {
    severity: 'warning',
    summary: 'A label of a scale set holds a commit hash.',
    check: each(scaleSets, function* ({ object }) {
      for (const label of object.metadata.get('labels').members) {
        if (!/^[0-9a-f]{40}$/.test(label.text ?? '')) continue;
        yield label.fault(
          `is ${label.shown}, and any change of a label recreates the listener, so every commit interrupts it.`,
          'Make it an annotation.',
        );
      }
    }),
  },
  'quantity-rewritten': {
    severity: 'warning',
    summary:
      "A RunnerDeployment that Argo CD syncs has a quantity that ARC's webhook writes another way, such as `1024Mi` for `1Gi`.",
    check: each(
      (manifests) =>
        manifests
          .ofKind(RUNNER_DEPLOYMENT)
          .filter((object) => isSyncedByArgoCd(object))
          .flatMap(({ spec }) => quantitiesIn(spec.get('template', 'spec'))),
      function* (quantity) {
        const canonical = canonicalQuantity(quantity.text ?? '');
        if (canonical === undefined || canonical === quantity.text) return;
        yield quantity.fault(
          `is ${quantity.shown}, which the webhook of ARC v0.27.6 rewrites, so Argo CD can show the object as OutOfSync.`,
          `Write "${canonical}".`,
        );
      },
    ),
  },
});
