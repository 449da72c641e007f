import { SERVE_CONTAINER } from '../../api/job-report';
import { QUEUE_METRIC } from '../../arc/names';
import { autoscalerOf, metricOf } from '../../arc/autoscaler';
import { type Field, show } from '../../manifest/field';
import { legacyFleets, pathOf, type Fleet, SCOPES, variable } from '../../arc/fleet';
import { DEFAULT_GRACE_SECONDS } from '../../duration';
import { listed } from '../../manifest/spelling';
import { each, rules } from '../rule';

/** The variables that ARC appends to the runner's own, with the field that sets each. */
const SET_BY_ARC = new Map([
  ['RUNNER_ORG', 'organization'],
  ['RUNNER_REPO', 'repository'],
  ['RUNNER_ENTERPRISE', 'enterprise'],
  ['RUNNER_LABELS', 'labels'],
  ['RUNNER_GROUP', 'group'],
  ['RUNNER_WORKDIR', 'workDir'],
  ['RUNNER_EPHEMERAL', 'ephemeral'],
  ['GITHUB_URL', 'githubAPICredentialsFrom'],
  ['DOCKER_ENABLED', 'dockerEnabled'],
  ['DOCKERD_IN_RUNNER', 'dockerdWithinRunnerContainer'],
]);

const STOP_TIMEOUT = 'RUNNER_GRACEFUL_STOP_TIMEOUT';
const DEFAULT_STOP_SECONDS = 15;
const RUNNER_IMAGE = /(^|\/)actions-runner(-dind(-rootless)?)?([:@]|$)/;

/** `volumeSizeLimit: 0` is how ARC is told to leave its `runner` volume out. */
export function hasRunnerVolume({ config }: Fleet): boolean {
  return config.get('volumeSizeLimit').amount !== 0;
}

/** The volumes that ARC adds to a legacy pod, and where it mounts them. */
export function arcVolumes(fleet: Fleet): Map<string, string> {
  const { isScaleSet, mode, config } = fleet;
  const volumes = new Map<string, string>();
  if (isScaleSet) return volumes;
  if (hasRunnerVolume(fleet)) volumes.set('runner', '/runner');
  if (mode === 'sidecar') volumes.set('var-run', '/run');
  if (mode === 'sidecar' || mode === 'kubernetes') volumes.set('work', config.get('workDir').text ?? '/runner/_work');
  return volumes;
}

const seconds = (entry: Field | undefined) => Number(entry?.get('value').text);

