import { BUSY_METRIC, QUEUE_METRIC } from '../../arc/names';
import { type Autoscaler, autoscalers } from '../../arc/autoscaler';
import type { Fault, Field } from '../../manifest/field';
import { legacyFleets, type Fleet, SHORTHANDS } from '../../arc/fleet';
import type { Rule } from '../rule';
import { pods, type PodView } from '../../arc/pod';

const SIDECAR_SHORTHANDS = ['dockerEnv', 'dockerVolumeMounts', 'dockerdContainerResources'];

function ignored(field: Field | undefined, because: string, remedy = 'Remove it.'): Fault[] {
  if (!field || field.isEmpty || field.value === '') return [];
  const value = typeof field.value === 'object' ? 'set' : field.shown;
  return [field.fault(`is ${value}, but ${because}, so it has no effect.`, remedy)];
}

function* inFleet(fleet: Fleet): Iterable<Fault> {
  const { config, mode, runner, image } = fleet;
  if (fleet.scope?.startsWith('repository')) {
    yield* ignored(
      config.get('group'),
      "a repository's runners have no groups",
      'Remove it, or register the runners with the organization.',
    );
  }
  const ownImage = runner.declared?.get('image');
  if (ownImage?.text !== image.text) yield* ignored(ownImage, `${image.place} beats it`, 'Set the image in one place.');
  if (mode !== 'kubernetes') {
    yield* ignored(
      config.get('workVolumeClaimTemplate'),
      'containerMode is not kubernetes',
      'Set that mode, or add a volume named work instead.',
    );
  }
  yield* inDockerSettings(fleet);
  if (fleet.isDeployment) yield* inShorthands(fleet);
  else yield* inRunnerSet(fleet);
}

function* inRunnerSet({ config, pod, mode }: Fleet): Iterable<Fault> {
  if (mode !== 'kubernetes' && config.get('serviceAccountName').text !== pod.get('serviceAccountName').text) {
    yield* ignored(config.get('serviceAccountName'), 'it is read only in Kubernetes mode', `Move it to ${pod.place}.`);
  }
  if (pod.get('restartPolicy').text !== 'Always') yield* ignored(pod.get('restartPolicy'), 'ARC overwrites it');
}

function* inDockerSettings({ config, pod, mode, isDeployment }: Fleet): Iterable<Fault> {
  if (mode === 'sidecar') return;
  for (const key of [...(isDeployment ? SIDECAR_SHORTHANDS : []), 'dockerVarRunVolumeSizeLimit']) {
    yield* ignored(config.get(key), 'there is no Docker sidecar');
  }
  if (mode === 'dockerInRunner') return;
  for (const key of ['dockerMTU', 'dockerRegistryMirror']) yield* ignored(config.get(key), 'Docker is off');
  if (mode !== 'kubernetes') return;
  const because = 'Kubernetes mode runs no Docker';
  for (const key of ['dockerEnabled', 'dockerdWithinRunnerContainer']) {
    if (config.get(key).value === true) yield* ignored(config.get(key), because);
  }
  yield* ignored(pod.get('containers').named('docker'), because);
}

function* inShorthands({ pod, mode, runner, containers }: Fleet): Iterable<Fault> {
  if (pod.get('containers').isEmpty) return;
  for (const [shorthand, name, filled] of SHORTHANDS) {
    if (name === 'docker' && mode !== 'sidecar') continue;
    const field = pod.get(...shorthand.split('.'));
    const own = pod
      .get('containers')
      .named(name)
      ?.get(...filled.split('.'));
    if (!own) yield* ignored(field, `containers has no entry named ${name}`, `Add one: its name is enough.`);
    else if (!own.isEmpty) yield* ignored(field, `${own.place} replaces it`, 'Merge the two.');
  }
  const [first] = containers;
  if (first !== runner && !pod.get('volumeMounts').isEmpty) {
    const at = pod.get('volumeMounts');
    yield at.fault(
      `goes to the first container, which is ${first?.name}, so the runner does not get these mounts.`,
      'Put the runner container first.',
    );
  }
}

function* inAutoscaler({ metrics, triggers, overrides, target }: Autoscaler): Iterable<Fault> {
  for (const metric of metrics) {
    const [type, names] = [metric.get('type').text, metric.get('repositoryNames')];
    if (type === BUSY_METRIC) yield* ignored(names, `${BUSY_METRIC} counts runners and not jobs`);
    if (type !== QUEUE_METRIC) continue;
    const own = target?.config.get('repository').text;
    if (own !== undefined && names.texts.some((name) => name !== own && !own.endsWith(`/${name}`))) {
      yield* ignored(names, `these runners count only the jobs of ${own}`);
    }
    for (const member of metric.members) {
      if (String(member.key).startsWith('scale')) yield* ignored(member, `only ${BUSY_METRIC} reads it`);
    }
  }
  for (const trigger of triggers) {
    const event = trigger.get('githubEvent');
    if (!event.get('workflowJob').isSet) continue;
    if (trigger.get('amount').number !== 1) yield* ignored(trigger.get('amount'), 'each job adds one runner');
    for (const key of ['checkRun', 'pullRequest']) yield* ignored(event.get(key), 'ARC acts only on workflowJob');
  }
  for (const rule of overrides.map((override) => override.get('recurrenceRule'))) {
    if (!rule.get('frequency').isSet) yield* ignored(rule.get('untilTime'), 'nothing recurs', 'Set a frequency.');
  }
  // An earlier entry without a minimum is of use: while it is active, it masks the ones after it.
  const last = overrides.at(-1);
  if (!last?.get('minReplicas').isSet) yield* ignored(last, 'it changes no minimum', 'Set its minReplicas.');
}

const DO_NOT_DISRUPT = 'karpenter.sh/do-not-disrupt';

/** What is meant to keep a pod on its node, and is not read. */
function* againstEviction({ spec }: PodView): Iterable<Fault> {
  const [annotations, labels] = ['annotations', 'labels'].map((key) => spec.parent?.get('metadata', key));
  for (const key of [DO_NOT_DISRUPT, 'cluster-autoscaler.kubernetes.io/safe-to-evict']) {
    if (!annotations?.get(key).isSet) yield* ignored(labels?.get(key), 'it is read only as an annotation', 'Move it.');
  }
  for (const key of annotations?.get(DO_NOT_DISRUPT).isSet ? [] : ['do-not-evict', 'do-not-consolidate']) {
    yield* ignored(
      annotations?.get(`karpenter.sh/${key}`),
      'Karpenter 1 no longer reads it',
      `Use ${DO_NOT_DISRUPT}, or busy runners are evicted.`,
    );
  }
}

export const IGNORED_SETTING: Rule = {
  id: 'setting-ignored',
  severity: 'warning',
  summary:
    "ARC accepts a setting and then ignores it: `group` on a repository's runners, a second `image`, Docker settings " +
    'without Docker, `env` beside a container with its own, `repositoryNames` on the busy metric, and the like. Or a pod has an annotation that Karpenter no longer reads.',
  *check(manifests) {
    for (const fleet of legacyFleets(manifests)) yield* inFleet(fleet);
    for (const pod of pods(manifests)) yield* againstEviction(pod);
    for (const autoscaler of autoscalers(manifests)) yield* inAutoscaler(autoscaler);
  },
};
