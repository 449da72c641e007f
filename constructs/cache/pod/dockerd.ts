import type { Construct } from 'constructs';
import type { Container, Lifecycle } from 'kubernetes-types/core/v1';
import { posix } from 'node:path';
import { propError } from '../../core/props';
import { fromTokens } from '../../core/tokens';
import { DOCKER_DATA, HOME, type Mount } from '../folders/cache-folder';

/** The container that runs dockerd: a sidecar, or the runner itself. */
export interface Dockerd {
  readonly container: string;
  readonly rootless?: boolean;
}

// BusyBox's timeout leaves a process behind for a second, and the kubelet would wait for it to close the hook's output.
const AWAIT_DOCKERD = `timeout 120 sh -c 'until docker version; do sleep 0.1; done' >/dev/null 2>&1 ||
  { echo dockerd did not answer within 120 seconds; exit 1; }`;

/** Holds a scale set's runner back until its sidecar answers. Even a startup probe of 1 s costs each job a second more. */
export const DOCKERD_LIFECYCLE: Lifecycle = { postStart: { exec: { command: ['sh', '-c', AWAIT_DOCKERD] } } };

export const ROOTLESS_DATA = `${HOME}/.local/share/docker`;

export function isRootless(owner: Construct, image = ''): boolean {
  return fromTokens(owner, (read) => read(image).includes('rootless'));
}

/** Where this dockerd keeps its images. */
export function dockerStore(owner: Construct, { command = [], args = [] }: Container, { rootless }: Dockerd): Mount {
  if (rootless) return { folder: 'docker-rootless', path: ROOTLESS_DATA };
  const { path, hidden } = fromTokens(owner, (read) => dataRootIn([...command, ...args].map(read)));
  if (hidden !== undefined || !path.startsWith('/') || path.includes('$')) {
    throw propError(
      owner,
      `cache.keep has CacheFolder.DOCKER, but dockerd's --data-root is in ${JSON.stringify(hidden ?? path)}, so it is ` +
        'not known where to mount the disk. Give --data-root=PATH as an argument of its own, with an absolute path.',
    );
  }
  return { folder: 'docker', path: posix.resolve(path) };
}

/** The path that a command line gives, and any word that has the flag inside it, as a shell script would. */
function dataRootIn(line: readonly string[]) {
  const words = line.flatMap((word) => word.replace(/^--data-root=/, '--data-root\0').split('\0'));
  const flag = words.lastIndexOf('--data-root');
  return {
    path: flag < 0 ? DOCKER_DATA : (words[flag + 1] ?? ''),
    hidden: words.find((word) => word !== '--data-root' && word.includes('--data-root')),
  };
}
