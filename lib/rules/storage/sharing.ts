import { RUNNER_ID } from '../../arc/names';
import { PREPARE_CONTAINER } from '../../api/job-report';
import { type FleetClaim, claims, isKept } from '../../arc/claim';
import { type Field, show } from '../../manifest/field';
import { distinctFleets, LAYER_STORE, pathOf, type Fleet } from '../../arc/fleet';
import { groupBy, type Manifests, memoize } from '../../manifest/manifests';
import { each, rules } from '../rule';
import { architectureOf, cacheOn } from '../../arc/cache';

/** The claims that can be given each other's disks, class by class. */
const sharers = memoize((manifests) => {
  const kept = claims(manifests).filter((claim) => isKept(claim) && distinctFleets(manifests).has(claim.fleet));
  return [...groupBy(kept, ({ className }) => className.text).values()];
});

/** A folder on a claim's disk, which is the whole disk without a `subPath`, and the paths at which it is mounted. */
interface Folder {
  readonly claim: FleetClaim;
  readonly subPath: string;
  readonly paths: readonly string[];
}

function foldersOf(claim: FleetClaim): Folder[] {
  // An init container mounts a disk anywhere to prepare it, which says nothing of what it holds.
  const used = claim.mounts.filter(({ container, mount }) => !container.prepares && !mount.get('subPathExpr').isSet);
  return [...groupBy(used, ({ mount }) => mount.get('subPath').text ?? '')].map(([subPath, mounts]) => ({
    claim,
    subPath,
    paths: mounts.map(({ mount }) => pathOf(mount)),
  }));
}

/** For each class, and each folder on its disks, the claims that use that folder. */
const folders = memoize((manifests) =>
  sharers(manifests).flatMap((group) => [...groupBy(group.flatMap(foldersOf), ({ subPath }) => subPath).values()]),
);

/** Each kind of runner mounts the work folder at another path, and its content is the same. */
const contentOf = (path: string) => (path.endsWith('/_work') ? '_work' : path);

/** The `cache` prop prepares a disk for uid 1001 when neither the pod nor the image's name tells the uid. */
const userOf = ({ user, pod }: Fleet) => user ?? (pod.get('initContainers').named(PREPARE_CONTAINER) && RUNNER_ID);

/** Each claim whose fleet has another value, such as a uid, than the first fleet in its group whose value is known. */
function* differing<Value>(groups: readonly (readonly FleetClaim[])[], read: (fleet: Fleet) => Value | undefined) {
  for (const group of groups) {
    const known = group
      .map((claim) => ({ claim, value: read(claim.fleet) }))
      .filter(({ value }) => value !== undefined);
    const [first] = known;
    const reported = new Set<Fleet>();
    for (const { claim, value } of known) {
      if (!first || value === first.value || reported.has(claim.fleet)) continue;
      reported.add(claim.fleet);
      yield { claim, value, other: first.claim.fleet.object, otherValue: first.value };
    }
  }
}

/** The claims that share a folder which the runner's user writes. Docker's folder belongs to root whoever runs the job. */
const sharingFiles = (manifests: Manifests) =>
  folders(manifests).map((group) =>
    group.filter(({ paths }) => !paths.includes(LAYER_STORE)).map(({ claim }) => claim),
  );

/** For each pool that clones another, a claim on that other pool and then its own claims. */
const cloners = memoize((manifests) =>
  sharers(manifests).flatMap((group) => {
    const name = group[0]?.pool?.spec.get('cloneFrom').text;
    const [source] = sharers(manifests).find(([first]) => name !== undefined && first?.pool?.name === name) ?? [];
    return source && source !== group[0] ? [[source, ...group]] : [];
  }),
);

const fsGroupOf = ({ pod }: Fleet) => pod.get('securityContext', 'fsGroup').shown;

/** What the files on a disk depend on. */
const TRAITS: Readonly<Record<string, (fleet: Fleet) => string | number | undefined>> = {
  uid: userOf,
  fsGroup: fsGroupOf,
  architecture: architectureOf,
};

const sharedWith = (className: Field, title: string) => `is ${className.shown}, which ${title} uses too`;

