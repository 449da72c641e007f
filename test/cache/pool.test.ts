import { App, Chart, Duration, JsonPatch, Size } from 'cdk8s';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { CacheFolder, CachePool, DiskType, Placement, Scaling, WarmfleetController } from '../../constructs';
import { assertClean } from '../rules/findings';
import { poolIn, runnerOn } from './fleet';

const specOf = (pool) => pool.apiObject.toJson().spec;
const warmestFirst = { placement: Placement.WARMEST_FIRST };

test('a pool writes its defaults out, beside a class that retains its disks', () => {
  const { chart, pool } = poolIn();
  assert.deepEqual(specOf(pool), {
    storageClassName: 'ci-builds',
    namespaces: ['ci'],
    size: '100Gi',
    placement: 'Scheduler',
    idleTimeout: '96h',
    maxAge: '720h',
    epoch: '1',
    whenDeleted: 'Delete',
  });
  const { metadata, reclaimPolicy, volumeBindingMode } = pool.storageClass.toJson();
  assert.deepEqual([reclaimPolicy, volumeBindingMode], ['Retain', 'WaitForFirstConsumer']);
  assert.deepEqual(metadata, {
    name: 'ci-builds',
    labels: { 'warmfleet.dev/pool': 'ci-builds' },
    annotations: {
      'argocd.argoproj.io/sync-options': 'Force=true,Replace=true,PruneLast=true',
      'kustomize.toolkit.fluxcd.io/force': 'enabled',
      'warmfleet.dev/digest': /^sha256:\w{16}$/.exec(metadata.annotations['warmfleet.dev/digest'])[0],
    },
  });
  assertClean(chart.toJson());
});

test('every limit reaches the CachePool in the form that the server keeps', () => {
  const { pool } = poolIn('ci', {
    ...warmestFirst,
    name: 'fast',
    namespaces: ['ci', 'qa', 'ci'],
    size: Size.gibibytes(1.5),
    detachWait: Duration.millis(0),
    scheduleTimeout: Duration.seconds(90),
    maxIdle: 0,
    idleTimeout: Duration.hours(1.5),
    maxAge: Duration.days(7),
    epoch: '2026-03',
    whenDeleted: 'Retain',
  });
  assert.deepEqual(specOf(pool), {
    storageClassName: 'fast',
    namespaces: ['ci', 'qa'],
    size: '1536Mi',
    placement: 'WarmestFirst',
    detachWait: '0s',
    scheduleTimeout: '90s',
    maxIdle: 0,
    idleTimeout: '90m',
    maxAge: '168h',
    epoch: '2026-03',
    whenDeleted: 'Retain',
  });
});

test("a pool's objects keep their names, and the controller gets rights in each of its namespaces", () => {
  const controller = WarmfleetController.existing({ namespace: 'tools', name: 'fleet' });
  const objects = poolIn('ci', { controller, namespaces: ['ci', 'qa'] }).chart.toJson();
  assert.deepEqual(
    objects.map(({ kind, metadata }) => [kind, metadata.namespace, metadata.name].filter(Boolean).join(' ')),
    [
      'StorageClass ci-builds',
      'StorageClass ci-builds.work',
      'RoleBinding ci warmfleet-pool-ci-builds',
      'RoleBinding qa warmfleet-pool-ci-builds',
      'ClusterRole warmfleet-pool-ci-builds',
      'ClusterRoleBinding warmfleet-pool-ci-builds',
      'ValidatingAdmissionPolicy warmfleet-pool-ci-builds-claims',
      'ValidatingAdmissionPolicyBinding warmfleet-pool-ci-builds-claims',
      'ValidatingAdmissionPolicy warmfleet-pool-ci-builds-volumes',
      'ValidatingAdmissionPolicyBinding warmfleet-pool-ci-builds-volumes',
      'CachePool ci-builds',
    ],
  );
  assert.equal(objects[2].roleRef.name, 'tools-fleet-pool');
  assert.deepEqual(objects[2].subjects, [{ kind: 'ServiceAccount', name: 'fleet', namespace: 'tools' }]);
});

test('a controller without admission policies gives pools without them', () => {
  const { chart } = poolIn('ci', { controller: WarmfleetController.existing({ admissionPolicies: false }) });
  assert.deepEqual(
    chart.toJson().map(({ kind }) => kind),
    ['StorageClass', 'StorageClass', 'RoleBinding', 'CachePool'],
  );
});

test('a pool with a name and namespaces needs no namespace of its own', () => {
  const props = { controller: WarmfleetController.existing(), disk: DiskType.ebs(), size: Size.gibibytes(1) };
  const chart = new Chart(new App(), 'storage');
  assert.equal(new CachePool(chart, 'a', { ...props, name: 'shared', namespaces: ['ci'] }).name, 'shared');
  assert.throws(() => new CachePool(chart, 'b', props), /storage\/b: no namespace is set/);
});

