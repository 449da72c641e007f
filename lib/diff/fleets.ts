// What ARC does when a fleet changes.
import { VERSION_LABEL } from '../arc/names';
import { autoscalerOf } from '../arc/autoscaler';
import type { Field } from '../manifest/field';
import { RunnerView } from '../arc/fleet';
import { ROLE, ROLE_BINDING, SECRET, SERVICE_ACCOUNT } from '../manifest/kinds';
import type { ManifestObject } from '../manifest/object';
import { cacheEffects } from './caches';
import {
  changedFields,
  changedUnder,
  type Effect,
  effect,
  fromTo,
  ifChanged,
  keysOfBoth,
  type KindEffects,
  type Sides,
} from './effect';

/** In Kubernetes mode the runner calls the API server for every step. */
function accountEffects(old: ManifestObject, sides: Sides): Effect[] {
  const fleet = new RunnerView(old);
  const account = fleet.pod.get('serviceAccountName').text;
  if (fleet.mode !== 'kubernetes' || account === undefined) return [];
  const bindings = sides.old
    .ofKind(ROLE_BINDING)
    .filter((binding) => binding.namespace === old.namespace && binding.get('subjects').named(account));
  const needed = [
    sides.old.find(SERVICE_ACCOUNT, account, old),
    ...bindings,
    ...bindings.map((each) => sides.old.find(ROLE, each.get('roleRef', 'name').text, old)),
  ];
  // ARC's finalizer keeps an object until its scale set is gone.
  const gone = needed.flatMap((object) =>
    object && object.metadata.get('finalizers').isEmpty && !sides.new.find(object, object.name, object)
      ? object.title
      : [],
  );
  return ifChanged(
    'jobs-lost',
    gone,
    'Its runners lose the right to run job pods as soon as these are pruned, so running jobs fail at their next step.',
  );
}

const isHelms = ({ metadata }: ManifestObject) =>
  metadata.get('labels', 'app.kubernetes.io/managed-by').text === 'Helm';

function commonEffects(old: ManifestObject, next: ManifestObject, sides: Sides): Effect[] {
  const adoption =
    'If Helm or Flux installed it, an apply keeps every field that only they set, which can leave a container in the pod twice. Run warmfleet adopt first.';
  return [
    ...cacheEffects(old, next, sides),
    ...accountEffects(old, sides),
    ...(isHelms(old) && !isHelms(next) ? [effect('not-in-place', [], adoption)] : []),
  ];
}

/** The fields of which ARC's hash decides whether a scale set needs new runners. Any other restarts only the listener. */
const RUNNER_FIELDS = [
  'githubConfigSecret',
  'proxy',
  'githubServerTLS',
  'vaultConfig',
  'ephemeralRunnerConfigSecretMetadata',
  'template',
];

export const SCALE_SET_EFFECTS: KindEffects = {
  removed: (old, sides) => [
    effect(
      'restart',
      [],
      'It is removed from GitHub once its running jobs have finished. Jobs that ask for it then wait in vain.',
    ),
    ...accountEffects(old, sides),
  ],
  changed(old, next, sides) {
    const changed = (...keys: string[]) => changedUnder(old.spec, next.spec, keys);
    const nameOf = ({ spec, name }: ManifestObject) => spec.get('runnerScaleSetName').text ?? name;
    const [oldVersion, newVersion] = [
      old.metadata.get('labels', VERSION_LABEL),
      next.metadata.get('labels', VERSION_LABEL),
    ];
    const minor = ({ text }: Field) => text?.split('.').slice(0, 2).join('.');
    const registration = ['githubConfigUrl', 'runnerGroup', 'runnerScaleSetLabels', 'runnerScaleSetName'];
    const isSameMinimum = (old.spec.get('minRunners').value ?? 0) === (next.spec.get('minRunners').value ?? 0);
    const others = keysOfBoth(old.spec, next.spec).filter(
      (key) => ![...RUNNER_FIELDS, ...registration].includes(key) && !(key === 'minRunners' && isSameMinimum),
    );
    const secret = sides.old.find(SECRET, next.spec.get('githubConfigSecret').text, old);
    return [
      ...commonEffects(old, next, sides),
      ...ifChanged(
        'not-in-place',
        changed('githubConfigUrl', 'runnerGroup'),
        'ARC keeps part of the old registration, and leaves the old listener behind. Give the scale set a new name.',
      ),
      ...ifChanged(
        'not-in-place',
        changed('runnerScaleSetLabels'),
        'ARC sends labels to GitHub only when it creates a scale set, so nothing changes. Give the scale set a new name.',
      ),
      ...ifChanged(
        'not-in-place',
        minor(oldVersion) === minor(newVersion) ? [] : [fromTo(oldVersion, newVersion)],
        'A controller deletes a scale set of another minor version, once its running jobs have finished. Upgrade the controller in the same change, and apply again afterwards.',
      ),
      ...ifChanged(
        'not-in-place',
        secret && !sides.new.find(SECRET, secret.name, secret) ? [secret.title] : [],
        'The scale set still needs this Secret, which is no longer among the manifests. Keep it from being pruned.',
      ),
      ...ifChanged(
        'restart',
        nameOf(old) === nameOf(next) ? [] : ['spec.runnerScaleSetName'],
        'It is renamed on GitHub, so workflows must use the new name in runs-on.',
      ),
      ...ifChanged('restart', changed(...RUNNER_FIELDS), 'The listener restarts, and later jobs get the new pod.'),
      ...ifChanged('harmless', changed(...others), 'The listener restarts. Runners stay.'),
    ];
  },
};

