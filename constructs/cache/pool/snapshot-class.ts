import type { Construct } from 'constructs';
import { GCE_DRIVER, isRegionalGce, LONGHORN_DRIVER } from '../../../lib/drivers';
import { VOLUME_SNAPSHOT_CLASS } from '../../../lib/manifest/kinds';
import { Manifest, type ManifestOptions } from '../../core/manifest';
import type { DiskType } from '../disks/disk-type';

export function addSnapshotClass(pool: Construct, name: string, disk: DiskType, options: ManifestOptions): void {
  const body = {
    metadata: { name },
    driver: disk.provisioner,
    deletionPolicy: 'Delete',
    parameters: parametersFor(disk),
  };
  new Manifest(pool, 'snapshot-class', { ...VOLUME_SNAPSHOT_CLASS, ...body }, options);
}

const SECRET = 'csi.storage.k8s.io/provisioner-secret-';

function parametersFor({ provisioner, parameters }: DiskType): object | undefined {
  // Compute Engine restores only 6 zonal disks an hour from a snapshot, and has no such limit for an image.
  if (provisioner === GCE_DRIVER) return { 'snapshot-type': isRegionalGce(parameters) ? 'snapshots' : 'images' };
  // The default is a backup, which needs a backup target.
  if (provisioner === LONGHORN_DRIVER) return { type: 'snap' };
  if (!provisioner.endsWith('rbd.csi.ceph.com')) return undefined;
  return {
    clusterID: parameters['clusterID'],
    'csi.storage.k8s.io/snapshotter-secret-name': parameters[`${SECRET}name`],
    'csi.storage.k8s.io/snapshotter-secret-namespace': parameters[`${SECRET}namespace`],
  };
}
