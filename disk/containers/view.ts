// Which kept folders a job's container gets, and where. The image is the workflow's, so nothing of it may be displaced.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { FOLDERS_VARIABLE, parseKeptPaths } from '../../lib/api/disk';
import { CONTAINERS_VARIABLE, parseJobContainers, type Share, type TextMap } from '../../lib/api/job-containers';
import { RUNNER_HOME } from '../../lib/arc/names';
import { isWithin, type Variables } from '../actions/step';
import { isFolder, statOf } from '../files/folder';

/** pip as root refuses a cache whose top is another user's, so only the folders below it are mounted. */
const PIP_PARTS = ['http', 'http-v2', 'wheels'];

/** Tools keep Git repositories in their caches, and Git as root refuses one that is the runner's. */
const TRUST = { GIT_CONFIG_COUNT: '1', GIT_CONFIG_KEY_0: 'safe.directory', GIT_CONFIG_VALUE_0: '*' };

export interface Mount {
  /** From the top of the live area. */
  readonly subPath: string;
  /** Where the runner has it. */
  readonly source: string;
  readonly target: string;
}

export interface View {
  readonly folders: readonly string[];
  readonly mounts: readonly Mount[];
  /** Folders above the mounts that must be root's, and that anyone can write. */
  readonly scratch: readonly string[];
  readonly env: TextMap;
}

/** What is known of a job's container. */
export interface JobContainer {
  /** Where a share's files go that the runner has in its home. */
  readonly homeFor: (share: Share) => string;
  /** Cargo's programs are here too, so its folders go below this and the variable stays as it is. */
  readonly cargoHome: string;
  /** Whether the tools' default paths are mounted too. */
  readonly hasAliases: boolean;
  readonly sets: (variable: string) => boolean;
  readonly mountsAt: (path: string) => boolean;
  readonly refuses?: (share: Share) => boolean;
}

export function viewOf(variables: Variables, container: JobContainer): View {
  const kept = parseKeptPaths(variables[FOLDERS_VARIABLE]);
  const given = parseJobContainers(variables[CONTAINERS_VARIABLE]).shares.flatMap((share) => {
    const isCargo = share.folders.includes('cargo-registry');
    const [from, to] = isCargo
      ? [`${RUNNER_HOME}/.cargo`, container.cargoHome]
      : [RUNNER_HOME, container.homeFor(share)];
    const moved = (text: string) => text.replaceAll(`${from}/`, () => `${to}/`);
    const env = Object.entries(isCargo ? {} : share.env).map(([name, value]) => [name, moved(value)] as const);
    const mounts = share.folders.flatMap((folder) => {
      const paths = (kept[folder] ?? []).slice(0, container.hasAliases ? undefined : 1);
      return paths.map((path) => ({ subPath: folder, source: paths[0] ?? path, target: moved(path) }));
    });
    const isTaken =
      env.some(([name]) => container.sets(name)) || mounts.some(({ target }) => container.mountsAt(target));
    return isTaken || container.refuses?.(share) ? [] : [{ env, mounts }];
  });
  const mounts = given.flatMap((each) => each.mounts);
  const pathsOf = (folder: string) => mounts.filter(({ subPath }) => subPath === folder).map(({ target }) => target);
  const paths = Object.fromEntries(Object.keys(kept).map((folder) => [folder, pathsOf(folder)]));
  return {
    folders: [...new Set(mounts.map(({ subPath }) => subPath))],
    mounts: mounts.flatMap((mount) => (mount.subPath === 'pip' ? partsOf(mount, PIP_PARTS) : mount)),
    scratch: pathsOf('pip'),
    env: {
      ...Object.fromEntries(given.flatMap(({ env }) => env)),
      ...(!container.sets('GIT_CONFIG_COUNT') && TRUST),
      [FOLDERS_VARIABLE]: JSON.stringify(paths),
    },
  };
}

/** A link that an earlier job left is not mounted, since it could lead anywhere on the disk. */
function partsOf({ subPath, source, target }: Mount, parts: readonly string[]): Mount[] {
  return parts.flatMap((part) => {
    const path = join(source, part);
    if (!statOf(path)) mkdirSync(path);
    return isFolder(path) ? { subPath: join(subPath, part), source: path, target: join(target, part) } : [];
  });
}

export const overlap = (one: string, other: string) => isWithin(one, other) || isWithin(other, one);
