import { ceilingOf } from '../../arc/autoscaler';
import { show } from '../../manifest/field';
import { fleets, isPrivileged, isSandboxed, LAYER_STORE, legacyFleets, pathOf, type Fleet } from '../../arc/fleet';
import { NAMESPACE } from '../../manifest/kinds';
import { commandLineOf, locate, pods, startsDirectly } from '../../arc/pod';
import { POD_SECURITY_LABEL } from '../namespace/pod-security';
import { each, rules } from '../rule';
import { hasRunnerVolume } from './legacy';
import { isGitHubsImage, START_SCRIPT } from '../../arc/names';

const LEGACY_IMAGE = /(summerwind|actions-runner-controller)\/actions-runner(-dind(-rootless)?)?([:@]|$)/;
const IMAGE_WITHOUT_DOCKERD = /(summerwind|actions-runner-controller)\/actions-runner([:@]|$)/;

/** Whether ARC makes a container privileged without being asked. */
function privilegedByArc({ isScaleSet, mode, dockerd, pod }: Fleet): boolean {
  if (isScaleSet || pod.get('securityContext', 'seLinuxOptions').isSet) return false;
  return mode === 'dockerInRunner' || (mode === 'sidecar' && !dockerd?.declared?.get('securityContext').isSet);
}

export const DOCKER_RULES = rules({
  'privilege-forbidden': {
    summary: "Docker needs a privileged container, and the namespace's Pod Security level forbids one.",
    check: each(fleets, function* (fleet, manifests) {
      const { object, pod, containers } = fleet;
      const level = manifests
        .find(NAMESPACE, object.namespace, object)
        ?.metadata.get('labels', POD_SECURITY_LABEL).text;
      if (level !== 'baseline' && level !== 'restricted') return;
      const asked = containers.find(isPrivileged)?.declared?.get('securityContext', 'privileged');
      if (!asked && !privilegedByArc(fleet)) return;
      yield (asked ?? pod).fault(
        `${asked ? 'is true' : 'gets a privileged container for Docker'}, but the namespace ${object.namespace} enforces the level ${level}, so no pod is created.`,
        `Turn Docker off, use Kubernetes mode, or set the namespace's label ${POD_SECURITY_LABEL} to privileged.`,
      );
    }),
  },
  'privilege-contradicted': {
    summary: 'A container that is privileged, or that ARC makes so, sets `allowPrivilegeEscalation: false`.',
    check: each(pods, function* ({ fleet, containers }) {
      for (const container of containers) {
        const escalation = container.declared?.get('securityContext', 'allowPrivilegeEscalation');
        if (escalation?.value !== false) continue;
        if (!isPrivileged(container) && !(container === fleet.dockerd && privilegedByArc(fleet))) continue;
        yield escalation.fault('is false, but this container is privileged, so no pod is created.', 'Remove it.');
      }
    }),
  },
  'docker-not-privileged': {
    summary: "The Docker sidecar is not privileged. A warning if the pod's `seLinuxOptions` are why.",
    check: each(fleets, function* (fleet) {
      const { dockerd, mode, pod, isScaleSet } = fleet;
      if (!dockerd || isPrivileged(dockerd) || privilegedByArc(fleet) || isSandboxed(fleet)) return;
      const seLinux = pod.get('securityContext', 'seLinuxOptions');
      const own = dockerd.declared?.get('securityContext');
      if (mode === 'sidecar' && own && (isScaleSet || own.isSet)) {
        const at = own.get('privileged');
        yield at.fault(
          `is ${own.get('privileged').shown}, ${isScaleSet ? '' : "and this securityContext replaces ARC's, "}so dockerd cannot start.`,
          'Set it to true.',
          { warningOnly: seLinux.isSet || own.get('capabilities', 'add').texts.includes('SYS_ADMIN') },
        );
      } else {
        yield seLinux.warning(
          'is set, so ARC does not make the container privileged, and dockerd starts only if this SELinux type allows it.',
          `Remove it, or set privileged on the container ${dockerd.name}.`,
        );
      }
    }),
  },
  'image-without-dockerd': {
    summary:
      "`dockerdWithinRunnerContainer` is on with the plain runner image. A warning with the controller's default.",
    check: each(legacyFleets, function* ({ mode, image }) {
      if (mode !== 'dockerInRunner' || !(image.text === undefined || IMAGE_WITHOUT_DOCKERD.test(image.text))) return;
      yield image.fault(
        `is ${image.shown}, and ARC's ${image.text === undefined ? 'default' : 'plain'} runner image starts no dockerd, so with dockerdWithinRunnerContainer every Docker step fails.`,
        'Use an image that does, such as summerwind/actions-runner-dind.',
        { warningOnly: image.text === undefined },
      );
    }),
  },
  'image-of-other-controller': {
    summary:
      "A scale set starts `run.sh` in one of the legacy controller's images. A warning for a legacy kind with GitHub's image and no command.",
    check: each(fleets, function* (fleet) {
      const { image, isScaleSet } = fleet;
      const isForeign = isScaleSet ? LEGACY_IMAGE.test(image.text ?? '') : isGitHubsImage(image.text ?? '');
      if (!isForeign || !startsDirectly(fleet)) return;
      yield image.fault(
        `is ${image.shown}, which is made for the other controller, and ${isScaleSet ? `has no ${START_SCRIPT}` : 'registers no runner'}, so the pod exits at once.`,
        `Build on ${isScaleSet ? 'ghcr.io/actions' : 'summerwind'}/actions-runner.`,
        { warningOnly: !isScaleSet },
      );
    }),
  },
  'sidecar-without-runner-volume': {
    summary: '`volumeSizeLimit` is 0 beside the Docker sidecar.',
    check: each(legacyFleets, function* (fleet) {
      if (fleet.mode !== 'sidecar' || hasRunnerVolume(fleet)) return;
      const at = fleet.config.get('volumeSizeLimit');
      yield at.fault(
        'is 0, which removes the volume that the runner shares with the Docker sidecar, so ARC creates no pod.',
        'Remove it, or set dockerEnabled to false.',
      );
    }),
  },
  'layer-cache-misplaced': {
    summary: `\`${LAYER_STORE}\` is mounted in the runner, and dockerd runs in the sidecar or not at all. A warning if dockerd's \`--data-root\` is elsewhere.`,
    check: each(fleets, function* (fleet) {
      const { runner, dockerd } = fleet;
      const store = dockerd?.mounts.find((one) => pathOf(one) === LAYER_STORE);
      const root = dockerd && /--data-root[= ](\/[^\s$"']+)(\s|$)/.exec(commandLineOf(dockerd).join(' '))?.[1];
      if (dockerd && store && root !== undefined && !locate(dockerd, root)) {
        const at = store.get('mountPath');
        yield at.warning(
          `is ${LAYER_STORE}, but dockerd's --data-root is ${show(root)}, so the volume stays empty.`,
          'Remove that argument, or mount the volume there.',
        );
      }
      const mount = runner.mounts.find((one) => pathOf(one) === LAYER_STORE);
      if (!mount || dockerd?.mounts.some((one) => pathOf(one) === LAYER_STORE)) return;
      // Its own image may start dockerd.
      if (!dockerd && (isPrivileged(runner) || isSandboxed(fleet))) return;
      const at = mount.get('mountPath');
      yield at.fault(
        `is ${LAYER_STORE}, but ${dockerd ? `dockerd runs in the container ${dockerd.name}` : 'no container runs dockerd'}, so the volume stays empty.`,
        dockerd ? 'Move the mount there.' : 'Turn Docker on, or remove the mount.',
      );
    }),
  },
  'layer-store-shared': {
    summary: `Several runners can have one claim at \`${LAYER_STORE}\`. A warning for a \`hostPath\`.`,
    check: each(fleets, function* (fleet, manifests) {
      const mount = fleet.dockerd?.mounts.find((one) => pathOf(one) === LAYER_STORE);
      if (!mount || mount.get('subPathExpr').isSet || ceilingOf(fleet, manifests).most < 2) return;
      const name = mount.get('name').text ?? '';
      const volume = fleet.pod.get('volumes').named(name);
      const [claim, host] = [volume?.get('persistentVolumeClaim'), volume?.get('hostPath')];
      const shared = claim?.isSet ? claim : host;
      if (!shared?.isSet) return;
      yield shared.fault(
        `gives ${shared === host ? 'the runners on a node' : 'every runner'} the same ${LAYER_STORE}, which two daemons cannot share, so only the first starts.`,
        `Make ${show(name)} an ephemeral volume from a CachePool, which gives each runner a disk of its own.`,
        { warningOnly: shared === host },
      );
    }),
  },
});
