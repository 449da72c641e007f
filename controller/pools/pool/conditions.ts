// A pool's conditions other than Ready. Each is in the status only while it is True, and is a Warning event too.
// Jobs still get disks under each of them, so none makes the pool not Ready.
import type { FailedStart } from '../../../lib/api/cache-pool';
import { TIMESTAMP_STEP } from '../../kube/resource';
import { failingFleets, setAside } from '../clone/blame';
import { isBackedUp, lateAt, MOST_LATE, SPARE_LATE } from '../clone/restores';
import type { Claim } from '../model/claim';
import type { Pool } from '../model/pool';
import { isLargerThan, type Snapshot } from '../model/snapshot';
import { hasTooMany } from '../snapshot/decide';

const SLOW_DELETION = 10 * 60_000;

/** The snapshot controller also reports a conflict between its own writes as an error, and then goes on. */
const LASTING_ERROR = 60_000;

export interface ConditionsInput {
  readonly pool: Pool;
  /** The controller's. */
  readonly namespace: string;
  readonly failedStarts: readonly FailedStart[];
  readonly helpers: readonly Claim[];
  /** The snapshots that the pool has taken, in any state. */
  readonly own: readonly Snapshot[];
  /** Those that it can clone, newest first. */
  readonly clonable: readonly Snapshot[];
  readonly now: number;
}

export interface Trouble {
  readonly type: string;
  readonly reason: string;
  readonly message: string;
}

interface Row extends Omit<Trouble, 'message'> {
  /** The cause and its remedy, if the condition holds. It names no count or time, so that its event is not repeated. */
  readonly check: (input: ConditionsInput) => string | undefined;
}

export const CONDITIONS: readonly Row[] = [
  {
    type: 'ClonesFailing',
    reason: 'SnapshotSetAside',
    check({ failedStarts, clonable: [next] }) {
      // While a fleet fails anywhere, nothing is known against the snapshot.
      const failing = failingFleets(failedStarts);
      const name = setAside(failedStarts.filter(({ fleet }) => !failing.includes(fleet))).at(-1);
      return (
        name &&
        `Pods could not start on clones of snapshot ${name}, so new disks are ${next ? `clones of ${next.name}` : 'blank'}. The next snapshot ends this. If it happens again, see the events of those pods and the log of prepare-cache.`
      );
    },
  },
  {
    type: 'FleetFailing',
    reason: 'FailsOnEveryDisk',
    check({ failedStarts }) {
      const fleets = failingFleets(failedStarts).sort().join(', ');
      return fleets
        ? `Pods of ${fleets} could not start on any disk that they were given, so the disks are kept and offered again. See the events of those pods and the log of prepare-cache, and undo the last change to their image or nodes.`
        : undefined;
    },
  },
  {
    type: 'RestoresStuck',
    reason: 'RestoresLate',
    check({ pool, namespace, helpers, clonable, now }) {
      const late = helpers.filter((claim) => now >= lateAt(claim, pool));
      const backedUp = clonable.find((snapshot) => isBackedUp(snapshot, late, pool, now));
      const [oldest] = late.toSorted((a, b) => a.created - b.created || a.name.localeCompare(b.name));
      if (!oldest || (!backedUp && now < oldest.created + SPARE_LATE)) return undefined;
      const what = backedUp
        ? `Snapshot ${backedUp.name} gets no new restore while ${MOST_LATE} of them are late.`
        : 'A restore is late, and its snapshot is kept until it ends.';
      return `${what} For the driver's error, run: kubectl -n ${namespace} describe pvc ${oldest.name}. If the driver is only slow, use spares.`;
    },
  },
  {
    type: 'SnapshotsFailing',
    reason: 'SnapshotError',
    check({ pool: { snapshots, status }, own, now }) {
      if (!snapshots) return undefined;
      const failed = own.find(
        ({ error, ready, cut, created }) => error && !ready && !cut && now >= created + LASTING_ERROR,
      );
      if (failed)
        return `No new snapshot is taken. See that VolumeSnapshotClass ${snapshots.className} exists and is for the pool's driver, and that the driver may take snapshots. The error is: ${failed.error}`;
      // A snapshot that fails is deleted, so what was said of it stays until a later one works.
      const lastTry = Date.parse(status.lastSnapshotStarted ?? '');
      const worked = own.some(({ ready, cut, created }) => (ready || cut) && lastTry < created + TIMESTAMP_STEP);
      return worked ? undefined : status.conditions?.find(({ type }) => type === 'SnapshotsFailing')?.message;
    },
  },
  {
    type: 'SnapshotsStuck',
    reason: 'SnapshotsNotDeleted',
    check({ pool, namespace, own, now }) {
      const stuck = own.find(({ deleted = Infinity }) => now >= deleted + SLOW_DELETION);
      const [newest] = own.toSorted((a, b) => b.created - a.created);
      const full = hasTooMany(pool, own);
      if (!stuck && !(full && newest?.ready && now >= newest.created + SLOW_DELETION)) return undefined;
      const why = stuck
        ? `The driver has not deleted snapshot ${stuck.name}. See that it is running and may delete snapshots: kubectl -n ${namespace} describe volumesnapshot ${stuck.name}.`
        : `Restores that have not ended hold the old snapshots: kubectl -n ${namespace} get pvc.`;
      return full ? `${why} No new snapshot is taken until the old ones have gone.` : why;
    },
  },
  {
    type: 'ClonesOversized',
    reason: 'SnapshotLargerThanSize',
    check: ({ pool, clonable: [newest] }) =>
      newest && pool.bytes > 0 && isLargerThan(newest, pool.bytes)
        ? `The snapshots of pool ${newest.pool} are larger than size, and no driver restores into a smaller disk, so clones have the snapshots' size. To start again on smaller disks, change that pool's epoch.`
        : undefined,
  },
];

export function troublesOf(input: ConditionsInput): Trouble[] {
  return CONDITIONS.flatMap(({ type, reason, check }) => {
    const message = check(input);
    return message ? { type, reason, message } : [];
  });
}
