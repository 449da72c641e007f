import { Secret } from 'cdk8s-plus-27';
import fc from 'fast-check';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  AfterJob,
  ArcController,
  CacheFolder,
  ContainerMode,
  GitHub,
  Placement,
  RunnerScaleSet,
} from '../../constructs';
import { assertClean } from '../rules/findings';
import { named, planIn, poolIn, runnerOn } from './fleet';

const { CARGO, DOCKER, GO, NPM, TOOLS } = CacheFolder;
const ALL = Object.values(CacheFolder);

const podWith = (keep, props = {}, poolProps = {}) => runnerOn(poolIn('ci', poolProps).pool, keep, props).spec;

/** The disk's folders that a container sees, each with its first path. */
function foldersIn(pod, container: string) {
  const mounts = named(pod.containers, container).volumeMounts.filter(({ name }) => name === 'cache');
  return Object.fromEntries(
    mounts
      .filter((mount) => mount === mounts.find(({ subPath }) => subPath === mount.subPath))
      .map(({ subPath, mountPath }) => [subPath.replace(/^\.warmfleet\/live\//, ''), mountPath]),
  );
}

// These names are on users' disks. A change strands every cache that exists.
test('each folder has its name on the disk for ever', () => {
  const keep = [...ALL, CacheFolder.at('/home/runner/.ccache'), CacheFolder.at('/opt/Android SDK/')];
  assert.deepEqual(foldersIn(podWith(keep, { containerMode: ContainerMode.dockerInRunner() }), 'runner'), {
    docker: '/var/lib/docker',
    '.notes': '/warmfleet/state',
    git: '/cache/git',
    uv: '/cache/uv',
    bun: '/cache/bun',
    corepack: '/home/runner/.cache/node/corepack/v1',
    playwright: '/cache/playwright',
    cypress: '/cache/cypress',
    nuget: '/cache/nuget',
    composer: '/cache/composer',
    bundler: '/cache/bundler',
    ccache: '/home/runner/.cache/ccache',
    sccache: '/cache/sccache',
    bazel: '/home/runner/.cache/bazel',
    bazelisk: '/cache/bazelisk',
    tools: '/opt/hostedtoolcache',
    npm: '/cache/npm',
    pnpm: '/cache/pnpm',
    yarn: '/cache/yarn',
    go: '/cache/go',
    'gradle-caches': '/home/runner/.gradle/caches',
    'gradle-wrapper': '/home/runner/.gradle/wrapper',
    maven: '/home/runner/.m2/repository',
    'cargo-registry': '/home/runner/.cargo/registry',
    'cargo-git': '/home/runner/.cargo/git',
    'rust-cache': '/cache/rust-cache',
    pip: '/cache/pip',
    'path-ccache.db6c6bdaef92cdf7ef19b565e3632281': '/home/runner/.ccache',
    'path-Android-SDK.79a3f9c9e6bbad0edd8ea54e4d3059df': '/opt/Android SDK',
  });
  const rootless = podWith([DOCKER], { containerMode: ContainerMode.dockerInRunner({ rootless: true }) });
  assert.equal(foldersIn(rootless, 'runner')['docker-rootless'], '/home/runner/.local/share/docker');
  assert.deepEqual(planIn(rootless).folders, [{ name: 'docker-rootless', uid: 1001, gid: 1001, daemon: 'runner' }]);
});

test('any path has a plain name that no other path has, however it is spelt', () => {
  const folderOf = (path: string) => CacheFolder.at(path).mounts[0].folder;
  const segment = fc.string({ unit: 'grapheme', minLength: 1, size: 'large' }).filter((s) => !/\/|^\.\.?$/.test(s));
  fc.assert(
    fc.property(segment, segment, (a, b) => {
      const name = folderOf(`/${a}/${b}`);
      assert.match(name, /^path[-A-Za-z0-9]{0,36}\.[0-9a-f]{32}$/);
      assert.equal(folderOf(`//${a}/./x/../${b}/`), name);
      for (const other of [`/${a}-${b}`, `/x/${a}/${b}`, `/${a}/${b}_`]) assert.notEqual(folderOf(other), name);
    }),
  );
});

test('each tool is pointed at its folder', () => {
  const { env } = named(
    podWith([...ALL, CacheFolder.at('/turbo', { variable: 'TURBO_CACHE_DIR' })]).containers,
    'runner',
  );
  assert.deepEqual(
    Object.fromEntries(
      env.filter(({ name }) => !name.startsWith('WARMFLEET_')).map(({ name, value }) => [name, value]),
    ),
    {
      RUNNER_TOOL_CACHE: '/opt/hostedtoolcache',
      npm_config_cache: '/cache/npm',
      npm_config_logs_dir: '~/.npm/_logs',
      npm_config_store_dir: '/cache/pnpm',
      pnpm_config_store_dir: '/cache/pnpm',
      pnpm_config_cache_dir: '/cache/pnpm/cache',
      YARN_CACHE_FOLDER: '/cache/yarn/cache',
      YARN_ENABLE_GLOBAL_CACHE: 'false',
      GOMODCACHE: '/cache/go/mod',
      GOCACHE: '/cache/go/build',
      GRADLE_USER_HOME: '/home/runner/.gradle',
      MAVEN_ARGS: '-Dmaven.repo.local=/home/runner/.m2/repository',
      CARGO_HOME: '/home/runner/.cargo',
      PIP_CACHE_DIR: '/cache/pip',
      UV_CACHE_DIR: '/cache/uv/cache',
      UV_LINK_MODE: 'copy',
      BUN_INSTALL_CACHE_DIR: '/cache/bun/cache',
      COREPACK_HOME: '/home/runner/.cache/node/corepack',
      PLAYWRIGHT_BROWSERS_PATH: '/cache/playwright',
      PLAYWRIGHT_SKIP_BROWSER_GC: '1',
      CYPRESS_CACHE_FOLDER: '/cache/cypress/cache',
      NUGET_PACKAGES: '/cache/nuget/packages',
      COMPOSER_CACHE_DIR: '/cache/composer/cache',
      BUNDLE_USER_CACHE: '/cache/bundler/cache',
      BUNDLE_GLOBAL_GEM_CACHE: 'true',
      SCCACHE_DIR: '/cache/sccache/cache',
      BAZELISK_HOME: '/cache/bazelisk',
      TURBO_CACHE_DIR: '/turbo',
      ACTIONS_RUNNER_HOOK_JOB_STARTED: '/warmfleet/scripts/job-started.sh',
      ACTIONS_RUNNER_HOOK_JOB_COMPLETED: '/warmfleet/scripts/job-completed.sh',
    },
  );
});

test("a sidecar has Docker's store to itself, and the folders that a job container may mount", () => {
  const pod = podWith([DOCKER, NPM, TOOLS]);
  assert.deepEqual(Object.keys(foldersIn(pod, 'runner')), ['npm', 'tools', '.notes']);
  assert.deepEqual(Object.keys(foldersIn(pod, 'docker')), ['docker', 'npm', '.notes']);
});

test('dockerd starts as it is only if its store is not kept, and forks may have it', () => {
  const discards = { afterJob: AfterJob.DISCARD };
  const pods = [
    podWith([NPM]),
    podWith([DOCKER], {}, discards),
    podWith([NPM], {}, { ...discards, snapshots: {} }),
    podWith([NPM], {}, discards),
  ];
  assert.deepEqual(
    pods.map((pod) => [named(pod.containers, 'docker').command?.[1], planIn(pod).dockerForForks]),
    [
      ['/warmfleet/scripts/daemon.sh', false],
      ['/warmfleet/scripts/daemon.sh', true],
      ['/warmfleet/scripts/daemon.sh', false],
      [undefined, true],
    ],
  );
});

test('only warmest-first pods wait at the gate', () => {
  assert.equal(podWith([NPM]).schedulingGates, undefined);
  const { schedulingGates } = podWith([NPM], {}, { placement: Placement.WARMEST_FIRST });
  assert.deepEqual(schedulingGates, [{ name: 'warmfleet.dev/cache' }]);
});

test('no pod has its disk re-owned at every start', () => {
  const contexts = [podWith([NPM]), podWith([NPM], { securityContext: { fsGroup: 5 } })].map((p) => p.securityContext);
  const policy = { fsGroupChangePolicy: 'OnRootMismatch' };
  assert.deepEqual(contexts, [policy, { ...policy, fsGroup: 5 }]);
});

test("the store's mount follows dockerd's --data-root", () => {
  for (const args of [['--data-root=/data/docker/'], ['--data-root', '/old', '--data-root', '/data/docker']]) {
    const pod = podWith([DOCKER], { containerMode: ContainerMode.dockerSidecar({ args }) });
    assert.equal(foldersIn(pod, 'docker').docker, '/data/docker');
    assert.equal(named(pod.containers, 'docker').command.at(-1), '/data/docker');
  }
});

test("a sidecar's folder is mounted there alone, and belongs to that sidecar's user", () => {
  const folder = CacheFolder.at('/var/lib/buildkit', { container: 'buildkitd', variable: 'ROOT' });
  const sidecars = [{ name: 'buildkitd', image: 'moby/buildkit:rootless', securityContext: { runAsUser: 1000 } }];
  const pod = podWith([folder], { sidecars, containerMode: ContainerMode.none() });
  const name = 'path-buildkit.113d4435d5af0684a9525e8ba573ae79';
  assert.deepEqual(foldersIn(pod, 'buildkitd'), { [name]: '/var/lib/buildkit', '.notes': '/warmfleet/state' });
  assert.deepEqual(named(pod.containers, 'buildkitd').env, [{ name: 'ROOT', value: '/var/lib/buildkit' }]);
  assert.deepEqual(Object.keys(foldersIn(pod, 'runner')), ['.notes']);
  assert.deepEqual(planIn(pod).folders, [{ name, uid: 1000, gid: 0, daemon: 'buildkitd' }]);
  assert.deepEqual(named(pod.containers, 'buildkitd').command.slice(-2), ['rootlesskit', 'buildkitd']);
});

test("a folder of the runner's own in the work volume gets no second volume above it", () => {
  const volumes = [{ name: 'work', emptyDir: {} }];
  const volumeMounts = [{ name: 'work', mountPath: '/home/runner/_work' }];
  const pod = podWith([CacheFolder.at('/home/runner/_work/_tool')], { volumes, volumeMounts });
  assert.deepEqual(pod.initContainers[0].args.slice(1), ['1001:1001']);
});

test('in Kubernetes mode a scale set can have a cache that job pods do not get only if steps may run in the runner', () => {
  const synthesize =
    (requireJobContainer: boolean, adaptActions = false) =>
    () => {
      const { chart, pool } = poolIn();
      new RunnerScaleSet(chart, 'set', {
        arc: new ArcController({ version: '0.14.2' }),
        github: GitHub.organization('example-org', { credentials: Secret.fromSecretName(chart, 'secret', 'github') }),
        containerMode: ContainerMode.kubernetesNoVolume({ requireJobContainer }),
        cache: { pool, keep: [NPM], adaptActions },
      });
      assertClean(chart.toJson());
    };
  assert.throws(synthesize(true), /cache-unseen-by-job-pods/);
  assert.doesNotThrow(synthesize(false));
  assert.doesNotThrow(synthesize(true, true));
});

test('a runner that keeps everything raises no finding', () => {
  const { chart, pool } = poolIn();
  runnerOn(pool, ALL);
  assertClean(chart.toJson());
});

const at = (path: string, variable?: string) => CacheFolder.at(path, { variable });
const MISTAKES = [
  [[], /cache.keep is empty/],
  [[NPM, NPM], /CacheFolder.NPM at \/cache\/npm and CacheFolder.NPM .* one would hide the other/],
  [[at('/home/runner/.cargo'), CARGO], /at \/home\/runner\/.cargo and CacheFolder.CARGO at .*registry/],
  [[at('~/.ccache')], /CacheFolder.at\("~\/.ccache"\), where nothing can be mounted/],
  [[at('/a/..')], /where nothing can be mounted/],
  [[at('/a\nb')], /with no control character/],
  [[at(`/${'a'.repeat(1024)}`)], /at most 1024 characters/],
  [[at('/warmfleet/state')], /outside \/warmfleet/],
  [[at('/home/runner')], /would hide \/home\/runner\/run.sh/],
  [[at('/home')], /would hide \/home\/runner\/run.sh/],
  [[at('/runner/externals')], /would hide \/runner\/externals/],
  [[at('/home/runner/_work/web/web/node_modules')], /inside the workspace/],
  [[at('/runner/_work/web/web/target')], /at\("\/runner.*inside the workspace/],
  [[CacheFolder.at('/a', { container: 'buildkit' })], /"buildkit", which the pod lacks.*runner and docker/],
  [
    [DOCKER],
    /--data-root is in "\$\(ROOT\)"/,
    { containerMode: ContainerMode.dockerSidecar({ args: ['--data-root=$(ROOT)'] }) },
  ],
  [[at('/a', 'MY-DIR')], /sets the variable "MY-DIR", which a shell would drop/],
  [[GO, at('/a', 'GOCACHE')], /"GOCACHE", as another kept folder does/],
  [[DOCKER], /no containerMode gives this pod a dockerd/, { containerMode: ContainerMode.none() }],
  [
    [CacheFolder.CCACHE],
    /env sets CCACHE_DIR, which sends that tool's cache elsewhere/,
    { env: { CCACHE_DIR: '/tmp/c' } },
  ],
  [[CacheFolder.BAZEL], /env sets XDG_CACHE_HOME/, { env: { XDG_CACHE_HOME: '/tmp' } }],
  [[NPM], /env sets NPM_CONFIG_CACHE/, { env: { NPM_CONFIG_CACHE: '/tmp' } }],
  [[CacheFolder.MAVEN], /env sets MAVEN_OPTS/, { env: { MAVEN_OPTS: '-Xmx2g -Dmaven.repo.local=/tmp/m2' } }],
  [
    [CacheFolder.at('/a', { container: 'own' })],
    /sidecar own, which has no command/,
    { sidecars: [{ name: 'own', image: 'own' }] },
  ],
  [
    [CacheFolder.at('/a', { container: 'own' })],
    /own is an init container/,
    { initContainers: [{ name: 'own', image: 'own' }] },
  ],
  [[DOCKER], /ci\/builds is nonRoot/, {}, { nonRoot: true }],
] as const;

for (const [keep, message, props, poolProps] of MISTAKES) {
  test(`a cache is refused at its runner's path: ${message.source}`, () => {
    assert.throws(() => podWith(keep, props, poolProps), new RegExp(`ci/runner-1: .*${message.source}`));
  });
}

/** Synthesizes a pool with a runner that keeps npm's cache, and a second runner. */
function besideNpm(props, keep = [NPM]) {
  const { chart, pool } = poolIn();
  runnerOn(pool);
  runnerOn(pool, keep, props);
  return () => chart.toJson();
}

test("the runners of one pool have one uid and one fsGroup, and are in the pool's namespaces", () => {
  assert.throws(
    besideNpm({ securityContext: { runAsUser: 1000 } }),
    /uid 1001 and not 1000.*\[pool-shared-across-users\]/,
  );
  assert.throws(besideNpm({ securityContext: { fsGroup: 121 } }), /this one's is 121.*\[pool-shared-across-groups\]/);
  assert.throws(besideNpm({ namespace: 'qa' }), /does not serve the namespace qa.*\[claim-outside-pool\]/);
});

test('a runner whose image is not known counts as uid 1001, for which its disk is prepared', () => {
  const { chart, pool } = poolIn();
  runnerOn(pool, [NPM], { image: 'registry.example/runner' });
  runnerOn(pool, [NPM], { securityContext: { runAsUser: 1000 } });
  assert.throws(() => chart.toJson(), /pool-shared-across-users/);
});

test('two uids that keep no folder in common get a warning, which ignoreRules switches off', (t) => {
  const warn = t.mock.method(console, 'warn', () => {});
  const securityContext = { runAsUser: 1000 };
  besideNpm({ securityContext, ignoreRules: ['pool-shared-across-users'] }, [GO])();
  assert.equal(warn.mock.callCount(), 0);
  besideNpm({ securityContext }, [GO])();
  assert.match(warn.mock.calls[0].arguments[0], /pool-shared-across-users/);
});
