import type { ApiObject } from 'cdk8s';
import type { Construct } from 'constructs';
import { FLUX_FORCE, POOL_LABEL } from '../../lib/api/labels';
import { Manifest } from '../core/manifest';
import { propError } from '../core/props';
import type { CachePoolProps } from './pool-props';

/**
 * Volumes find their pool by the class's name, and its parameters are immutable. So a change has to delete the class
 * and create it again under that name, which touches no volume.
 */
export function storageClassOf(pool: Construct, name: string, props: CachePoolProps): ApiObject {
  const { disk, volumeBindingMode = 'WaitForFirstConsumer', ignoreRules } = props;
  if (disk.problem !== undefined) throw propError(pool, disk.problem);
  return new Manifest(
    pool,
    'class',
    {
      apiVersion: 'storage.k8s.io/v1',
      kind: 'StorageClass',
      metadata: { name, labels: { [POOL_LABEL]: name }, annotations: { [FLUX_FORCE]: 'enabled' } },
      provisioner: disk.provisioner,
      reclaimPolicy: 'Retain',
      volumeBindingMode,
      ...(Object.keys(disk.parameters).length > 0 && { parameters: disk.parameters }),
      ...(disk.mountOptions.length > 0 && { mountOptions: disk.mountOptions }),
      allowedTopologies: topologiesOf(pool, props),
    },
    { syncOptions: ['Force=true', 'Replace=true'], ignoreRules },
  );
}

function topologiesOf(pool: Construct, { disk, zones }: CachePoolProps) {
  if (zones === undefined) return undefined;
  const refuse = (why: string) => propError(pool, `zones is ${JSON.stringify(zones)}, ${why}`);
  if (zones.length === 0) throw refuse('so no disk could be made. Name a zone, or leave it out.');
  if (disk.zoneKey === undefined) {
    throw refuse(
      `but ${disk.provisioner} has no label for zones by default, so no disk could be made. ` +
        'Leave it out, or use DiskType.custom() with the zoneKey that your driver reports.',
    );
  }
  return [{ matchLabelExpressions: [{ key: disk.zoneKey, values: [...new Set(zones)] }] }];
}
