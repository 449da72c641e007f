import type { Construct } from 'constructs';
import { propError } from '../core/props';
import { CacheFolder, HOME, type Mount } from './cache-folder';
import { DOCKER_START } from './docker-guard';

const PATH_MAX = 1024;
const ROOTLESS_DOCKER: Mount = { folder: 'docker-rootless', path: `${HOME}/.local/share/docker` };

export interface KeptMount extends Mount {
  readonly of: CacheFolder;
}

/** Where each kept folder goes. Anything that would hide or redirect another is refused. */
export function mountsOf(runner: Construct, keep: readonly CacheFolder[], rootlessDocker: boolean): KeptMount[] {
  if (keep.length === 0) {
    throw propError(runner, 'cache.keep is empty, so each job would get a disk and keep nothing. Name a CacheFolder.');
  }
  const docker = [...(rootlessDocker ? [ROOTLESS_DOCKER] : CacheFolder.DOCKER.mounts), DOCKER_START];
  const mounts = keep.flatMap((of) =>
    (of === CacheFolder.DOCKER ? docker : of.mounts).map((mount) => ({ ...mount, of })),
  );
  for (const [index, { path, of }] of mounts.entries()) {
    if (!/^\/\P{Cc}+$/u.test(path) || path.length > PATH_MAX) {
      throw propError(
        runner,
        `cache.keep has ${of.toString()}, where nothing can be mounted. Give an absolute path below /, ` +
          `such as ${HOME}/.ccache, of at most ${PATH_MAX} characters and with no control character.`,
      );
    }
    const other = mounts.slice(0, index).find((each) => within(path, each.path) || within(each.path, path));
    if (other) {
      throw propError(
        runner,
        `cache.keep has ${other.of.toString()} at ${other.path} and ${of.toString()} at ${path}, ` +
          'so one would hide the other. Keep only one of them.',
      );
    }
  }
  return mounts;
}

/** The variables that point each tool at its folder. */
export function variablesOf(runner: Construct, keep: readonly CacheFolder[]): Map<string, string> {
  const variables = new Map<string, string>();
  for (const folder of keep) {
    for (const [name, value] of Object.entries(folder.env)) {
      const refuse = (why: string) => propError(runner, `${folder.toString()} sets the variable "${name}", ${why}`);
      if (!/^[A-Za-z_]\w*$/.test(name)) throw refuse('which a shell would drop. Use letters, digits and underscores.');
      if (variables.has(name)) throw refuse('as another kept folder does, so one would go unused. Keep only one.');
      variables.set(name, value);
    }
  }
  return variables;
}

/**
 * The folders between the home and a mount in one of its dot folders, outermost first. Tools expect to write there,
 * and stock images do not have them.
 */
export function parentsOf({ path }: Mount): string[] {
  if (!path.startsWith(`${HOME}/.`)) return [];
  const parts = path.slice(HOME.length + 1).split('/');
  return parts.slice(1).map((_, index) => [HOME, ...parts.slice(0, index + 1)].join('/'));
}

function within(inner: string, outer: string): boolean {
  return `${inner}/`.startsWith(`${outer}/`);
}
