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

test("a pool that clones another goes with that one's epoch too", () => {
  const epochsWith = (epoch) => {
    const { chart, pool } = poolIn('ci', { snapshots: {}, epoch });
    const props = { controller: WarmfleetController.existing(), disk: DiskType.ebs(), size: Size.gibibytes(100) };
    return new CachePool(chart, 'pulls', { ...props, cloneFrom: pool }).apiObject.toJson().spec.epoch;
  };
  assert.deepEqual([undefined, '2'].map(epochsWith), ['1', '1+2']);
});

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

test('taking snapshots out prunes nothing that a restore or the cleanup needs', () => {
  const [before, after] = [{ snapshots: {} }, {}].map((props) => poolIn('ci', props));
  const idsOf = ({ chart }) => chart.toJson().map(({ kind, metadata }) => `${kind} ${metadata.name}`);
  assert.deepEqual(
    idsOf(before).filter((id) => !idsOf(after).includes(id)),
    ['VolumeSnapshotClass ci-builds'],
  );
  assert.equal(claimOf(after.pool).spec.dataSourceRef, undefined);
});

test('only the class for restores has the initialization rate of EBS', () => {
  const disk = DiskType.ebs({ parameters: { volumeInitializationRate: '300' } });
  assert.deepEqual(
    ofKind(poolIn('ci', { disk, snapshots: {} }).chart, 'StorageClass').map(({ metadata, parameters }) => [
      metadata.name,
      parameters.type,
      parameters.volumeInitializationRate,
    ]),
    [
      ['ci-builds', 'gp3', undefined],
      ['ci-builds.work', 'gp3', undefined],
      ['ci-builds.restore', 'gp3', '300'],
    ],
  );
  assert.throws(() => poolIn('ci', { disk }).chart.toJson(), /blank disks.*ebs-settings/s);
});

test('on Bottlerocket a disk is mounted with one SELinux label, unless the user chose otherwise', () => {
  const label = 'context=system_u:object_r:local_t:s0';
  for (const [options, expected] of [
    [{}, undefined],
    [{ seLinuxMount: true }, [label]],
    [{ autoMode: true, mountOptions: ['noatime'] }, ['noatime', label]],
    [{ autoMode: true, mountOptions: ['context=mine'] }, ['context=mine']],
    [{ autoMode: true, seLinuxMount: false }, undefined],
  ]) {
    const classes = ofKind(poolIn('ci', { disk: DiskType.ebs(options) }).chart, 'StorageClass');
    assert.deepEqual(
      classes.map(({ mountOptions }) => mountOptions),
      [expected, expected],
    );
  }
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
    [DiskType.gce({ parameters: { 'replication-type': 'regional-pd' } }), { 'snapshot-type': 'snapshots' }],
    [DiskType.gce({ type: 'hyperdisk-balanced-high-availability' }), { 'snapshot-type': 'snapshots' }],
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