const LEGACY_REMOVAL = 'Its pods are deleted at once, and a job gets only its graceful stop time. Scale it to 0 first.';

function countEffects(old: ManifestObject, next: ManifestObject, sides: Sides): Effect[] {
  const [before, after] = [old.spec.get('replicas'), next.spec.get('replicas')];
  if (before.value === after.value || (old.isLive && autoscalerOf(next, sides.new))) return [];
  return [effect('harmless', [fromTo(before, after)], 'The number of runners changes. ARC removes only idle ones.')];
}

export const RUNNER_DEPLOYMENT_EFFECTS: KindEffects = {
  removed: () => [effect('jobs-lost', [], LEGACY_REMOVAL)],
  changed: (old, next, sides) => [
    ...commonEffects(old, next, sides),
    ...ifChanged(
      'restart',
      changedUnder(old.spec, next.spec, ['template']),
      'New runners start, and each old one goes when it is idle.',
    ),
    ...countEffects(old, next, sides),
  ],
};

/** A RunnerSet's fields that reach its StatefulSets and not their pod spec, which is all that ARC compares. */
const STATEFUL_SET_FIELDS =
  `selector serviceName volumeClaimTemplates podManagementPolicy updateStrategy revisionHistoryLimit
  minReadySeconds ordinals persistentVolumeClaimRetentionPolicy githubAPICredentialsFrom`.split(/\s+/);

export const RUNNER_SET_EFFECTS: KindEffects = {
  removed: () => [effect('jobs-lost', [], LEGACY_REMOVAL)],
  changed(old, next, sides) {
    const settings = keysOfBoth(old.spec, next.spec).filter(
      (key) => ![...STATEFUL_SET_FIELDS, 'template', 'replicas', 'effectiveTime'].includes(key),
    );
    const inTemplate = (key: string) => changedFields(old.spec.get('template', key), next.spec.get('template', key));
    return [
      ...commonEffects(old, next, sides),
      ...ifChanged(
        'jobs-lost',
        [...changedUnder(old.spec, next.spec, settings), ...inTemplate('spec')],
        'ARC replaces every runner without waiting, and a job gets only its graceful stop time. Apply it at a quiet time.',
      ),
      ...ifChanged(
        'harmless',
        [...changedUnder(old.spec, next.spec, STATEFUL_SET_FIELDS), ...inTemplate('metadata')],
        'Only runners that start later get this.',
      ),
      ...countEffects(old, next, sides),
    ];
  },
};

export const AUTOSCALER_EFFECTS: KindEffects = {
  removed: () => [
    effect('harmless', [], 'It is removed. Its fleet keeps its last count, unless the fleet sets replicas.'),
  ],
  changed: (old, next) =>
    ifChanged(
      'harmless',
      changedUnder(
        old.spec,
        next.spec,
        keysOfBoth(old.spec, next.spec).filter((key) => key !== 'capacityReservations'),
      ),
      'The number of runners may change. ARC removes only idle ones.',
    ),
};
