import assert from 'node:assert/strict';
import { test } from 'node:test';
import { CacheFolder, ContainerMode } from '../../constructs';
import { assertClean } from '../rules/findings';
import { named, planIn, poolIn, runnerOn } from './fleet';

function podWith(props = {}, cache = {}, poolProps = {}) {
  const { chart, pool } = poolIn('ci', poolProps);
  const pod = runnerOn(pool, [], { ...props, cache: { pool, ...cache } }).spec;
  const { env, volumeMounts } = named(pod.containers, 'runner');
  return {
    chart,
    kept: planIn(pod).folders.map(({ name }) => name),
    variables: env.map(({ name }) => name),
    mounts: Object.fromEntries(volumeMounts.map(({ mountPath, subPath }) => [mountPath, subPath])),
  };
}

const ANY_IMAGE = ['docker', 'npm', 'pnpm', 'bun', 'go', 'pip', 'uv', 'composer'];
const HOME_FOLDERS = ['cargo-registry', 'cargo-git', 'rust-cache', 'gradle-caches', 'gradle-wrapper', 'maven'];
const STOCK = [...ANY_IMAGE, 'tools', 'corepack', 'playwright', 'cypress', ...HOME_FOLDERS];
const missing = (pod) => STOCK.filter((name) => !pod.kept.includes(name));

test('a pool is enough', () => {
  const { chart, kept, variables } = podWith();
  assert.deepEqual(kept, STOCK);
  assert.ok(!variables.includes('npm_config_store_dir') && !variables.includes('MAVEN_ARGS'));
  assertClean(chart.toJson());
});

test("nothing is mounted by default where a team's own image may have files", () => {
  const { kept, mounts } = podWith({ image: 'registry.example.com/runner:1' });
  assert.deepEqual(kept, ANY_IMAGE);
  assert.deepEqual(
    Object.keys(mounts).filter((path) => /^\/(home|opt)\//.test(path)),
    [],
  );
});

test('a default that cannot work in the pod is left out', () => {
  const own = (mountPath: string) => ({
    volumes: [{ name: 'own', emptyDir: {} }],
    volumeMounts: [{ name: 'own', mountPath }],
  });
  assert.deepEqual(missing(podWith({ containerMode: ContainerMode.none() })), ['docker']);
  assert.deepEqual(missing(podWith({}, {}, { nonRoot: true })), ['docker']);
  assert.deepEqual(missing(podWith({ env: { GOCACHE: '/tmp/go', NPM_CONFIG_CACHE: '/tmp/npm' } })), ['npm', 'go']);
  assert.deepEqual(missing(podWith(own('/opt/hostedtoolcache'))), ['tools']);
  assert.deepEqual(missing(podWith(own('/home/runner/.npm'))), ['npm']);
  assert.deepEqual(missing(podWith(own('/home/runner/.m2'))), ['maven']);
  assert.deepEqual(missing(podWith(own('/home/runner/.m2/settings.xml'))), []);
});

test('alsoKeep adds to the defaults, and wins over them', () => {
  const alsoKeep = [CacheFolder.YARN, CacheFolder.PNPM, CacheFolder.at('/pip', { variable: 'PIP_CACHE_DIR' })];
  const pod = podWith({}, { alsoKeep });
  assert.deepEqual(missing(pod), ['pip']);
  assert.ok(pod.kept.includes('yarn') && pod.variables.includes('npm_config_store_dir'));
  assert.throws(() => podWith({}, { alsoKeep, keep: alsoKeep }), /both keep and alsoKeep/);
  assert.throws(() => podWith({}, { alsoKeep: ['npm'] }), /alsoKeep\[0\] is "npm"/);
});

test("npm's and Playwright's folders are at their default paths too, unless something else is", () => {
  const { NPM, PLAYWRIGHT } = CacheFolder;
  const { mounts } = podWith({}, { keep: [NPM, PLAYWRIGHT] });
  assert.equal(mounts['/home/runner/.npm'], '.warmfleet/live/npm');
  assert.equal(mounts['/home/runner/.cache/ms-playwright'], '.warmfleet/live/playwright');
  const covered = podWith({}, { keep: [PLAYWRIGHT, CacheFolder.at('/home/runner/.cache')] });
  assert.equal(covered.mounts['/home/runner/.cache/ms-playwright'], undefined);
});

test('Helm values need no options', () => {
  const values = poolIn().pool.addToHelmValues({ containerMode: { type: 'dind' } });
  assert.deepEqual(
    planIn(values.template['spec']).folders.map(({ name }) => name),
    STOCK,
  );
});

test('steps are told where the kept folders are, unless the fleet has switched that off', () => {
  const { pool } = poolIn();
  const { env } = named(runnerOn(pool, [CacheFolder.DOCKER, CacheFolder.NPM]).spec.containers, 'runner');
  assert.deepEqual(JSON.parse(named(env, 'WARMFLEET_FOLDERS').value), {
    docker: [],
    npm: ['/cache/npm', '/home/runner/.npm'],
  });
  assert.ok(!podWith({}, { adaptActions: false }).variables.includes('WARMFLEET_FOLDERS'));
  assert.ok(!podWith({}, { adaptActions: false }).kept.includes('cypress'));
  assert.throws(
    () => podWith({}, { adaptActions: false, alsoKeep: [CacheFolder.GIT] }),
    /GIT, but adaptActions is false/,
  );
});
