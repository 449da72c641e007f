// A daemon is stopped while its store is changed for the job's, and a fork's job may get no dockerd. So each one runs
// under daemon.sh.
import type { Container } from 'kubernetes-types/core/v1';
import { SCRIPTS_PATH } from '../../../lib/api/disk';
import { propError } from '../../core/props';
import { fromTokens } from '../../core/tokens';
import { CacheFolder, DOCKER_DATA } from '../folders/cache-folder';
import { ROOTLESS_DATA } from './dockerd';
import type { CachePlan, PodPart } from './plan';
import { PROGRAM_MOUNTS } from './volumes';

/** A pod's spec does not show an image's entry point, so these are the ones that we know. */
const ENTRY_POINTS: readonly (readonly [RegExp, readonly string[]])[] = [
  [/(^|\/)moby\/buildkit:.*rootless/, ['rootlesskit', 'buildkitd']],
  [/(^|\/)moby\/buildkit([:@]|$)/, ['buildkitd']],
];

export function daemons(plan: CachePlan): PodPart {
  const { program, folders } = plan;
  const names = [program.dockerd, ...program.folders.map(({ daemon }) => daemon)];
  return {
    changes: folders.containers
      .filter(({ name }) => names.includes(name))
      .map((container) => ({ name: container.name, volumeMounts: PROGRAM_MOUNTS, replaces: wrap(plan, container) })),
  };
}

function wrap(plan: CachePlan, container: Container): Partial<Container> {
  const { owner, program, folders, fleet } = plan;
  const { name, command, lifecycle } = container;
  const kept = folders.seenBy(container).find(({ of }) => of === CacheFolder.DOCKER);
  const store = kept?.path ?? (fleet.dockerd?.rootless ? ROOTLESS_DATA : DOCKER_DATA);
  const script = (mode: string) => ['sh', `${SCRIPTS_PATH}/daemon.sh`, mode, name, store];
  if (name !== program.dockerd)
    return { command: [...script('daemon'), ...(command ?? entryPointOf(plan, container))] };
  if (container !== folders.runner) return { command: [...script('dockerd'), ...(command ?? [])] };

  const own = lifecycle?.postStart;
  if (own && !own.exec) {
    throw propError(
      owner,
      "cache needs the runner's postStart hook to restart dockerd on each job's store, but the runner has one that is " +
        'no command. Use exec for it, or run dockerd in a sidecar.',
    );
  }
  return {
    lifecycle: {
      ...lifecycle,
      postStart: { exec: { command: [...script('in-runner'), ...(own?.exec?.command ?? [])] } },
    },
  };
}

function entryPointOf({ owner }: CachePlan, { name, image = '' }: Container): readonly string[] {
  const known = fromTokens(owner, (read) => ENTRY_POINTS.find(([pattern]) => pattern.test(read(image)))?.[1]);
  if (known) return known;
  throw propError(
    owner,
    `cache.keep has a folder for the sidecar ${name}, which has no command, so it could not be restarted on each ` +
      "job's own files. Set its command to its image's entry point. The image needs sh.",
  );
}
