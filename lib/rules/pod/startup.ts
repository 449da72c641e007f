// Pods that the API server accepts, and that the kubelet cannot start.
import { isGitHubsImage, stockUserOf } from '../../api/arc';
import { type Fault, type Field, show } from '../../manifest/field';
import {
  type Container,
  fleets,
  isPrivileged,
  pathOf,
  type RunnerView,
  scaleSets,
  variable,
} from '../../manifest/fleet';
import {
  commandLineOf,
  isInit,
  locate,
  pathBelow,
  pods,
  securityOf,
  TOKEN_FOLDER,
  tokenSwitchOf,
} from '../../manifest/pod';
import { each, type Rule } from '../rule';

const HOME = '/home/runner';
const START = `${HOME}/run.sh`;
const ROOT_OPT_IN = 'RUNNER_ALLOW_RUNASROOT';

const DIND_IMAGE = /(^|\/)docker:[^/]*dind/;
const SERVER_IMAGE =
  /^(docker\.io\/|(.*\/)?library\/)?(redis|postgres|mysql|mariadb|mongo|memcached|nginx|registry|moby\/buildkit)([:@]|$)/;
const PROXY_IMAGE = /\/cloud-sql-proxy([:@]|$)/;
const SERVER_COMMAND =
  /^(\S*\/)?((ba)?sh -c )?(exec )?((dockerd|dockerd-entrypoint\.sh|buildkitd|redis-server)( [^&;|\n]*)?|podman system service [^&;|]*(--time|-t)[= ]0( [^&;|]*)?|sleep infinity|tail -f \/dev\/null)$/;

const imageOf = (container: Container, fleet: RunnerView) =>
  (container === fleet.runner ? fleet.image : container.declared?.get('image'))?.text ?? '';
const isStock = (image: string) => stockUserOf(image) !== undefined;

function runsForEver(container: Container): boolean {
  const line = commandLineOf(container).join(' ');
  if (/ (--version|--validate|--help|--daemonize)\b/.test(` ${line}`)) return false;
  // A script ends only when its last command does.
  const last =
    line
      .replaceAll('\\\n', '')
      .trim()
      .split(/\n|;|&&/)
      .at(-1) ?? '';
  if (SERVER_COMMAND.test(last.trim())) return true;
  const image = container.declared?.get('image').text ?? '';
  if (container.declared?.get('command').isEmpty !== true) return false;
  // These images give flags to their server, and run anything else in its place.
  return (
    PROXY_IMAGE.test(image) ||
    (/^(--|$)/.test(line) && SERVER_IMAGE.test(image)) ||
    (/^(-|$)/.test(line) && DIND_IMAGE.test(image))
  );
}

/** Whether the runner's container goes straight to `run.sh`, with no script before it that could prepare things. */
function startsDirectly({ runner, isScaleSet, image }: RunnerView): boolean {
  const line = commandLineOf(runner).join(' ').trim();
  if (!isScaleSet) return line === '' && isStock(image.text ?? '');
  return /^(\S*sh (-c )?)?(exec )?(\/home\/runner|\.)\/run\.sh$/.test(line);
}

/** The field that keeps a pod on Windows nodes. */
function windowsField(spec: Field): Field | undefined {
  const terms = spec.get(
    'affinity',
    'nodeAffinity',
    'requiredDuringSchedulingIgnoredDuringExecution',
    'nodeSelectorTerms',
  );
  const required = terms.items.map((term) =>
    term
      .get('matchExpressions')
      .items.find(
        (one) =>
          one.get('key').text === 'kubernetes.io/os' &&
          one.get('operator').text === 'In' &&
          one.get('values').texts.join() === 'windows',
      ),
  );
  const byAffinity = required.every(Boolean) ? required[0]?.get('values', 0) : undefined;
  const build = spec.get('nodeSelector', 'node.kubernetes.io/windows-build');
  const labels = ['kubernetes.io/os', 'beta.kubernetes.io/os'].map((label) => spec.get('nodeSelector', label));
  const named = [...labels, spec.get('os', 'name'), byAffinity].find((field) => field?.text === 'windows');
  return named ?? (build.isSet ? build : undefined);
}

/** Why a container can only run on Linux. */
function linuxTrait(container: Container, fleet: RunnerView): string | undefined {
  const image = imageOf(container, fleet);
  if (isStock(image) || DIND_IMAGE.test(image)) return `has the Linux image ${image}`;
  if (commandLineOf(container)[0] === START) return `starts ${START}`;
  if (!fleet.isScaleSet && container === fleet.dockerd) return 'runs dockerd, privileged';
  return isPrivileged(container) ? 'is privileged' : undefined;
}

/** The kubelet starts the init containers, and then the others, each in the order of its list. */
const inStartOrder = (containers: readonly Container[]) => [
  ...containers.filter(isInit),
  ...containers.filter((one) => !isInit(one)),
];