export const SHARING_RULES = rules({
  'class-shared-by-caches': {
    summary: 'Different contents are kept behind one class and `subPath`.',
    check: each(folders, function* ([first, ...rest]) {
      const contents = new Set(first.paths.map(contentOf));
      const owner = first.claim.fleet.object;
      for (const { claim, subPath, paths } of rest) {
        if (paths.some((path) => contents.has(contentOf(path)))) continue;
        const { object } = claim.fleet;
        yield claim.className.fault(
          `is ${claim.className.shown} for ${show(paths[0])}, and ${object === owner ? 'also' : `in ${owner.title}`} for ${show(first.paths[0])}` +
            `${subPath === '' ? '' : `, both with the subPath ${show(subPath)}`}, so a disk that was filled as one comes back as the other.`,
          'Give each cache a class of its own, or a subPath of its own on one volume.',
          { warningOnly: object.origin !== owner.origin },
        );
      }
    }),
  },
  'pool-shared-across-scopes': {
    severity: 'warning',
    summary:
      'Fleets of different repositories, organizations or enterprises draw on one pool or class, and no scopes keep them apart.',
    *check(manifests) {
      const mixed = sharers(manifests).filter((group) => group.some((claim) => cacheOn(claim).scopes !== 'apart'));
      for (const { claim, value, other, otherValue } of differing(mixed, ({ scope }) => scope?.toLowerCase())) {
        yield claim.className.fault(
          `${sharedWith(claim.className, other.title)}, so jobs of the ${value} and of the ${otherValue} can read and poison each other's caches.`,
          'Give each its own pool, unless they trust each other.',
        );
      }
    },
  },
  'pool-shared-across-architectures': {
    severity: 'warning',
    summary: 'Runners of different CPU architectures draw on one pool or class.',
    *check(manifests) {
      for (const { claim, value, other, otherValue } of differing(sharers(manifests), architectureOf)) {
        yield claim.className.fault(
          `${sharedWith(claim.className, other.title)}, but on ${otherValue} and not ${value}, so each finds images and compiled files that it cannot run.`,
          'Give each architecture its own pool.',
        );
      }
    },
  },
  'pool-shared-across-users': {
    summary: 'Runners with different uids draw on one pool or class. A warning if they keep no folder in common.',
    *check(manifests) {
      const clashes = [...differing(sharingFiles(manifests), userOf)];
      const reported = new Set<FleetClaim>();
      for (const [index, { claim, value, other, otherValue }] of [
        ...clashes,
        ...differing(sharers(manifests), userOf),
      ].entries()) {
        if (reported.has(claim)) continue;
        reported.add(claim);
        yield claim.className.fault(
          `${sharedWith(claim.className, other.title)}, but as uid ${otherValue} and not ${value}, so neither can write to a cache that the other filled.`,
          'Run both as one user, or give each its own pool.',
          { warningOnly: index >= clashes.length || other.origin !== claim.fleet.object.origin },
        );
      }
    },
  },
  'clone-for-other-runners': {
    severity: 'warning',
    summary: 'Runners get clones of disks that runners of another uid, `fsGroup` or architecture filled.',
    *check(manifests) {
      for (const [trait, read] of Object.entries(TRAITS)) {
        for (const { claim, value, other, otherValue } of differing(cloners(manifests), read)) {
          yield claim.className.fault(
            `is ${claim.className.shown}, whose disks are clones of those of ${other.title}, but its ${trait} is ${otherValue} and this one's is ${value}, so each clone loses its caches before the job starts.`,
            `Give both the same ${trait}, or leave cloneFrom out.`,
          );
        }
      }
    },
  },
  'pool-shared-across-groups': {
    summary: 'Pods with different `fsGroup`s, or with and without one, draw on one pool or class.',
    *check(manifests) {
      for (const { claim, value, other, otherValue } of differing(sharers(manifests), fsGroupOf)) {
        yield claim.className.fault(
          `${sharedWith(claim.className, other.title)}, but its fsGroup is ${otherValue} and this one's is ${value}, so the group and mode of every cached file change when a disk passes between them.`,
          'Give both the same fsGroup, or each its own pool.',
          { warningOnly: other.origin !== claim.fleet.object.origin },
        );
      }
    },
  },
});
