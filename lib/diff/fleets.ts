// What ARC does when a fleet changes.
import { autoscalerOf } from '../arc/autoscaler';
import { Fleet } from '../arc/fleet';
import { CLEANUP, RUNNER_DEPLOYMENT, RUNNER_SET, SCALE_SET, VERSION_LABEL } from '../arc/names';
import { keeps } from '../arc/version';
import { keysTo } from '../manifest/changes';
import type { Field } from '../manifest/field';
import { CONFIG_MAP, ROLE, ROLE_BINDING, SECRET, SERVICE_ACCOUNT } from '../manifest/kinds';
import { ManifestObject } from '../manifest/object';
import { cacheEffects } from './caches';
import { type Effect, ifChanged, type KindEffects, type Outcome, type Pair, type Row, SILENT } from './effect';

const HASHED = new Map<string, RegExp>([
  [RUNNER_SET.kind, /^spec\.(template\.spec\.|workVolumeClaimTemplate\.|(volume|dockerVarRunVolume)SizeLimit$)/],
  [RUNNER_DEPLOYMENT.kind, /^spec\.template\./],
  [SCALE_SET.kind, /^spec\.(template|listenerTemplate|proxy)\./],
]);

/**
 * ARC tells whether a pod changed by a hash of Go's values as they are in memory. There a quantity remembers how it was
 * written, and an empty list or map differs from none. So `1Gi` in place of `1024Mi` replaces the pods.
 */
export function isHashed(field: Field): boolean {
  const [{ root }, path] = [field, keysTo(field)];
  if (!(root instanceof ManifestObject) || !HASHED.get(root.kind)?.test(path)) return false;
  // ARC adds entries of its own to these lists before it takes the hash, so they are never empty there.
  const isArcsContainer = ['runner', 'docker'].includes(field.parent?.get('name').text ?? '');
  const extended = isArcsContainer ? /\.containers\.(env|volumeMounts)$/ : /^spec\.template\.spec\.volumes$/;
  return !(root.is(RUNNER_SET) && extended.test(path));
}

/** In Kubernetes mode the runner calls the API server for every step. */
function accountEffects({ old, before, after }: Omit<Pair, 'next'>): Effect[] {
  const fleet = new Fleet(old);
  const account = fleet.pod.get('serviceAccountName').text;
  if (fleet.mode !== 'kubernetes' || account === undefined) return [];
  const bindings = before.inNamespace(ROLE_BINDING, old.namespace).filter((one) => one.get('subjects').named(account));
  const roles = bindings.map((each) => before.find(ROLE, each.get('roleRef', 'name').text, old));
  // ARC's finalizer keeps an object until its scale set is gone.
  const gone = [before.find(SERVICE_ACCOUNT, account, old), ...bindings, ...roles].flatMap((object) =>
    object && object.metadata.get('finalizers').isEmpty && !after.find(object, object.name, object) ? object.title : [],
  );
  return ifChanged(
    gone,
    'jobs-lost: Its runners lose the right to run job pods as soon as these are pruned, so running jobs fail at their next step.',
  );
}

/** Whether the scale set outlasts the change, by its own version and by that of the controller that watches it. */
function versionEffects({ old, next, before, after }: Pair): Effect[] {
  const [was, is] = [old, next].map(({ metadata }) => metadata.get('labels', VERSION_LABEL).text);
  const versions = (setup: Pair['before']) => setup.controllersOf(next).flatMap(({ version }) => version ?? []);
  const upgrades = versions(after).filter((version) => !versions(before).includes(version) && !keeps(version, was));
  if (was !== is && !keeps(is ?? '', was)) upgrades.push(`${was} → ${is}`);
  if (before.controllersOf(old).length > 0 && after.controllersOf(next).length === 0)
    return [['not-in-place: No controller here watches it any more, so it gets no new runners.', []]];
  return ifChanged(
    upgrades.map((version) => `ARC ${version}`),
    'not-in-place: A controller deletes a scale set of another version, once its running jobs have finished. Upgrade both in one change, and apply again afterwards.',
  );
}

/** The ends of the paths at which a fleet or its pod names an object. */
const REFERENCES = [
  [
    SECRET,
    /\.(githubConfigSecret|credentialSecretRef|secretName|(secret|secretRef|secretKeyRef|imagePullSecrets)\.name)$/,
  ],
  [CONFIG_MAP, /\.(configMap|configMapRef|configMapKeyRef)\.name$/],
] as const;

function requiredTexts(field: Field): Field[] {
  const isInVault = field.key === 'githubConfigSecret' && field.parent?.get('vaultConfig').isSet;
  if (isInVault || field.get('optional').value === true) return [];
  return field.text === undefined ? [...field.members, ...field.items].flatMap(requiredTexts) : [field];
}

const needs: NonNullable<KindEffects['needs']> = (object, setup) =>
  requiredTexts(object.spec).flatMap((name) =>
    REFERENCES.flatMap(([kind, path]) => (path.test(keysTo(name)) && setup.find(kind, name.text, object)) || []),
  );

