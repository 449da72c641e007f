import type { Construct } from 'constructs';
import type { EnvVar } from 'kubernetes-types/core/v1';
import { propError } from '../../core/props';
import { type CacheFolder, HOME, type Mount, RUNNER } from './cache-folder';

const PATH_MAX = 1024;

/** Where GitHub's image and ARC's legacy images have the runner. */
const RUNNER_FOLDERS = [HOME, '/runner'];

/** What the runner's container cannot start without. */
const VITAL_PATHS = [
  ...RUNNER_FOLDERS.flatMap((folder) => ['run.sh', 'bin', 'externals'].map((name) => `${folder}/${name}`)),
  '/runnertmp',
  '/bin',
  '/etc',
  '/lib',
  '/usr/bin',
  '/usr/lib',
];

/** The workspace is `_work/REPOSITORY/REPOSITORY`. The runner's own folders there begin with an underscore. */
const IN_WORKSPACE = new RegExp(`^(${RUNNER_FOLDERS.join('|')})/_work/[^_/][^/]*/[^/]+/`);

export interface KeptMount extends Mount {
  readonly of: CacheFolder;
  /** The container that fills it. */
  readonly container: string;
}

/** Refuses a folder that cannot be mounted, or that would hide the runner, break its checkout or hide another. */
export function checkMounts(owner: Construct, mounts: readonly KeptMount[]): void {
  for (const [index, { path, of, container }] of mounts.entries()) {
    const refuse = (why: string) => propError(owner, `cache.keep has ${of.toString()}, ${why}`);
    if (!/^\/\P{Cc}+$/u.test(path) || path.length > PATH_MAX || isWithin(path, '/warmfleet')) {
      throw refuse(
        `where nothing can be mounted. Give an absolute path below / and outside /warmfleet, such as ${HOME}/.ccache, ` +
          `of at most ${PATH_MAX} characters and with no control character.`,
      );
    }
    const hidden = container === RUNNER && VITAL_PATHS.find((vital) => isWithin(vital, path));
    if (hidden) {
      throw refuse(`which would hide ${hidden}, so the runner would not start. Keep only the folders of its caches.`);
    }
    if (container === RUNNER && IN_WORKSPACE.test(path)) {
      throw refuse(
        'which is inside the workspace, where actions/checkout could neither write nor clean, so every job would ' +
          "fail. Keep the tool's own cache, such as CacheFolder.NPM, or point the tool at a folder in /cache.",
      );
    }
    const other = mounts.slice(0, index).find((each) => each.of.container === of.container && overlap(each.path, path));
    if (other) {
      throw propError(
        owner,
        `cache.keep has ${other.of.toString()} at ${other.path} and ${of.toString()} at ${path}, ` +
          'so one would hide the other. Keep only one of them.',
      );
    }
  }
}

/** The user's variable that would send a folder's tool elsewhere. */
export function divertedBy(folder: CacheFolder, own: readonly EnvVar[]): EnvVar | undefined {
  return own.find(({ name, value = '' }) => folder.diverters?.test(`${name}=${value}`));
}

/** The variables that point each tool at its folder. */
export function variablesOf(
  owner: Construct,
  keep: readonly CacheFolder[],
  own: readonly EnvVar[] = [],
): Map<string, string> {
  const variables = new Map<string, string>();
  for (const folder of keep) {
    const diverter = divertedBy(folder, own);
    // One that we set too is refused as a clash.
    if (diverter && !(diverter.name in folder.env)) {
      throw propError(
        owner,
        `cache.keep has ${folder.toString()}, but env sets ${diverter.name}, which sends that tool's cache elsewhere, ` +
          'so nothing would be kept. Remove the variable, or keep its folder with CacheFolder.at().',
      );
    }
    for (const [name, value] of Object.entries(folder.env)) {
      const refuse = (why: string) => propError(owner, `${folder.toString()} sets the variable "${name}", ${why}`);
      if (!/^[A-Za-z_]\w*$/.test(name)) throw refuse('which a shell would drop. Use letters, digits and underscores.');
      if (variables.has(name)) throw refuse('as another kept folder does, so one would go unused. Keep only one.');
      variables.set(name, value);
    }
  }
  return variables;
}

/**
 * The folders between the home and a mount, outermost first. Tools expect to write there, and the container runtime
 * would create them as root's.
 */
export function parentsOf({ path }: Mount): string[] {
  if (!path.startsWith(`${HOME}/`)) return [];
  const parts = path.slice(HOME.length + 1).split('/');
  return parts.slice(1).map((_, index) => [HOME, ...parts.slice(0, index + 1)].join('/'));
}

export function isWithin(inner: string, outer: string): boolean {
  return `${inner}/`.startsWith(`${outer}/`);
}

export const overlap = (one: string, other: string) => isWithin(one, other) || isWithin(other, one);
