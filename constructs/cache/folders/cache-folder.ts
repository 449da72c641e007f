import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { checkProps, checkValue, optional, PLAIN_TEXT } from '../../core/props';

export interface CacheFolderOptions {
  /**
   * An environment variable to set to the path, such as `CCACHE_DIR`.
   *
   * @default none, for a tool that uses this path by itself
   */
  readonly variable?: string;

  /**
   * The sidecar that gets the folder, such as a BuildKit daemon. The folder belongs to the sidecar's `runAsUser`, or to
   * root if it has none.
   *
   * @default the runner's container
   */
  readonly container?: string;
}

/** A folder at the top of the disk, and where a job sees it. */
export interface Mount {
  /** Disks outlive releases of warmfleet, so a folder's name never changes. */
  readonly folder: string;
  readonly path: string;
}

/** How a preset that nobody named is cut down. */
interface Reduction {
  readonly without?: readonly string[];
  readonly isAliased: boolean;
}

/** The runner's home in every image of ARC's and GitHub's. */
export const HOME = '/home/runner';

export const DOCKER_DATA = '/var/lib/docker';

/** The name of the runner's container in every kind of pod. */
export const RUNNER = 'runner';

/** By a preset's name: each `NAME=value` that its tool obeys before the preset's own variables, or before its default. */
const DIVERTERS: Readonly<Record<string, RegExp>> = {
  TOOLS: /^AGENT_TOOLSDIRECTORY=(?!\/opt\/hostedtoolcache\/?$)/,
  NPM: /^npm_config_cache=/i,
  PNPM: /^p?npm_config_store[-_]dir=/i,
  YARN: /^(yarn_cache_folder=|yarn_enable_global_cache=)/i,
  GRADLE: /^(GRADLE_OPTS|JAVA_OPTS|JAVA_TOOL_OPTIONS)=.*-Dgradle\.user\.home=/s,
  MAVEN: /^(MAVEN_OPTS|JAVA_TOOL_OPTIONS)=.*-Dmaven\.repo\.local=(?!\/home\/runner\/\.m2\/repository\b)/s,
  PIP: /^PIP_NO_CACHE_DIR=/,
  UV: /^UV_NO_CACHE=(?!0$|false$)/,
  CCACHE:
    /^(CCACHE_DIR=(?!\/home\/runner\/\.cache\/ccache\/?$)|XDG_CACHE_HOME=(?!\/home\/runner\/\.cache\/?$)|HOME=(?!\/home\/runner\/?$))/,
  BAZEL: /^(TEST_TMPDIR=|XDG_CACHE_HOME=(?!\/home\/runner\/\.cache\/?$)|HOME=(?!\/home\/runner\/?$))/,
};

/** By a preset's name: its tool's default path, which workflows name. The folder is mounted there as well. */
const ALIASES: Readonly<Record<string, string>> = {
  NPM: `${HOME}/.npm`,
  PLAYWRIGHT: `${HOME}/.cache/ms-playwright`,
};

/** Something that stays on the disk from one job to the next. */
export class CacheFolder {
  /** Docker's images and build caches. Containers, networks and volumes stay with the job. */
  static readonly DOCKER = new CacheFolder('DOCKER', { docker: DOCKER_DATA });

  // Prebuilt Ruby and Python have this path compiled in.
  /**
   * What `actions/setup-node` and its kind download. It hides any tools that the image has there. A version into which
   * a job has installed something is not kept.
   */
  static readonly TOOLS = new CacheFolder(
    'TOOLS',
    { tools: '/opt/hostedtoolcache' },
    { RUNNER_TOOL_CACHE: '/opt/hostedtoolcache' },
  );

  /** npm's downloads, also at `~/.npm`. Its logs stay with the job. */
  static readonly NPM = new CacheFolder(
    'NPM',
    { npm: '/cache/npm' },
    { npm_config_cache: '/cache/npm', npm_config_logs_dir: '~/.npm/_logs' },
  );

