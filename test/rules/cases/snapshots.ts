import { type Cases, field, varying } from '../findings';
import { cached, CLAIM, otherRunnerSet, POD, pool, poolClass, runnerSet } from '../objects';

const LABEL = 'metadata.labels.warmfleet\\.dev/pool';
const GCE = 'pd.csi.storage.gke.io';

/** A pool with its two StorageClasses. */
const cloning = (name: string, changes, ofClass = {}, ofWork = {}) => [
  pool({ 'metadata.name': name, 'spec.storageClassName': name, ...changes }),
  poolClass({ 'metadata.name': name, [LABEL]: name, ...ofClass }),
  poolClass({ 'metadata.name': `${name}.work`, [LABEL]: name, reclaimPolicy: 'Delete', ...ofClass, ...ofWork }),
];
const taking = (changes = {}, ofClass = {}, ofWork = {}) =>
  cloning('cache', { 'spec.snapshots': { className: 'snapshots' }, ...changes }, ofClass, ofWork);
const snapshotClass = (more = {}) => ({
  apiVersion: 'snapshot.storage.k8s.io/v1',
  kind: 'VolumeSnapshotClass',
  metadata: { name: 'snapshots' },
  driver: poolClass().provisioner,
  deletionPolicy: 'Delete',
  ...more,
});
const pair = (ofSource = {}, changes = {}, ofClass = {}) => [
  ...taking({ 'spec.snapshots.allowedPools': ['pulls'], ...ofSource }),
  ...cloning('pulls', { 'spec.cloneFrom': 'cache', ...changes }, ofClass),
];
const withFleet = (ofClass) => (replicas) => [
  ...taking({}, ofClass),
  runnerSet({ ...cached(), 'spec.replicas': replicas }),
];

const EBS = { provisioner: 'ebs.csi.aws.com' };
const onEbs = (parameters) => [pool(), poolClass({ ...EBS, parameters })];
const restoring = (rate: string) => [
  ...taking({}, EBS),
  poolClass({ ...EBS, 'metadata.name': 'cache.restore', parameters: { volumeInitializationRate: rate } }),
];
const inZones = (changes) => [
  runnerSet({ ...cached(), ...changes }),
  pool(),
  poolClass({ allowedTopologies: [{ matchLabelExpressions: [{ key: 'topology.gke.io/zone', values: ['a', 'b'] }] }] }),
];
const ZONE = 'topology.kubernetes.io/zone';
const AFFINITY = `${POD}.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms`;
const among = (...zones: string[]) => ({ matchExpressions: [{ key: ZONE, operator: 'In', values: zones }] });
const cloningFleet = (changes) => [
  ...pair(),
  runnerSet({ ...cached(), [`${POD}.securityContext.runAsUser`]: 1001 }),
  otherRunnerSet({ ...cached(), [`${CLAIM}.spec.storageClassName`]: 'pulls', ...changes }),
];