/** Without these, ARC can neither start a scale set's runners nor delete it. */
const managerOf: NonNullable<KindEffects['needs']> = (object, setup) =>
  [
    setup.find(ROLE, object.metadata.get('annotations', CLEANUP.managerRole.annotation).text, object),
    setup.find(ROLE_BINDING, object.metadata.get('annotations', CLEANUP.managerBinding.annotation).text, object),
  ].filter((each) => each !== undefined);

const isHelms = ({ metadata }: ManifestObject) =>
  metadata.get('labels', 'app.kubernetes.io/managed-by').text === 'Helm';

const beyond: KindEffects['beyond'] = ({ next, ...rest }) => {
  if (!next) return accountEffects(rest);
  const { old } = rest;
  return [
    ...cacheEffects({ ...rest, next }),
    ...accountEffects(rest),
    ...(next.is(SCALE_SET) ? versionEffects({ ...rest, next }) : []),
    ...ifChanged(
      isHelms(old) && !isHelms(next) ? ['metadata.managedFields'] : [],
      'not-in-place: If Helm or Flux installed it, an apply keeps every field that only they set, which can leave a container in the pod twice. Run warmfleet adopt first.',
    ),
  ];
};

const inSpec = (keys: string) => keys.replaceAll(/\S+/g, 'spec.$&');

const LISTENER: Outcome = 'harmless: The listener restarts. Runners stay.';

export const SCALE_SET_EFFECTS: KindEffects = {
  beyond,
  needs: (object, setup) => [...needs(object, setup), ...managerOf(object, setup)],
  removed: () =>
    'restart: It is removed from GitHub once its running jobs have finished. Jobs that ask for it then wait in vain.',
  rows: {
    'spec.githubConfigUrl spec.runnerGroup':
      'not-in-place: ARC keeps part of the old registration, and leaves the old listener behind. Give the scale set a new name.',
    'spec.runnerScaleSetLabels':
      'not-in-place: ARC sends labels to GitHub only when it creates a scale set, so nothing changes. Give the scale set a new name.',
    'spec.runnerScaleSetName': (old, next, { next: { name } }) =>
      (old.text ?? name) === (next.text ?? name)
        ? undefined
        : 'restart: It is renamed on GitHub, so workflows must use the new name in runs-on.',
    // ARC's hash of these decides whether a scale set needs new runners.
    [inSpec('githubConfigSecret proxy githubServerTLS vaultConfig ephemeralRunnerConfigSecretMetadata template')]:
      'restart: The listener restarts, and later jobs get the new pod.',
    'spec.minRunners': (old, next) => ((old.value ?? 0) === (next.value ?? 0) ? undefined : LISTENER),
    [inSpec(`maxRunners listenerTemplate listenerMetrics autoscalingListener listenerConfigSecretMetadata listenerRoleMetadata
      listenerRoleBindingMetadata listenerServiceAccountMetadata ephemeralRunnerMetadata ephemeralRunnerSetMetadata`)]:
      LISTENER,
  },
};

const COUNT: Outcome = 'harmless: The number of runners may change. ARC removes only idle ones.';
const REPLICAS: Row = (_, __, { old, next, after }) => (old.isLive && autoscalerOf(next, after) ? undefined : COUNT);
const removed = (): Outcome =>
  'jobs-lost: Its pods are deleted at once, and a job gets only its graceful stop time. Scale it to 0 first.';

export const RUNNER_DEPLOYMENT_EFFECTS: KindEffects = {
  beyond,
  needs,
  removed,
  rows: {
    'spec.template': 'restart: New runners start, and each old one goes when it is idle.',
    'spec.selector': 'unclassified: ARC may lose sight of the runners that it has.',
    'spec.replicas': REPLICAS,
    'spec.effectiveTime': SILENT,
  },
};

export const RUNNER_SET_EFFECTS: KindEffects = {
  beyond,
  needs,
  removed,
  rows: {
    [inSpec(`template.spec enterprise organization repository labels group image workDir containerMode ephemeral
      serviceAccountName workVolumeClaimTemplate volumeSizeLimit volumeStorageMedium dockerEnabled dockerMTU
      dockerRegistryMirror dockerdWithinRunnerContainer dockerVarRunVolumeSizeLimit`)]:
      'jobs-lost: ARC replaces every runner without waiting, and a job gets only its graceful stop time. Apply it at a quiet time.',
    // These reach its StatefulSets and not their pod spec, which is all that ARC compares.
    [inSpec(`template.metadata selector serviceName volumeClaimTemplates podManagementPolicy updateStrategy ordinals
      revisionHistoryLimit minReadySeconds persistentVolumeClaimRetentionPolicy githubAPICredentialsFrom`)]:
      'harmless: Only runners that start later get this.',
    'spec.replicas': REPLICAS,
    'spec.effectiveTime': SILENT,
  },
};

export const AUTOSCALER_EFFECTS: KindEffects = {
  showsValues: true,
  needs,
  removed: () => 'harmless: It is removed. Its fleet keeps its last count, unless the fleet sets replicas.',
  rows: {
    [inSpec(`scaleTargetRef minReplicas maxReplicas scaleDownDelaySecondsAfterScaleOut githubAPICredentialsFrom metrics
      scaleUpTriggers scheduledOverrides`)]: COUNT,
    'spec.capacityReservations': SILENT,
  },
};
