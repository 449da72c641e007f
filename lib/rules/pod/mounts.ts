// Mounts that the API server accepts, and that keep a container from starting or working.
import { isGitHubsImage, isStockImage, RUNNER_HOME, START_SCRIPT } from '../../arc/names';
import { PREPARE_CONTAINER } from '../../api/job-report';
import { type Fault, type Field, show } from '../../manifest/field';
import { type Container, pathOf, type Fleet, scaleSets, variable } from '../../arc/fleet';
import type { Manifests } from '../../manifest/manifests';
import { inStartOrder, isInit, locate, pathBelow, startsDirectly, TOKEN_FOLDER, tokenSwitchOf } from '../../arc/pod';
import { each, rules } from '../rule';

const writesTo = ({ mounts }: Container, volume: string) =>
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

function* hiddenFiles(fleet: Fleet): Iterable<Fault> {
  const { pod, runner, containers, image } = fleet;
  if (!startsDirectly(fleet)) return;
  // The `cache` prop's init container only makes folders.
  const isFilled = (volume: string) =>
    containers.some((one) => isInit(one) && one.name !== PREPARE_CONTAINER && writesTo(one, volume));
  const remedy = `Mount it at a folder of its own, such as ${RUNNER_HOME}/_work, or copy the files into it in an init container.`;

  const hiding = [START_SCRIPT, `${RUNNER_HOME}/bin/Runner.Listener`]
    .map((file) => locate(runner, file))
    .find((found) => found && pathOf(found.mount) !== START_SCRIPT);
  if (hiding) {
    if (isFilled(hiding.volume)) return;
    const path = hiding.mount.get('mountPath');
    yield path.fault(
      `is ${path.shown}, which hides the runner's own files in ${RUNNER_HOME}, so the container cannot start.`,
      remedy,
      { warningOnly: !isBlank(pod.get('volumes').named(hiding.volume)) },
    );
    return;
  }

  const hooks = variable(runner, 'ACTIONS_RUNNER_CONTAINER_HOOKS')?.get('value').text;
  for (const [file, outcome] of [
    [`${RUNNER_HOME}/externals`, 'no JavaScript action can run'],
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
      `is true, but run.sh writes to ${RUNNER_HOME} as it starts, so the pod exits at once.`,
      `Remove it, or copy ${RUNNER_HOME} to a volume in an init container and mount that there.`,
      { warningOnly: !isGitHubsImage(image.text ?? '') },
    );
  }
}

function* readOnlyMountPoints(fleet: Fleet, manifests: Manifests): Iterable<Fault> {
  const { pod, containers, runner, image } = fleet;
  const automount = tokenSwitchOf(fleet, manifests)?.value;
  // The kubelet makes the token's mount point within a Secret at /var/run/secrets, but does not know that /run is the same.
  for (const mount of automount === false || !isStockImage(image.text ?? '') ? [] : runner.mounts) {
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
      const name = mount.get('name').text ?? '';
      if (!pod.get('volumes').named(name)?.get('emptyDir').isSet) continue;
      const below = [...mounts.map(pathOf), ...(automount === false ? [] : [TOKEN_FOLDER])].find((path) =>
        pathBelow(pathOf(mount), path),
      );
      if (below === undefined || ordered.slice(0, index).some((earlier) => writesTo(earlier, name))) continue;
      const at = mount.get('readOnly');
      yield at.fault(
        `is true, and the volume is still empty when this container starts, so the mount point ${show(below)} cannot be made, and the container fails.`,
        'Remove it. A socket can be used through a writable mount as well.',
      );
    }
  }
}

export const MOUNT_RULES = rules({
  'runner-files-unusable': {
    summary: `A volume hides the runner's files in \`${RUNNER_HOME}\`, or they are on a read-only root file system. A warning if the volume may hold a runner.`,
    check: each(scaleSets, hiddenFiles),
  },
  'mount-point-read-only': {
    summary:
      "A mount, or the ServiceAccount's token, lies below a read-only `emptyDir` that no earlier container can have written to, or a Secret or ConfigMap is mounted at `/run/secrets`.",
    check: each(scaleSets, readOnlyMountPoints),
  },
});
