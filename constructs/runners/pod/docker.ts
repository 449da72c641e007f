import type { Container } from 'kubernetes-types/core/v1';
import { isRootless } from '../../cache/pod/dockerd';
import { propError } from '../../core/props';
import { checkText } from '../../core/tokens';
import type { RunnerBase } from '../base';
import type { DockerOptions, DockerSidecarOptions } from '../options/container-mode';
import type { RunnerProps } from '../props';
import { envList, type PodPart } from './parts';

/** ARC's Docker-in-runner image pastes the mirror into a shell script, so nothing that a shell reads may be in it. */
const MIRROR = /^https?:\/\/[\w.:[\]-]+(?:\/[\w./~%-]*)?$/;

/** These end up in arguments and variables, where no rule would see that dockerd cannot start with them. */
export function checkDockerOptions(fleet: RunnerBase, { mtu, registryMirror }: DockerOptions): void {
  if (mtu !== undefined && !(Number.isInteger(mtu) && mtu >= 576 && mtu <= 65535)) {
    throw propError(fleet, `mtu is ${mtu}, with which Docker's network would not work. Give a whole 576 to 65535.`);
  }
  if (registryMirror === undefined) return;
  checkText(fleet, registryMirror, (text) =>
    MIRROR.test(text)
      ? undefined
      : 'registryMirror is not a plain address, so dockerd would not start. ' +
        'Write it as in "https://mirror.example.com", with no user name or password.',
  );
}

/** The user's settings for a Docker sidecar, after the arguments that the kind starts it with. */
export function dockerSidecar(
  fleet: RunnerBase,
  name: string,
  options: DockerSidecarOptions,
  props: RunnerProps,
  start: readonly string[] = [],
): Container {
  const { image = 'docker:dind', resources, mtu, args = [] } = options;
  // --mtu covers only the default bridge, and the runner makes a network of its own for each job with containers.
  const networks = mtu === undefined ? [] : [`--default-network-opt=bridge=com.docker.network.driver.mtu=${mtu}`];
  // A user that is set for the whole pod would apply to dockerd too, which then would not start.
  const { runAsUser, runAsNonRoot } = props.securityContext ?? {};
  const asRoot = Boolean(runAsUser || runAsNonRoot) && !isRootless(fleet, image);
  const securityContext = { privileged: true, ...(asRoot && { runAsUser: 0, runAsNonRoot: false }) };
  return { name, image, resources, args: [...start, ...networks, ...args], securityContext };
}

export function dockerSidecarPart({ env, volumeMounts }: DockerSidecarOptions = {}): PodPart {
  return { prop: 'containerMode', dockerd: { env: envList(env), volumeMounts } };
}