  // The prefix changed with pnpm 11.
  /** pnpm's store, and the registry metadata that it checks a lockfile against. */
  static readonly PNPM = new CacheFolder(
    'PNPM',
    { pnpm: '/cache/pnpm' },
    {
      npm_config_store_dir: '/cache/pnpm',
      pnpm_config_store_dir: '/cache/pnpm',
      pnpm_config_cache_dir: '/cache/pnpm/cache',
    },
  );

  // `yarn cache clean` removes the cache's folder, which therefore is not the mount point. To keep Yarn 4's global cache,
  // its folder would need a volume, and Yarn could then not link from the index beside it into the workspace.
  /** Yarn's archives, of any version. Globally installed packages stay with the job. */
  static readonly YARN = new CacheFolder(
    'YARN',
    { yarn: '/cache/yarn' },
    { YARN_CACHE_FOLDER: '/cache/yarn/cache', YARN_ENABLE_GLOBAL_CACHE: 'false' },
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

  /** Cargo's crates and Git checkouts, and copies of the entries of `Swatinem/rust-cache`. Credentials and configuration stay with the job. */
  static readonly CARGO = new CacheFolder(
    'CARGO',
    {
      'cargo-registry': `${HOME}/.cargo/registry`,
      'cargo-git': `${HOME}/.cargo/git`,
      'rust-cache': '/cache/rust-cache',
    },
    { CARGO_HOME: `${HOME}/.cargo` },
  );

  /** pip's downloads and built wheels. */
  static readonly PIP = new CacheFolder('PIP', { pip: '/cache/pip' }, { PIP_CACHE_DIR: '/cache/pip' });

  // uv would warn at each install that it cannot link across filesystems.
  /** uv's downloads and built wheels. The Pythons that it installs stay with the job. */
  static readonly UV = new CacheFolder(
    'UV',
    { uv: '/cache/uv' },
    { UV_CACHE_DIR: '/cache/uv/cache', UV_LINK_MODE: 'copy' },
  );

  /** Bun's downloads. */
  static readonly BUN = new CacheFolder('BUN', { bun: '/cache/bun' }, { BUN_INSTALL_CACHE_DIR: '/cache/bun/cache' });

  // Beside its downloads Corepack notes the default versions, which one job must not choose for the next.
  /** The package managers that Corepack downloads. */
  static readonly COREPACK = new CacheFolder(
    'COREPACK',
    { corepack: `${HOME}/.cache/node/corepack/v1` },
    { COREPACK_HOME: `${HOME}/.cache/node/corepack` },
  );

  // Playwright would remove each browser that no installation in this pod uses, and with it other repositories'.
  /** Playwright's browsers, also at `~/.cache/ms-playwright`. */
  static readonly PLAYWRIGHT = new CacheFolder(
    'PLAYWRIGHT',
    { playwright: '/cache/playwright' },
    { PLAYWRIGHT_BROWSERS_PATH: '/cache/playwright', PLAYWRIGHT_SKIP_BROWSER_GC: '1' },
  );

  /** Cypress's binaries. */
  static readonly CYPRESS = new CacheFolder(
    'CYPRESS',
    { cypress: '/cache/cypress' },
    { CYPRESS_CACHE_FOLDER: '/cache/cypress/cache' },
  );

  /** NuGet's packages. Sources and their credentials stay with the job. */
  static readonly NUGET = new CacheFolder(
    'NUGET',
    { nuget: '/cache/nuget' },
    { NUGET_PACKAGES: '/cache/nuget/packages' },
  );

  /** Composer's downloads. `auth.json` stays with the job. */
  static readonly COMPOSER = new CacheFolder(
    'COMPOSER',
    { composer: '/cache/composer' },
    { COMPOSER_CACHE_DIR: '/cache/composer/cache' },
  );

  /** Bundler's gems and their compiled extensions. Installed gems stay with the job. */
  static readonly BUNDLER = new CacheFolder(
    'BUNDLER',
    { bundler: '/cache/bundler' },
    { BUNDLE_USER_CACHE: '/cache/bundler/cache', BUNDLE_GLOBAL_GEM_CACHE: 'true' },
  );

  // This is ccache 4's default. With CCACHE_DIR it would keep its settings in the cache, for the next job to find.
  /** ccache's compiled objects. Its settings stay with the job. */
  static readonly CCACHE = new CacheFolder('CCACHE', { ccache: `${HOME}/.cache/ccache` });

  /** sccache's compiled objects. The job still chooses to use it, as with `RUSTC_WRAPPER`. */
  static readonly SCCACHE = new CacheFolder(
    'SCCACHE',
    { sccache: '/cache/sccache' },
    { SCCACHE_DIR: '/cache/sccache/cache' },
  );

  /** Bazel's repository cache and output bases, and the releases that Bazelisk downloads. */
  static readonly BAZEL = new CacheFolder(
    'BAZEL',
    { bazel: `${HOME}/.cache/bazel`, bazelisk: '/cache/bazelisk' },
    { BAZELISK_HOME: '/cache/bazelisk' },
  );

  /**
   * The repository's Git objects, so that `actions/checkout` fetches only what is new. Any job in the scope can read
   * them, with no token.
   */
  static readonly GIT = new CacheFolder('GIT', { git: '/cache/git' });

  /** Any other folder, by its absolute path in the runner's container or in a sidecar. */
  static at(path: string, options: CacheFolderOptions = {}): CacheFolder {
    checkValue('CacheFolder.at()', 'the path', path, PLAIN_TEXT);
    checkProps('CacheFolder.at()', options, { variable: optional(PLAIN_TEXT), container: optional(PLAIN_TEXT) });
    const { variable, container = RUNNER } = options;
    const normal = posix.normalize(path).replace(/(?<=.)\/$/, '');
    const env = variable === undefined ? {} : { [variable]: normal };
    const folder = folderOf(container === RUNNER ? normal : `${container}:${normal}`);
    return new CacheFolder(`at(${JSON.stringify(path)})`, { [folder]: normal }, env, container, { path, variable });
  }

  /** @internal */
  readonly mounts: readonly Mount[];
  /** @internal */
  readonly env: Readonly<Record<string, string>>;
  /** @internal */
  readonly diverters: RegExp | undefined;
  /** @internal */
  readonly alias: string | undefined;

  private constructor(
    private readonly spelling: string,
    paths: Readonly<Record<string, string>>,
    env: Readonly<Record<string, string>> = {},
    /** @internal */
    readonly container: string = RUNNER,
    private readonly given?: { readonly path: string; readonly variable?: string },
    isAliased = true,
  ) {
    this.mounts = Object.entries(paths).map(([folder, path]) => ({ folder, path }));
    this.env = env;
    this.diverters = DIVERTERS[spelling];
    this.alias = isAliased ? ALIASES[spelling] : undefined;
  }

  /**
   * The same preset without some of its variables, or without its alias.
   *
   * @internal
   */
  reduced({ without = [], isAliased }: Reduction): CacheFolder {
    const env = Object.entries(this.env).filter(([name]) => !without.includes(name));
    if (env.length === Object.keys(this.env).length && (isAliased || !this.alias)) return this;
    const paths = Object.fromEntries(this.mounts.map(({ folder, path }) => [folder, path]));
    return new CacheFolder(this.spelling, paths, Object.fromEntries(env), this.container, undefined, isAliased);
  }

  /**
   * The same folder with its tokens filled in. Its name on the disk follows the real path.
   *
   * @internal
   */
  resolved(read: (text: string) => string): CacheFolder {
    if (!this.given) return this;
    const { path, variable } = this.given;
    return CacheFolder.at(read(path), { variable: variable && read(variable), container: read(this.container) });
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
