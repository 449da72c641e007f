import { Chart, Duration, Size } from 'cdk8s';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { AfterJob, CachePool, DiskType, WarmfleetController } from '../../constructs';
import { poolIn, runnerOn } from './fleet';

const ofKind = (chart, kind: string) => chart.toJson().filter((object) => object.kind === kind);
const claimOf = (pool) => runnerOn(pool).spec.volumes.find(({ ephemeral }) => ephemeral).ephemeral.volumeClaimTemplate;

function pair(ofPulls = {}) {
  const { chart: main, pool: trusted } = poolIn('main', { snapshots: {} });
  const pulls = new Chart(main.node.root, 'pulls', { namespace: 'pulls' });
  const props = { controller: WarmfleetController.existing(), disk: DiskType.ebs(), size: Size.gibibytes(100) };
  const clones = new CachePool(pulls, 'builds', {
    ...props,
    cloneFrom: trusted,
    afterJob: AfterJob.DISCARD,
    ...ofPulls,
  });
  return { main, trusted, pulls, clones };
}

test('cloneFrom writes the consent into the pool that is cloned, and only that pool takes snapshots', () => {
  const { main, pulls } = pair();
  const snapshots = { className: 'main-builds', every: '1h', keep: 2, allowedPools: ['pulls-builds'] };
  assert.deepEqual(ofKind(main, 'CachePool')[0].spec.snapshots, snapshots);
  const { cloneFrom, afterJob, cloneTimeout, snapshots: own } = ofKind(pulls, 'CachePool')[0].spec;
  assert.deepEqual([cloneFrom, afterJob, cloneTimeout, own], ['main-builds', 'Discard', '2m', undefined]);
  assert.deepEqual(
    [main, pulls].map((chart) => ofKind(chart, 'VolumeSnapshotClass').length),
    [1, 0],
  );
});

test("the new rights lie in the controller's namespace, and a pool without snapshots has none", () => {
  const [role] = ofKind(pair().pulls, 'Role');
  assert.deepEqual(
    [role.metadata.namespace, role.rules.flatMap(({ resources }) => resources)],
    ['warmfleet', ['persistentvolumeclaims', 'volumesnapshots']],
  );
  const { chart, pool } = poolIn('ci', { afterJob: AfterJob.REUSE_IF_PASSED });
  assert.deepEqual(
    [ofKind(chart, 'Role'), ofKind(chart, 'StorageClass').length, claimOf(pool).spec.dataSourceRef],
    [[], 1, undefined],
  );
});

test('a claim waits for a clone, unless cloneTimeout is 0', () => {
  assert.deepEqual(claimOf(pair().clones).spec.dataSourceRef, {
    apiGroup: 'warmfleet.dev',
    kind: 'CachePool',
    name: 'pulls-builds',
  });
  assert.equal(claimOf(pair({ cloneTimeout: Duration.seconds(0), spares: 2 }).clones).spec.dataSourceRef, undefined);
});

test('each preset makes its VolumeSnapshotClass, unless one is named', () => {
  const classesFor = (disk, snapshots = {}) => ofKind(poolIn('ci', { disk, snapshots }).chart, 'VolumeSnapshotClass');
  const secret = 'csi.storage.k8s.io/snapshotter-secret';
  for (const [disk, parameters] of [
    [DiskType.ebs(), undefined],
    [DiskType.azureDisk(), undefined],
    [DiskType.gce(), { 'snapshot-type': 'images' }],
    [DiskType.longhorn(), { type: 'snap' }],
    [
      DiskType.cephRbd({ pool: 'rbd' }),
      { clusterID: 'rook-ceph', [`${secret}-name`]: 'rook-csi-rbd-provisioner', [`${secret}-namespace`]: 'rook-ceph' },
    ],
  ]) {
    const [made] = classesFor(disk);
    assert.deepEqual(
      [made.driver, made.deletionPolicy, made.parameters, made.metadata.namespace],
      [disk.provisioner, 'Delete', parameters, undefined],
    );
  }
  assert.deepEqual(classesFor(DiskType.ebs(), { className: 'own' }), []);
});

for (const [make, message] of [
  [
    () => poolIn('ci', { disk: DiskType.localPath(), snapshots: {} }).chart,
    /takes no snapshots.*snapshots-unsupported/,
  ],
  [() => poolIn('warmfleet', { snapshots: {} }).chart, /serves the controller's namespace/],
  [() => poolIn('ci', { snapshots: { evry: Duration.hours(1) } }).chart, /evry is not a prop of snapshots/],
  [() => poolIn('ci', { spares: 1 }).chart, /clone-setting-unused/],
  [() => poolIn('ci', { afterJob: 'Keep' }).chart, /afterJob/],
  [() => pair({ size: Size.gibibytes(50) }).pulls, /clone-source/],
  [() => pair({ controller: WarmfleetController.existing({ namespace: 'other' }) }).pulls, /another controller/],
]) {
  test(`a pool is refused: ${message.source}`, () => assert.throws(() => make().toJson(), message));
}
