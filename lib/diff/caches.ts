// What a change to a fleet does to the caches that its jobs find.
import { claims, type FleetClaim, isPooled } from '../arc/claim';
import { groupBy, type Manifests, memoize } from '../manifest/manifests';
import type { ManifestObject } from '../manifest/object';
import { folderAt } from '../api/disk';
import { PREPARE_CONTAINER } from '../api/job-report';
import { type Effect, ifChanged, type Pair } from './effect';

const claimsByFleet = memoize((manifests) => groupBy(claims(manifests), ({ fleet }) => fleet.object));

const claimsOf = (fleet: ManifestObject, manifests: Manifests) => claimsByFleet(manifests).get(fleet) ?? [];

/** The folders at the top of a disk that jobs get. The empty name stands for the whole disk. */
function foldersOn({ mounts }: FleetClaim): string[] {
  return mounts
    .filter(({ container }) => container.name !== PREPARE_CONTAINER)
    .map(({ mount }) => folderAt(mount.get('subPath').text));
}

export function cacheEffects({ old, next, before, after }: Pair): Effect[] {
  const classes = new Set<string>();
  const folders = new Set<string>();
  // A disk outlasts its job in a pool, or when ARC recycles a RunnerSet's claims.
  for (const claim of claimsOf(old, before).filter((each) => each.recycledByArc || isPooled(each))) {
    const className = claim.className.text;
    if (className === undefined) continue;
    const successors = claimsOf(next, after).filter((each) => each.className.text === className);
    const kept = successors.flatMap(foldersOn);
    if (successors.length === 0) classes.add(`storageClassName: ${className}`);
    else if (!kept.includes(''))
      for (const folder of foldersOn(claim))
        if (folder !== '' && !kept.includes(folder)) folders.add(`subPath: ${folder}`);
  }
  return [
    ...ifChanged([...classes], 'caches-lost', 'It no longer gets disks of this StorageClass, so its jobs start cold.'),
    ...ifChanged(
      [...folders],
      'caches-lost',
      'Its jobs no longer get these folders of the disk, and start without them.',
    ),
  ];
}
