import type { ApiObject } from 'cdk8s';
import type { Construct } from 'constructs';
import { hash } from 'node:crypto';
import { DIGEST_ANNOTATION, FLUX_FORCE, POOL_LABEL } from '../../../lib/api/labels';
import { isMap } from '../../../lib/manifest/field';
import { RESTORE_CLASS_SUFFIX, WORK_CLASS_SUFFIX } from '../../../lib/api/pool-defaults';
import { EBS_RATE, isEbs, keyIn } from '../../../lib/drivers';
import { PRUNE_LAST } from '../../core/deletion-order';
import { Manifest } from '../../core/manifest';
import { propError } from '../../core/props';
import type { CachePoolProps } from './props';

/**
 * Argo CD makes a replaced object with a plain create, which records no applied fields, so it cannot see that a field
 * was removed from the manifest. A digest of the finished manifest, patches included, makes every removal a change.
 */
class StorageClassManifest extends Manifest {
  protected override render(): unknown {
    const json = super.render();
    if (!isMap(json) || !isMap(json.metadata)) return json;
    const { annotations } = json.metadata;
    const digest = { [DIGEST_ANNOTATION]: `sha256:${hash('sha256', JSON.stringify(json)).slice(0, 16)}` };
    return {
      ...json,
      metadata: { ...json.metadata, annotations: { ...(isMap(annotations) && annotations), ...digest } },
    };
  }
}

/**
 * Volumes find their pool by the class's name, and its parameters are immutable. So a change has to delete the class
 * and create it again under that name, which touches no volume.
 */
export function addStorageClasses(pool: Construct, poolName: string, props: CachePoolProps): ApiObject {
  const { provisioner, parameters } = props.disk;
  const rate = isEbs(provisioner) ? keyIn(parameters, EBS_RATE) : undefined;
  const ofBlank = Object.fromEntries(Object.entries(parameters).filter(([key]) => key !== rate));
  const clones = (props.snapshots ?? props.cloneFrom) !== undefined;
  const add = (id: string, suffix: string, reclaimPolicy: string, own: Parameters) =>
    classOf(pool, id, { name: poolName + suffix, poolName, reclaimPolicy, parameters: own }, props);

  // With nothing to clone the rate stays where it is, and a rule refuses it.
  const storageClass = add('class', '', 'Retain', clones ? ofBlank : parameters);
  // With policy Delete, a clone or a parked disk goes with the helper claim that holds it. Every pool has this class,
  // because restores and claims that wait for a clone still need it after `snapshots` has been taken out.
  add('work-class', WORK_CLASS_SUFFIX, 'Delete', ofBlank);
  if (clones && rate) add('restore-class', RESTORE_CLASS_SUFFIX, 'Delete', parameters);
  return storageClass;
}

type Parameters = Readonly<Record<string, string>>;

function classOf(
  pool: Construct,
  id: string,
  which: Record<'name' | 'poolName' | 'reclaimPolicy', string> & { parameters: Parameters },
  props: CachePoolProps,
): ApiObject {
  const { name, poolName, reclaimPolicy, parameters } = which;
  const { disk, volumeBindingMode = 'WaitForFirstConsumer', ignoreRules } = props;
  if (disk.problem !== undefined) throw propError(pool, disk.problem);
  return new StorageClassManifest(
    pool,
    id,
    {
      apiVersion: 'storage.k8s.io/v1',
      kind: 'StorageClass',
      metadata: { name, labels: { [POOL_LABEL]: poolName }, annotations: { [FLUX_FORCE]: 'enabled' } },
      provisioner: disk.provisioner,
      reclaimPolicy,
      volumeBindingMode,
      ...(Object.keys(parameters).length > 0 && { parameters }),
      ...(disk.mountOptions.length > 0 && { mountOptions: disk.mountOptions }),
      allowedTopologies: topologiesOf(pool, props),
    },
    { syncOptions: ['Force=true', 'Replace=true', PRUNE_LAST], ignoreRules },
  );
}

function topologiesOf(pool: Construct, props: CachePoolProps) {
  const nodes = Object.entries(props.disk.nodeLabels).map(([key, value]) => ({ key, values: [value] }));
  const matchLabelExpressions = [...zonesOf(pool, props), ...nodes];
  return matchLabelExpressions.length > 0 ? [{ matchLabelExpressions }] : undefined;
}

function zonesOf(pool: Construct, { disk, zones }: CachePoolProps) {
  if (zones === undefined) return [];
  const refuse = (why: string) => propError(pool, `zones is ${JSON.stringify(zones)}, ${why}`);
  if (zones.length === 0) throw refuse('so no disk could be made. Name a zone, or leave it out.');
  if (disk.zoneKey === undefined) {
    throw refuse(
      `but ${disk.provisioner} has no label for zones by default, so no disk could be made. ` +
        'Leave it out, or use DiskType.custom() with the zoneKey that your driver reports.',
    );
  }
  return [{ key: disk.zoneKey, values: [...new Set(zones)] }];
}
