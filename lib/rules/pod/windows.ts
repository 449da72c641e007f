// Pods that are sent to Windows nodes, and can only run on Linux.
import { PREPARE_CONTAINER } from '../../api/job-report';
import { isDindImage, isStockImage, START_SCRIPT } from '../../arc/names';
import type { Field } from '../../manifest/field';
import { type Container, isPrivileged, type Fleet } from '../../arc/fleet';
import { commandLineOf, heldTo, imageOf, pods } from '../../arc/pod';
import { each, type Rule } from '../rule';

/** The field that keeps a pod on Windows nodes. */
function windowsField(spec: Field): Field | undefined {
  const held = heldTo(spec, /^(beta\.)?kubernetes\.io\/os$/);
  const byLabel = held?.every(({ text }) => text === 'windows') ? held[0] : undefined;
  const [build, os] = [spec.get('nodeSelector', 'node.kubernetes.io/windows-build'), spec.get('os', 'name')];
  return byLabel ?? (os.text === 'windows' ? os : build.isSet ? build : undefined);
}

/** Why a container can only run on Linux. */
function linuxTrait(container: Container, fleet: Fleet): string | undefined {
  const image = imageOf(container, fleet);
  if (isStockImage(image) || isDindImage(image)) return `has the Linux image ${image}`;
  if (container.name === PREPARE_CONTAINER) return 'prepares a cache disk with sh';
  if (commandLineOf(container)[0] === START_SCRIPT) return `starts ${START_SCRIPT}`;
  if (!fleet.isScaleSet && container === fleet.dockerd) return 'runs dockerd, privileged';
  return isPrivileged(container) ? 'is privileged' : undefined;
}

export const WINDOWS_RULE: Rule = {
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
        : 'Use a Windows image that starts run.cmd, without Docker or a cache, or select Linux nodes.',
    );
  }),
};