const writesTo = ({ mounts }: Container, volume: string | undefined) =>
  mounts.some((mount) => mount.get('name').text === volume && mount.get('readOnly').value !== true);

/** Kubernetes fills these with small files, and mounts them read-only. */
const holdsSettings = (volume: Field | undefined) =>
  ['configMap', 'secret', 'projected', 'downwardAPI'].some((source) => volume?.get(source).isSet);

/** Whether a volume is sure to hold no programs when the pod starts. */
function isBlank(volume: Field | undefined): boolean {
  const claim = volume?.get('ephemeral', 'volumeClaimTemplate', 'spec');
  if (claim?.isSet) return !claim.get('dataSource').isSet && !claim.get('dataSourceRef').isSet;
  return volume?.get('emptyDir').isSet === true || holdsSettings(volume);
}

function* hiddenFiles(fleet: RunnerView): Iterable<Fault> {
  const { pod, runner, containers, image } = fleet;
  if (!startsDirectly(fleet)) return;
  // The `cache` prop's init container only makes folders.
  const isFilled = (volume: string) =>
    containers.some((one) => isInit(one) && one.name !== 'prepare-cache' && writesTo(one, volume));
  const remedy = `Mount it at a folder of its own, such as ${HOME}/_work, or copy the files into it in an init container.`;

  const hiding = [START, `${HOME}/bin/Runner.Listener`]
    .map((file) => locate(runner, file))
    .find((found) => found && pathOf(found.mount) !== START);
  if (hiding) {
    if (isFilled(hiding.volume)) return;
    const path = hiding.mount.get('mountPath');
    yield path.fault(
      `is ${path.shown}, which hides the runner's own files in ${HOME}, so the container cannot start.`,
      remedy,
      { warningOnly: !isBlank(pod.get('volumes').named(hiding.volume)) },
    );
    return;
  }

  const hooks = variable(runner, 'ACTIONS_RUNNER_CONTAINER_HOOKS')?.get('value').text;
  for (const [file, outcome] of [
    [`${HOME}/externals`, 'no JavaScript action can run'],
    [hooks, 'every job with a container fails'],
  ]) {
    const found = file === undefined ? undefined : locate(runner, file);
    if (!found || !pod.get('volumes').named(found.volume)?.get('emptyDir').isSet || isFilled(found.volume)) continue;
    const path = found.mount.get('mountPath');
    // A container beside the runner could still fill it.
    const warningOnly = containers.some(
      (one) => one !== runner && one !== fleet.dockerd && writesTo(one, found.volume),
    );
    yield path.fault(`is ${path.shown}, where an empty volume hides ${file}, so ${outcome}.`, remedy, { warningOnly });
  }

  const readOnly = runner.declared?.get('securityContext', 'readOnlyRootFilesystem');
  if (readOnly?.value === true) {
    yield readOnly.fault(
      `is true, but run.sh writes to ${HOME} as it starts, so the pod exits at once.`,
      `Remove it, or copy ${HOME} to a volume in an init container and mount that there.`,
      { warningOnly: !isGitHubsImage(image.text ?? '') },
    );
  }
}

