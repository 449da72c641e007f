import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { checkProps, optional, TEXT } from '../core/props';
import { DOCKER_DATA } from './docker-guard';

export interface CacheFolderOptions {
  /**
   * An environment variable to set to the path, such as `CCACHE_DIR`.
   *
   * @default none, for a tool that uses this path by itself
   */
  readonly variable?: string;
}

/** A folder at the top of the disk, and where a job sees it. */
export interface Mount {
  /** Disks outlive releases of warmfleet, so a folder's name never changes. */
  readonly folder: string;
  readonly path: string;
}

/** The runner's home in every image of ARC's and GitHub's. */
export const HOME = '/home/runner';

/** Something that stays on the disk from one job to the next. */
export class CacheFolder {
  /** Docker's images, layers and build cache. */
  static readonly DOCKER = new CacheFolder('DOCKER', { docker: DOCKER_DATA });

  // Prebuilt Ruby and Python have this path compiled in.
  /** What `actions/setup-node` and its kind download. It hides any tools that the image has there. */
  static readonly TOOLS = new CacheFolder(
    'TOOLS',
    { tools: '/opt/hostedtoolcache' },
    { RUNNER_TOOL_CACHE: '/opt/hostedtoolcache' },
  );

  /** npm's downloads. Its logs stay with the job. */
  static readonly NPM = new CacheFolder(
    'NPM',
    { npm: '/cache/npm' },
    { npm_config_cache: '/cache/npm', npm_config_logs_dir: '~/.npm/_logs' },
  );

  // The prefix changed with pnpm 11.
  /** pnpm's store. */
  static readonly PNPM = new CacheFolder(
    'PNPM',
    { pnpm: '/cache/pnpm' },
    { npm_config_store_dir: '/cache/pnpm', pnpm_config_store_dir: '/cache/pnpm' },
  );

  /** The cache of Yarn 1, and the global cache of later versions. Globally installed packages stay with the job. */
  static readonly YARN = new CacheFolder(
    'YARN',
    { yarn: '/cache/yarn', 'yarn-berry': `${HOME}/.yarn/berry/cache` },
    { YARN_CACHE_FOLDER: '/cache/yarn', YARN_GLOBAL_FOLDER: `${HOME}/.yarn/berry` },
  );

  /** Go's modules and build cache. */
  static readonly GO = new CacheFolder(
    'GO',
    { go: '/cache/go' },
    { GOMODCACHE: '/cache/go/mod', GOCACHE: '/cache/go/build' },
  );

  /** Gradle's dependencies, build cache and distributions. Properties and init scripts stay with the job. */
  static readonly GRADLE = new CacheFolder(
    'GRADLE',
    { 'gradle-caches': `${HOME}/.gradle/caches`, 'gradle-wrapper': `${HOME}/.gradle/wrapper` },
    { GRADLE_USER_HOME: `${HOME}/.gradle` },
  );

  // Before 3.9 Maven finds it as its default. MAVEN_OPTS is left free, since builds set their heap size there.
  /** Maven's local repository. Settings stay with the job. */
  static readonly MAVEN = new CacheFolder(
    'MAVEN',
    { maven: `${HOME}/.m2/repository` },
    { MAVEN_ARGS: `-Dmaven.repo.local=${HOME}/.m2/repository` },
  );

  /** Cargo's crates and Git checkouts. Credentials, configuration and installed binaries stay with the job. */
  static readonly CARGO = new CacheFolder(
    'CARGO',
    { 'cargo-registry': `${HOME}/.cargo/registry`, 'cargo-git': `${HOME}/.cargo/git` },
    { CARGO_HOME: `${HOME}/.cargo` },
  );

  /** pip's downloads and built wheels. */
  static readonly PIP = new CacheFolder('PIP', { pip: '/cache/pip' }, { PIP_CACHE_DIR: '/cache/pip' });

  /** Any other folder, by its absolute path in the runner's container. */
  static at(path: string, options: CacheFolderOptions = {}): CacheFolder {
    checkProps('CacheFolder.at()', options, { variable: optional(TEXT) });
    const { variable } = options;
    const normal = posix.normalize(path).replace(/(?<=.)\/$/, '');
    const env = variable === undefined ? {} : { [variable]: normal };
    return new CacheFolder(`at(${JSON.stringify(path)})`, { [folderOf(normal)]: normal }, env);
  }

  /** @internal */
  readonly mounts: readonly Mount[];
  /** @internal */
  readonly env: Readonly<Record<string, string>>;

  private constructor(
    private readonly spelling: string,
    paths: Readonly<Record<string, string>>,
    env: Readonly<Record<string, string>> = {},
  ) {
    this.mounts = Object.entries(paths).map(([folder, path]) => ({ folder, path }));
    this.env = env;
  }

  /** As it is written in code. */
  toString(): string {
    return `CacheFolder.${this.spelling}`;
  }
}

/** The hash keeps paths apart. The words are for whoever looks at the disk. */
function folderOf(path: string): string {
  const words = posix.basename(path).match(/[A-Za-z0-9]+/g) ?? [];
  const hash = createHash('sha256').update(path).digest('hex').slice(0, 32);
  return `${['path', ...words].join('-').slice(0, 40)}.${hash}`;
}
