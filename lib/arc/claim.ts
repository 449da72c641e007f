import { CACHE_POOL } from '../api/kinds';
import { SERVE_CONTAINER } from '../api/job-report';
import { POOL_LABEL } from '../api/labels';
import { STATE_PATH } from '../api/disk';
import { ceilingOf } from './autoscaler';
import type { Field } from '../manifest/field';
import { type Container, fleets, pathOf, type Fleet } from './fleet';
import { STORAGE_CLASS } from '../manifest/kinds';
import { groupBy, type Manifests, memoize } from '../manifest/manifests';
import type { ManifestObject } from '../manifest/object';

/** A template from which each of a fleet's pods gets a disk. */
export interface FleetClaim {
  readonly fleet: Fleet;
  /** The name of the pod's volume. */
  readonly name: string;
  readonly spec: Field;
  readonly labels: Field;
  /** One of a RunnerSet's `volumeClaimTemplates`, whose volumes ARC itself offers to the next runner. */
  readonly recycledByArc: boolean;
  readonly className: Field;
  /** The StorageClass and the CachePool are absent if they are not in the input. */
  readonly storageClass?: ManifestObject;
  readonly pool?: ManifestObject;
  /** Where containers use the disk, apart from the notes of warmfleet's own scripts. */
  readonly mounts: readonly { readonly container: Container; readonly mount: Field }[];
}

export const poolsByClass = memoize((manifests) =>
  groupBy(manifests.ofKind(CACHE_POOL), ({ spec }) => spec.get('storageClassName').text),
);

/** A StorageClass without a `reclaimPolicy` deletes its volumes. */
export const retains = (storageClass: ManifestObject) => storageClass.get('reclaimPolicy').text === 'Retain';

/** The label by which a StorageClass names its pool. */
export const poolLabelOf = (storageClass: ManifestObject) => storageClass.metadata.get('labels', POOL_LABEL);

export function isPooled({ pool, labels, storageClass }: FleetClaim): boolean {
  return (
    pool !== undefined ||
    labels.get(POOL_LABEL).isSet ||
    (storageClass !== undefined && poolLabelOf(storageClass).isSet)
  );
}

/** Whether its disk outlives the pod, to be given to another. */
export function isKept(claim: FleetClaim): boolean {
  return claim.recycledByArc || isPooled(claim) || (claim.storageClass !== undefined && retains(claim.storageClass));
}

function claimsOf(fleet: Fleet, manifests: Manifests): FleetClaim[] {
  const { object, pod, config, containers, mode } = fleet;
  const work = config.get('workVolumeClaimTemplate');
  const templates = [
    ...object.spec
      .get('volumeClaimTemplates')
      .items.map((template) => ({ template, name: template.get('metadata', 'name').text })),
    ...pod.get('volumes').items.map((volume) => ({
      template: volume.get('ephemeral', 'volumeClaimTemplate'),
      name: volume.get('name').text,
    })),
    ...(mode === 'kubernetes' ? [{ template: work, name: 'work' }] : []),
  ].filter(({ template }) => template.isSet);
  if (templates.length === 0) return [];

  const mounts = groupBy(
    containers.flatMap((container) => container.mounts.map((mount) => ({ container, mount }))),
    ({ mount }) => mount.get('name').text,
  );
  return templates.map(({ template, name = '' }) => {
    const spec = template === work ? work : template.get('spec');
    const className = spec.get('storageClassName');
    const pools = poolsByClass(manifests).get(className.text ?? '');
    return {
      fleet,
      name,
      spec,
      labels: template.get('metadata', 'labels'),
      recycledByArc: template.parent?.key === 'volumeClaimTemplates',
      className,
      storageClass: manifests.find(STORAGE_CLASS, className.text, object),
      pool: pools?.[0] && manifests.find(CACHE_POOL, pools[0].name, object),
      mounts: (mounts.get(name) ?? []).filter(
        ({ container, mount }) => container.name !== SERVE_CONTAINER && pathOf(mount) !== STATE_PATH,
      ),
    };
  });
}

export const claims = memoize((manifests) => fleets(manifests).flatMap((fleet) => claimsOf(fleet, manifests)));

const claimsByClass = memoize((manifests) => groupBy(claims(manifests), ({ className }) => className.text));

/**
 * How many disks of a StorageClass the fleets can hold at once. It is unknown without a fleet, and while one is paused
 * at 0, which says nothing of what it will need again.
 */
export function demandOn(className: string | undefined, manifests: Manifests): number | undefined {
  const ceilings = (claimsByClass(manifests).get(className ?? '') ?? []).map(
    ({ fleet }) => ceilingOf(fleet, manifests).most,
  );
  return ceilings.length > 0 && ceilings.every((most) => most > 0)
    ? ceilings.reduce((sum, most) => sum + most)
    : undefined;
}
