// What a pool needs beside it to take or clone snapshots. A pool that does neither gets none of this.
import type { Construct } from 'constructs';
import { WORK_CLASS_SUFFIX } from '../../../lib/api/pool-defaults';
import { VOLUME_SNAPSHOT_CLASS } from '../../../lib/manifest/kinds';
import { rulesFor } from '../../controller/rbac';
import { leaseNamespaceOf } from '../../controller/reference';
import { Manifest, type ManifestOptions } from '../../core/manifest';
import { grantRole } from '../../core/rbac';
import type { DiskType } from '../disks/disk-type';
import { isolate } from './isolation';
import type { CachePoolProps } from './props';
import { workClassOf } from './storage-class';

export function addSnapshotObjects(
  pool: Construct,
  name: string,
  props: CachePoolProps,
  options: ManifestOptions,
): void {
  const { controller, disk, snapshots } = props;
  const namespace = leaseNamespaceOf(controller);
  workClassOf(pool, name, props);
  if (controller.admissionPolicies) isolate(pool, name + WORK_CLASS_SUFFIX, [namespace], options, 'work-');

  const role = { name: `warmfleet-pool-${name}-snapshots`, namespace, rules: rulesFor('snapshots', controller) };
  grantRole(pool, 'snapshots', role, controller, options);

  if (!snapshots || snapshots.className !== undefined) return;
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
  // Compute Engine restores only 6 disks an hour from a snapshot in one zone, and has no such limit for an image.
  if (provisioner === 'pd.csi.storage.gke.io') return { 'snapshot-type': 'images' };
  // The default is a backup, which needs a backup target.
  if (provisioner === 'driver.longhorn.io') return { type: 'snap' };
  if (!provisioner.endsWith('rbd.csi.ceph.com')) return undefined;
  return {
    clusterID: parameters['clusterID'],
    'csi.storage.k8s.io/snapshotter-secret-name': parameters[`${SECRET}name`],
    'csi.storage.k8s.io/snapshotter-secret-namespace': parameters[`${SECRET}namespace`],
  };
}
