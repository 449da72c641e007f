// Users that the kubelet, the runner or dockerd refuses to start as.
import { isDindImage, isStockImage, stockUserOf } from '../../arc/names';
import { fleets, variable } from '../../arc/fleet';
import { imageOf, pods, securityOf, startsDirectly } from '../../arc/pod';
import { each, rules } from '../rule';

const ROOT_OPT_IN = 'RUNNER_ALLOW_RUNASROOT';

export const USER_RULES = rules({
  'runner-as-root': {
    summary: `The runner runs as root without \`${ROOT_OPT_IN}\`. A warning if its image or \`envFrom\` may set that.`,
    check: each(fleets, function* (fleet) {
      const { pod, runner, image } = fleet;
      const user = securityOf(pod, runner, 'runAsUser');
      const optIn = variable(runner, ROOT_OPT_IN);
      if (user.number !== 0 || optIn?.get('value').text || optIn?.get('valueFrom').isSet || !startsDirectly(fleet))
        return;
      const mayBeSet = !runner.envFrom.isEmpty;
      yield user.fault(
        `is 0, and the runner refuses to start as root unless ${ROOT_OPT_IN} is set, so the pod exits at once.`,
        `Set ${ROOT_OPT_IN} to "1" in the runner's env, or run as the image's own user.`,
        { warningOnly: mayBeSet || !isStockImage(image.text ?? '') },
      );
    }),
  },
  'user-contradicted': {
    summary:
      "`runAsNonRoot` meets uid 0, or a stock image whose user is a name or root. Or Docker's image runs as another user than root.",
    check: each(pods, function* ({ spec, containers, fleet }) {
      for (const container of containers) {
        const [nonRoot, user] = [securityOf(spec, container, 'runAsNonRoot'), securityOf(spec, container, 'runAsUser')];
        const image = imageOf(container, fleet);
        const needsRoot = container === fleet.dockerd && isDindImage(image) && !image.includes('rootless');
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
        else if (!user.isSet && (isStockImage(image) || isDindImage(image))) {
          const uid = stockUserOf(image);
          yield nonRoot.fault(
            `is true, but ${image} does not give its user as a number, ${stopped}`,
            uid === undefined ? 'Set runAsUser too.' : `Set runAsUser to ${uid}, the uid of that image's user.`,
          );
        }
      }
    }),
  },
});