export const SNAPSHOT_CASES: Cases = {
  'ebs-settings': [
    varying(onEbs)({ type: 'io1' }, { type: 'io1', iopsPerGB: '50' }, /no default IOPS/),
    varying(onEbs)({ type: 'io2', iops: '8000', throughput: '500' }, { iops: '8000', throughput: '500' }, /only gp3/),
    varying(onEbs)({ throughput: '751' }, { throughput: '750' }, /at least 3004/),
    varying(onEbs)({ Throughput: '1000', IOPS: '3999' }, { Throughput: '1000', IOPS: '4000' }),
    varying(onEbs)({ volumeinitializationrate: '300' }, {}, /blank disks/),
    varying((parameters) => taking({}, EBS, { parameters }))({ volumeInitializationRate: '300' }, {}),
    varying(restoring)('301', '300', /100 to 300/),
  ],
  'zone-outside-class': [
    field(inZones, `${POD}.nodeSelector`)({ [ZONE]: 'c' }, { [ZONE]: 'b' }, /only in a, b/),
    field(inZones, AFFINITY)([among('c'), among('d')], [among('c'), among('d', 'a')]),
    field(inZones, AFFINITY)([among('c')], [among('c'), { matchExpressions: [{ key: 'gpu', operator: 'Exists' }] }]),
  ],
  'discard-without-clones': [
    varying((make) => make({ 'spec.afterJob': 'Discard' }))((changes) => [pool(changes), poolClass()], taking),
  ],
  'clone-for-other-runners': [
    field(cloningFleet, `${POD}.securityContext.runAsUser`)(2000, 1001, /uid is 1001/),
    field(cloningFleet, `${POD}.securityContext.fsGroup`)(123, 1001),
    field(cloningFleet, `${POD}.nodeSelector`)({ 'kubernetes.io/arch': 'arm64' }, { 'kubernetes.io/arch': 'amd64' }),
  ],
  'snapshots-unsupported': ['rancher.io/local-path', 'local.csi.openebs.io'].map((unable) =>
    varying((provisioner) => taking({}, { provisioner }))(unable, 'driver.longhorn.io'),
  ),
  'snapshot-classes': [
    field((ofWork) => taking({}, {}, ofWork), 'reclaimPolicy')('Retain', 'Delete'),
    field((ofWork) => taking({}, {}, ofWork), 'volumeBindingMode')('Immediate', 'WaitForFirstConsumer'),
    field((ofWork) => taking({}, {}, ofWork), 'metadata.name')('other', 'cache.work', /no fit StorageClass/, 'warning'),
    varying((driver) => [...taking(), snapshotClass({ driver })])('other.test', poolClass().provisioner),
    varying((type) => [
      ...taking({}, { provisioner: GCE, parameters: { 'replication-type': 'regional-pd' } }),
      snapshotClass({ driver: GCE, parameters: { 'snapshot-type': type } }),
    ])('images', 'snapshots', /regional/),
    varying((deletionPolicy) => [...taking(), snapshotClass({ deletionPolicy })])(
      'Retain',
      'Delete',
      /bill/,
      'warning',
    ),
  ],
  'clone-source': [
    field(pair, 'spec.snapshots.allowedPools')(['other'], ['other', 'pulls']),
    varying((snapshots) => [
      ...cloning('cache', { 'spec.snapshots': snapshots }),
      ...cloning('pulls', { 'spec.cloneFrom': 'cache' }),
    ])(undefined, {
      className: 'a',
      allowedPools: ['pulls'],
    }),
    field((changes) => pair({}, changes), 'spec.size')('49Gi', '51Gi'),
    field((ofClass) => pair({}, {}, ofClass), 'provisioner')('other.test', poolClass().provisioner),
    field((ofClass) => pair({}, {}, ofClass), 'parameters')({ 'csi.storage.k8s.io/fstype': 'xfs' }, { fsType: 'ext4' }),
    varying((size) => [
      ...taking({ 'spec.snapshots.allowedPools': ['pulls'] }, { provisioner: 'driver.longhorn.io' }),
      ...cloning('pulls', { 'spec.cloneFrom': 'cache', 'spec.size': size }, { provisioner: 'driver.longhorn.io' }),
    ])('51Gi', '50Gi', /Longhorn/),
  ],
  'clone-setting-unused': [
    field((changes) => [pool(changes), poolClass()], 'spec.spares')(1, 0),
    field((changes) => [pool(changes), poolClass()], 'spec.cloneTimeout')('1m', undefined),
    field(taking, 'spec.size', { 'spec.spares': 1 })(undefined, '1Gi'),
    field(taking, 'spec.maxIdle', { 'spec.spares': 2 })(1, 2),
  ],
  'snapshot-driver-limit': [
    varying(withFleet({ provisioner: GCE }))(7, 6),
    varying((type) => [
      ...taking({ 'spec.afterJob': 'Discard' }, { provisioner: GCE }),
      snapshotClass({ driver: GCE, parameters: { 'snapshot-type': type } }),
    ])('snapshots', 'images'),
    varying(withFleet({ provisioner: 'disk.csi.azure.com', parameters: { skuName: 'PremiumV2_LRS' } }))(16, 15),
    varying((replicas) => [...restoring('300'), runnerSet({ ...cached(), 'spec.replicas': replicas })])(17, 16),
  ],
};