export const STARTUP_RULES: readonly Rule[] = [
  {
    id: 'init-container-never-ends',
    severity: 'error',
    summary: 'An init container without `restartPolicy: Always` runs dockerd or another well-known server.',
    check: each(pods, function* ({ containers, fleet }) {
      for (const container of containers) {
        if (!container.declared || !container.prepares || !runsForEver(container)) continue;
        yield container.declared.fault(
          'runs a server, but as an init container it has to end before the next container starts, so the pod waits for ever.',
          fleet.isScaleSet ? 'Set its restartPolicy to Always, which makes it a sidecar.' : 'Move it to containers.',
        );
      }
    }),
  },
  {
    id: 'runner-as-root',
    severity: 'error',
    summary: `The runner runs as root without \`${ROOT_OPT_IN}\`. A warning if its image or \`envFrom\` may set that.`,
    check: each(fleets, function* (fleet) {
      const { pod, runner, image } = fleet;
      const user = securityOf(pod, runner, 'runAsUser');
      const optIn = variable(runner, ROOT_OPT_IN);
      if (user.number !== 0 || optIn?.get('value').text || optIn?.get('valueFrom').isSet || !startsDirectly(fleet))
        return;
      const mayBeSet = [runner.declared, pod].some((owner) => owner && !owner.get('envFrom').isEmpty);
      yield user.fault(
        `is 0, and the runner refuses to start as root unless ${ROOT_OPT_IN} is set, so the pod exits at once.`,
        `Set ${ROOT_OPT_IN} to "1" in the runner's env, or run as the image's own user.`,
        { warningOnly: mayBeSet || !isStock(image.text ?? '') },
      );
    }),
  },
  {
    id: 'user-contradicted',
    severity: 'error',
    summary:
      "`runAsNonRoot` meets uid 0, or a stock image whose user is a name or root. Or Docker's image runs as another user than root.",
    check: each(pods, function* ({ spec, containers, fleet }) {
      for (const container of containers) {
        const [nonRoot, user] = [securityOf(spec, container, 'runAsNonRoot'), securityOf(spec, container, 'runAsUser')];
        const image = imageOf(container, fleet);
        const needsRoot = container === fleet.dockerd && DIND_IMAGE.test(image) && !image.includes('rootless');
        const stopped = `so the kubelet does not start the container ${container.name}.`;
        if (needsRoot && (nonRoot.value === true || user.number)) {
          const field = user.number ? user : nonRoot;
          yield field.fault(
            `is ${field.shown}, but dockerd in ${image} needs root, so it does not start.`,
            `Set runAsUser: 0 and runAsNonRoot: false on the container ${container.name}, or use a rootless image.`,
          );
        } else if (nonRoot.value !== true) continue;
        else if (user.number === 0)
          yield user.fault(`is 0, but runAsNonRoot is true, ${stopped}`, 'Change one of them.');
        else if (!user.isSet && (isStock(image) || DIND_IMAGE.test(image))) {
          const uid = stockUserOf(image);
          yield nonRoot.fault(
            `is true, but ${image} does not give its user as a number, ${stopped}`,
            uid === undefined ? 'Set runAsUser too.' : `Set runAsUser to ${uid}, the uid of that image's user.`,
          );
        }
      }
    }),
  },
  {
    id: 'runner-files-unusable',
    severity: 'error',
    summary: `A volume hides the runner's files in \`${HOME}\`, or they are on a read-only root file system. A warning if the volume may hold a runner.`,
    check: each(scaleSets, hiddenFiles),
  },
  {
    id: 'linux-pod-on-windows',
    severity: 'error',
    summary:
      'A pod that must run on Windows nodes has a Linux image, `run.sh` or a privileged container, or is the listener.',
    check: each(pods, function* ({ spec, containers, fleet, isListener }) {
      const field = windowsField(spec);
      if (!field) return;
      const traits = containers.flatMap(
        (one) => linuxTrait(one, fleet)?.replace(/^/, `the container ${one.name} `) ?? [],
      );
      const [trait] = isListener ? ['the listener is a Linux program'] : traits;
      if (trait === undefined) return;
      yield field.fault(
        `is ${field.shown}, which means Windows nodes, but ${trait}, so the pod cannot start.`,
        isListener
          ? 'Select Linux nodes for it.'
          : 'Use a Windows image that starts run.cmd, without Docker, or select Linux nodes.',
      );
    }),
  },
  {
    id: 'mount-point-read-only',
    severity: 'error',
    summary:
      "A mount, or the ServiceAccount's token, lies below a read-only `emptyDir` that no earlier container can have written to, or a Secret or ConfigMap is mounted at `/run/secrets`.",
    check: each(scaleSets, function* (fleet, manifests) {
      const { pod, containers, runner, image } = fleet;
      const automount = tokenSwitchOf(fleet, manifests)?.value;
      // The kubelet makes the mount points within such a volume, but does not know that /var/run is /run.
      for (const mount of automount === false || !isStock(image.text ?? '') ? [] : runner.mounts) {
        const volume = pod.get('volumes').named(mount.get('name').text ?? '');
        if (!/^\/run(\/secrets)?$/.test(pathOf(mount)) || !holdsSettings(volume)) continue;
        const path = mount.get('mountPath');
        yield path.fault(
          `is ${path.shown}, and such a volume is read-only, so the mount point ${show(TOKEN_FOLDER)} cannot be made, and the container fails.`,
          'Mount it at a folder of its own, such as /run/secrets/build.',
        );
      }
      const ordered = inStartOrder(containers);
      for (const [index, { mounts }] of ordered.entries()) {
        for (const mount of mounts.filter((one) => one.get('readOnly').value === true && pathOf(one) !== '')) {
          const name = mount.get('name').text;
          if (
            !pod
              .get('volumes')
              .named(name ?? '')
              ?.get('emptyDir').isSet
          )
            continue;
          const below = [...mounts.map(pathOf), ...(automount === false ? [] : [TOKEN_FOLDER])].find((path) =>
            pathBelow(pathOf(mount), path),
          );
          if (below === undefined || ordered.slice(0, index).some((earlier) => writesTo(earlier, name))) continue;
          yield mount
            .get('readOnly')
            .fault(
              `is true, and the volume is still empty when this container starts, so the mount point ${show(below)} cannot be made, and the container fails.`,
              'Remove it. A socket can be used through a writable mount as well.',
            );
        }
      }
    }),
  },
];
