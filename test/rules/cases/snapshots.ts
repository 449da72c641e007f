import { type Cases, field, varying } from '../findings';
import { cached, pool, poolClass, runnerSet } from '../objects';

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

export const SNAPSHOT_CASES: Cases = {
  'snapshots-unsupported': ['rancher.io/local-path', 'local.csi.openebs.io'].map((unable) =>
    varying((provisioner) => taking({}, { provisioner }))(unable, 'driver.longhorn.io'),
  ),
  'snapshot-classes': [
    field((ofWork) => taking({}, {}, ofWork), 'reclaimPolicy')('Retain', 'Delete'),
    field((ofWork) => taking({}, {}, ofWork), 'volumeBindingMode')('Immediate', 'WaitForFirstConsumer'),
    field((ofWork) => taking({}, {}, ofWork), 'metadata.name')('other', 'cache.work', /no fit StorageClass/, 'warning'),
    varying((driver) => [...taking(), snapshotClass({ driver })])('other.test', poolClass().provisioner),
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
    varying(withFleet({ parameters: { volumeInitializationRate: '300' } }))(17, 16),
  ],
};
