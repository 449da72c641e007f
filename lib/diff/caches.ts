// What a change to a fleet does to the caches that its jobs find.
import { architectureOf, cacheOn, type KeptFolder } from '../arc/cache';
import { claims, type FleetClaim, isPooled } from '../arc/claim';
import { groupBy, memoize } from '../manifest/manifests';
import { type Effect, ifChanged, type Pair } from './effect';

const claimsByFleet = memoize((manifests) => groupBy(claims(manifests), ({ fleet }) => fleet.object));

/** Why the pod of one claim does not get a folder that the pod of another filled. */
function whyLost({ name, uid, isStore }: KeptFolder, old: FleetClaim, next: FleetClaim): string | undefined {
  const [before, after] = [cacheOn(old), cacheOn(next)];
  const kept = after.folders.find((folder) => [name, ''].includes(folder.name) || name === '');
  const [was, is] = [old, next].map(({ fleet }) => fleet.pod.get('securityContext', 'fsGroup').value);
  if (!kept) return 'Its jobs no longer get these folders of the disk, and start without them.';
  if (before.scopes !== after.scopes && !(before.scopes === undefined && after.scopes === 'shared'))
    return 'These folders were filled under other scopes, so no job gets them.';
  if (uid !== undefined && (kept.uid ?? uid) !== uid)
    return 'These folders belong to another uid, so they are dropped.';
  if (isStore && is !== undefined && is !== was)
    return 'A new fsGroup changes the files in these stores, so they are dropped.';
  const isMoved = architectureOf(old.fleet) !== architectureOf(next.fleet);
  return isMoved
    ? 'These folders were filled on another CPU architecture. A store is dropped, and compiled files are of no use.'
    : undefined;
}

export function cacheEffects({ old, next, before, after }: Pair): Effect[] {
  // A disk outlasts its job in a pool, or when ARC recycles a RunnerSet's claims.
  const kept =
    claimsByFleet(before)
      .get(old)
      ?.filter((each) => each.recycledByArc || isPooled(each)) ?? [];
  return kept.flatMap((claim) => {
    const { text, shown } = claim.className;
    const successors =
      claimsByFleet(after)
        .get(next)
        ?.filter((each) => each.className.text === text) ?? [];
    if (successors.length === 0)
      return ifChanged(
        [`storageClassName: ${shown}`],
        'caches-lost: It no longer gets disks of this StorageClass, so its jobs start cold.',
      );
    return cacheOn(claim).folders.flatMap((folder) => {
      const [why, ...others] = successors.map((successor) => whyLost(folder, claim, successor));
      return why && others.every(Boolean) ? ifChanged([`folder: ${folder.name || '/'}`], `caches-lost: ${why}`) : [];
    });
  });
}