test("maxIdle is twice the sum of the fleets' maximums, and takes a patch", () => {
  const { pool } = poolIn();
  runnerOn(pool, [CacheFolder.NPM], { scaling: Scaling.onWebhook({ max: 20 }) });
  runnerOn(pool, [CacheFolder.GO], { scaling: Scaling.fixed(3) });
  assert.equal(specOf(pool).maxIdle, 46);
  pool.apiObject.addJsonPatch(JsonPatch.replace('/spec/maxIdle', 5));
  assert.equal(specOf(pool).maxIdle, 5);
});

test('maxIdle follows a patched maximum, and a paused fleet lifts it', () => {
  const { chart, pool } = poolIn();
  runnerOn(pool, [CacheFolder.NPM], { scaling: Scaling.onWebhook({ max: 2 }) });
  const autoscaler = chart.node.findAll().find((each) => each['kind'] === 'HorizontalRunnerAutoscaler');
  autoscaler.addJsonPatch(JsonPatch.replace('/spec/maxReplicas', 50));
  assert.equal(specOf(pool).maxIdle, 100);
  runnerOn(pool, [CacheFolder.NPM], { scaling: Scaling.fixed(0) });
  assert.equal(specOf(pool).maxIdle, undefined);
});

for (const method of ['claimTemplate', 'workspace']) {
  test(`after ${method}() maxIdle has no default, and one that is set stays`, () => {
    const limits = [undefined, 7].map((maxIdle) => {
      const { pool } = poolIn('ci', { maxIdle });
      runnerOn(pool);
      pool[method]('cache');
      runnerOn(pool);
      return specOf(pool).maxIdle;
    });
    assert.deepEqual(limits, [undefined, 7]);
  });
}

test("claims and workspaces carry the pool's label, class and size", () => {
  const { pool } = poolIn();
  const labels = { 'warmfleet.dev/pool': 'ci-builds' };
  const resources = { requests: { storage: '100Gi' } };
  const spec = { accessModes: ['ReadWriteOnce'], storageClassName: 'ci-builds', resources };
  assert.deepEqual(pool.claimTemplate('data'), { metadata: { name: 'data', labels }, spec });
  assert.deepEqual(pool.workspace('cache'), { name: 'cache', volumeClaimTemplate: { metadata: { labels }, spec } });
  assert.throws(() => pool.claimTemplate('My Data'), /ci\/builds: claimTemplate\(\) got the name "My Data"/);
});

test('a workspace needs a controller that works with Tekton', () => {
  const { pool } = poolIn('ci', { controller: WarmfleetController.existing({ concurrency: false }) });
  assert.throws(() => pool.workspace('cache'), /ci\/builds: workspace\("cache"\) needs .* concurrency: false/);
});

const MISTAKES = [
  [{ name: 'x'.repeat(64) }, /metadata.name has 64 characters.*\[pool-limits\]/],
  [{ namespaces: [] }, /spec.namespaces .*\[(invalid-value|missing-field)\]/],
  [{ namespaces: ['ci', 'team-*'] }, /namespaces\[1\] is "team-\*"/],
  [{ namespace: 'qa', namespaces: ['ci'] }, /leaves out the pool's namespace "qa"/],
  [{ size: Size.gibibytes(0) }, /size is "0".*\[pool-limits\]/],
  [{ size: Size.gibibytes(Infinity) }, /size is "InfinityKi"/],
  [{ maxIdle: -1 }, /maxIdle is -1/],
  [{ maxIdle: NaN }, /maxIdle is NaN/],
  [{ idleTimeout: Duration.days(0) }, /idleTimeout is "0s"/],
  [{ maxAge: Duration.days(1e6) }, /maxAge is .* below 292 years/],
  [{ emptyAbovePercent: 0.85 }, /emptyAbovePercent is 0.85/],
  [{ emptyAbovePercent: 100 }, /emptyAbovePercent is 100/],
  [{ detachWait: Duration.seconds(1) }, /detachWait is set, .* so it would be ignored/],
  [{ scheduleTimeout: Duration.seconds(1) }, /scheduleTimeout is set, .* so it would be ignored/],
  [{ ...warmestFirst, detachWait: Duration.seconds(301) }, /detachWait.*5m/],
  [{ ...warmestFirst, volumeBindingMode: 'Immediate' }, /before Placement.WARMEST_FIRST could choose/],
  [{ zones: [] }, /zones is \[\]/],
  [{ zones: ['a'], disk: DiskType.longhorn() }, /driver.longhorn.io has no label for zones/],
  [{ disk: DiskType.ebs({ encrypted: false, kmsKeyId: 'key' }) }, /kmsKeyId but encrypted is false/],
  [{ disk: DiskType.ebs({ iops: 1.5 }) }, /disk.iops is 1.5/],
  [{ disk: DiskType.gce({ throughput: 0 }) }, /disk.throughput is 0/],
  [{ disk: DiskType.azureDisk({ iops: 5000 }) }, /Premium_LRS does not offer/],
  [{ disk: DiskType.ebs({ type: 'io2', parameters: { type: 'gp2' } }) }, /sets type to "gp2" and .* to "io2"/],
] as const;

for (const [props, message] of MISTAKES) {
  test(`a pool is refused at its path: ${message.source}`, () => {
    assert.throws(() => poolIn('ci', props).chart.toJson(), new RegExp(`ci/builds.*${message.source}`));
  });
}
