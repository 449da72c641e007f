import assert from 'node:assert/strict';
import { test } from 'node:test';
import { DiskType } from '../../constructs';
import { poolIn } from './fleet';

const classOf = (disk: DiskType, props = {}) => poolIn('ci', { disk, ...props }).pool.storageClass.toJson();

const secret = (step: string, name: string, namespace: string) => ({
  [`csi.storage.k8s.io/${step}-secret-name`]: name,
  [`csi.storage.k8s.io/${step}-secret-namespace`]: namespace,
});

const PRESETS: [string, DiskType, string, object][] = [
  ['EBS', DiskType.ebs(), 'ebs.csi.aws.com', { type: 'gp3', encrypted: 'true' }],
  [
    'EKS Auto Mode',
    DiskType.ebs({ autoMode: true, iops: 6000, throughput: 500, kmsKeyId: 'arn:key' }),
    'ebs.csi.eks.amazonaws.com',
    { type: 'gp3', encrypted: 'true', iops: '6000', throughput: '500', kmsKeyId: 'arn:key' },
  ],
  [
    'EBS with parameters over its defaults',
    DiskType.ebs({ encrypted: false, parameters: { type: 'st1', bytesPerInode: '8192' } }),
    'ebs.csi.aws.com',
    { type: 'st1', encrypted: 'false', bytesPerInode: '8192' },
  ],
  ['GCE', DiskType.gce(), 'pd.csi.storage.gke.io', { type: 'pd-balanced' }],
  [
    'Hyperdisk',
    DiskType.gce({ type: 'hyperdisk-balanced', iops: 5000, throughput: 250, kmsKey: 'projects/p/key' }),
    'pd.csi.storage.gke.io',
    {
      type: 'hyperdisk-balanced',
      'provisioned-iops-on-create': '5000',
      'provisioned-throughput-on-create': '250Mi',
      'disk-encryption-kms-key': 'projects/p/key',
    },
  ],
  ['Azure', DiskType.azureDisk(), 'disk.csi.azure.com', { skuName: 'Premium_LRS' }],
  [
    'Azure Premium SSD v2',
    DiskType.azureDisk({ sku: 'PremiumV2_LRS', iops: 5000, throughput: 200, diskEncryptionSetId: '/set' }),
    'disk.csi.azure.com',
    {
      skuName: 'PremiumV2_LRS',
      cachingMode: 'None',
      DiskIOPSReadWrite: '5000',
      DiskMBpsReadWrite: '200',
      diskEncryptionSetID: '/set',
    },
  ],
  ['Longhorn', DiskType.longhorn(), 'driver.longhorn.io', { numberOfReplicas: '1', fsType: 'ext4' }],
  [
    'encrypted Longhorn',
    DiskType.longhorn({ replicas: 2, encryptionSecret: { name: 'key', namespace: 'lh' } }),
    'driver.longhorn.io',
    {
      numberOfReplicas: '2',
      fsType: 'ext4',
      encrypted: 'true',
      ...secret('provisioner', 'key', 'lh'),
      ...secret('node-publish', 'key', 'lh'),
      ...secret('node-stage', 'key', 'lh'),
      ...secret('node-expand', 'key', 'lh'),
    },
  ],
  [
    'Ceph RBD',
    DiskType.cephRbd({ pool: 'fast', clusterNamespace: 'ceph', encryptionKmsId: 'vault' }),
    'rook-ceph.rbd.csi.ceph.com',
    {
      clusterID: 'ceph',
      pool: 'fast',
      imageFormat: '2',
      imageFeatures: 'layering',
      encrypted: 'true',
      encryptionKMSID: 'vault',
      'csi.storage.k8s.io/fstype': 'ext4',
      ...secret('provisioner', 'rook-csi-rbd-provisioner', 'ceph'),
      ...secret('controller-expand', 'rook-csi-rbd-provisioner', 'ceph'),
      ...secret('controller-publish', 'rook-csi-rbd-provisioner', 'ceph'),
      ...secret('node-stage', 'rook-csi-rbd-node', 'ceph'),
      ...secret('node-publish', 'rook-csi-rbd-node', 'ceph'),
    },
  ],
  [
    'OpenEBS LVM',
    DiskType.openEbsLvm({ volumeGroup: 'nvme', thin: true }),
    'local.csi.openebs.io',
    { storage: 'lvm', fsType: 'ext4', volgroup: 'nvme', thinProvision: 'yes' },
  ],
  ['local-path', DiskType.localPath(), 'rancher.io/local-path', undefined],
  ['any driver', DiskType.custom({ provisioner: 'a.example', parameters: { b: 'c' } }), 'a.example', { b: 'c' }],
];

for (const [name, disk, provisioner, parameters] of PRESETS) {
  test(`${name} gets its driver's own parameters`, () => {
    const made = classOf(disk);
    assert.deepEqual([made.provisioner, made.parameters], [provisioner, parameters]);
  });
}

test("EKS Auto Mode's disks keep pods on Auto Mode's nodes, with zones and without", () => {
  const auto = { key: 'eks.amazonaws.com/compute-type', values: ['auto'] };
  const topologyOf = (props) => classOf(DiskType.ebs({ autoMode: true }), props).allowedTopologies;
  assert.deepEqual(topologyOf({}), [{ matchLabelExpressions: [auto] }]);
  const zone = { key: 'topology.kubernetes.io/zone', values: ['a'] };
  assert.deepEqual(topologyOf({ zones: ['a'] }), [{ matchLabelExpressions: [zone, auto] }]);
});

test("zones use each driver's own topology key", () => {
  const keys = {
    'topology.ebs.csi.aws.com/zone': DiskType.ebs(),
    'topology.gke.io/zone': DiskType.gce(),
    'topology.disk.csi.azure.com/zone': DiskType.azureDisk(),
    'a.example/rack': DiskType.custom({ provisioner: 'a.example', zoneKey: 'a.example/rack' }),
  };
  for (const [key, disk] of Object.entries(keys)) {
    const { allowedTopologies } = classOf(disk, { zones: ['a', 'b', 'a'] });
    assert.deepEqual(allowedTopologies, [{ matchLabelExpressions: [{ key, values: ['a', 'b'] }] }]);
  }
});

test('mount options and the binding mode reach the class', () => {
  const made = classOf(DiskType.longhorn({ mountOptions: ['noatime'] }), { volumeBindingMode: 'Immediate' });
  assert.deepEqual([made.mountOptions, made.volumeBindingMode], [['noatime'], 'Immediate']);
});