export const LEGACY_RULES = rules({
  'cache-on-lasting-runner': {
    summary: 'A runner with a `cache` has `ephemeral: false`.',
    check: each(legacyFleets, function* ({ config, pod }) {
      if (config.get('ephemeral').value !== false || !pod.get('containers').named(SERVE_CONTAINER)) return;
      yield config
        .get('ephemeral')
        .fault('is false, but a pod gets one scope, so its second job would fail.', 'Remove it.');
    }),
  },
  'runner-scope': {
    summary: 'Not exactly one of `repository`, `organization` and `enterprise` is set.',
    check: each(legacyFleets, function* ({ config }) {
      const scopes = SCOPES.filter((scope) => config.get(scope).isSet);
      if (scopes.length === 0) {
        yield config.fault(
          `names no ${listed(SCOPES, 'or')}, so no runner can register with GitHub.`,
          'Set one of them.',
        );
      } else if (scopes.length > 1) {
        yield config.fault(
          `sets ${listed(scopes, 'and')}, but a runner registers in one place, so none would start.`,
          'Keep one. A repository is written with its owner, as owner/name.',
        );
      }
    }),
  },
  'label-with-comma': {
    summary:
      'A runner label holds a comma, and an autoscaler matches jobs by label. A warning if the fleet leaves `replicas` to an autoscaler that is not in the input.',
    check: each(legacyFleets, function* ({ config, object }, manifests) {
      const autoscaler = autoscalerOf(object, manifests);
      // GitHub splits the label, so the runners themselves work.
      const readsLabels = autoscaler && (autoscaler.triggers.length > 0 || metricOf(autoscaler, QUEUE_METRIC));
      if (autoscaler ? !readsLabels : object.spec.get('replicas').isSet) return;
      for (const label of config.get('labels').items) {
        if (!label.text?.includes(',')) continue;
        yield label.fault(
          `is ${label.shown}, which GitHub splits at the comma and ARC's autoscaler does not, so jobs that ask for its parts add no runner.`,
          'Make each label an entry of its own.',
          { warningOnly: !autoscaler },
        );
      }
    }),
  },
  'runner-container-misnamed': {
    summary:
      'A container with a runner image is not named `runner`. A warning for any other image, if none has that name.',
    check: each(legacyFleets, function* ({ pod, runner }) {
      const others = pod.get('containers').items.filter((container) => container.get('name').text !== 'docker');
      const meant = others.find((container) => RUNNER_IMAGE.test(container.get('image').text ?? ''));
      const name = (meant ?? others[0])?.get('name');
      if (runner.declared || !name) return;
      yield name.fault(
        `is ${name.shown}, and no container is named runner, so this one gets no token and ARC adds a runner beside it.`,
        'Name it runner. If it is a sidecar, put a container named runner before it.',
        { warningOnly: !meant },
      );
    }),
  },
  'reserved-volume': {
    summary: 'A volume or mount clashes with one that ARC adds: `runner`, `var-run`, or `work` in Kubernetes mode.',
    check: each(legacyFleets, function* (fleet) {
      const { pod, mode, runner, dockerd } = fleet;
      const taken = arcVolumes(fleet);
      const ownsWork = mode === 'kubernetes';
      const remedy = (name: string) =>
        ownsWork && name === 'work' ? 'Remove it: workVolumeClaimTemplate makes that volume.' : 'Rename or remove it.';
      for (const volume of pod.get('volumes').items) {
        const name = volume.get('name').text ?? '';
        if (!taken.has(name) || (name === 'work' && !ownsWork)) continue;
        yield volume
          .get('name')
          .fault(`is "${name}", like a volume that ARC adds, so no pod is created.`, remedy(name));
      }
      for (const { mounts } of mode === 'sidecar' && dockerd ? [runner, dockerd] : [runner]) {
        const names = new Set(mounts.map((mount) => mount.get('name').text));
        // A mount of `work` or `var-run` beside the sidecar takes the place of ARC's.
        const kept = [...taken].filter(([name]) => name === 'runner' || ownsWork || !names.has(name));
        for (const mount of mounts) {
          const [clash] = kept.find(([, path]) => path === pathOf(mount)) ?? [];
          if (ownsWork && mount.get('name').text === 'work') {
            yield mount
              .get('name')
              .fault('is "work", which ARC mounts itself in this mode, so no pod is created.', remedy('work'));
          } else if (clash !== undefined) {
            yield mount
              .get('mountPath')
              .fault(
                `is ${show(pathOf(mount))}, where ARC mounts its volume ${clash}, so no pod is created.`,
                clash === 'work' && !ownsWork
                  ? 'Name the volume and the mount work, to replace that one.'
                  : 'Mount it elsewhere.',
              );
          }
        }
      }
    }),
  },
  'reserved-variable': {
    summary: '`RUNNER_NAME` or `RUNNER_TOKEN` is set to a fixed value. A warning for a variable that ARC overwrites.',
    check: each(legacyFleets, function* ({ runner, mode, config }) {
      for (const entry of runner.env) {
        const at = entry.get('name');
        const name = at.text ?? '';
        const field = name === 'DOCKER_HOST' && mode === 'sidecar' ? 'dockerEnabled' : SET_BY_ARC.get(name);
        if (field !== undefined) {
          const remedy = `Remove it, and use ${config.get(field).place}.`;
          yield at.warning(`is ${name}, which ARC sets after it, so this value is lost.`, remedy);
        } else if (['RUNNER_NAME', 'RUNNER_TOKEN'].includes(name) && !entry.get('valueFrom', 'fieldRef').isSet) {
          yield at.fault(
            `is ${name}, which ARC then leaves alone, so all runners share one value and cannot register as themselves.`,
            'Remove it.',
          );
        }
      }
    }),
  },
  'graceful-stop-too-long': {
    summary: `\`${STOP_TIMEOUT}\` is not below \`terminationGracePeriodSeconds\`.`,
    check: each(legacyFleets, function* ({ pod, runner, dockerd }) {
      const grace = pod.get('terminationGracePeriodSeconds').number ?? DEFAULT_GRACE_SECONDS;
      for (const container of new Set([runner, dockerd ?? runner])) {
        const timeout = variable(container, STOP_TIMEOUT);
        if (!timeout || !(seconds(timeout) >= grace)) continue;
        yield timeout
          .get('value')
          .fault(
            `lets a job take ${seconds(timeout)}s to stop, but the pod is killed after ${grace}s, so an evicted job is cut off and hangs on GitHub.`,
            `Set terminationGracePeriodSeconds above ${seconds(timeout)}, or lower ${STOP_TIMEOUT}.`,
          );
      }
    }),
  },
  'graceful-stop-uneven': {
    severity: 'warning',
    summary: `The runner and its Docker sidecar do not both have \`${STOP_TIMEOUT}\`, or the sidecar's is shorter.`,
    check: each(legacyFleets, function* ({ runner, dockerd }) {
      if (!dockerd || dockerd === runner) return;
      const [ofRunner, ofDocker] = [variable(runner, STOP_TIMEOUT), variable(dockerd, STOP_TIMEOUT)];
      const set = ofRunner ?? ofDocker;
      const uneven =
        ofRunner && ofDocker ? seconds(ofDocker) < seconds(ofRunner) : !(seconds(set) <= DEFAULT_STOP_SECONDS);
      if (!set || !uneven) return;
      yield set.fault(
        `sets ${STOP_TIMEOUT}, but the ${ofRunner ? 'docker' : 'runner'} container stops sooner, so an evicted job is cut off.`,
        'Give both containers the same value.',
      );
    }),
  },
});
