// When pods cannot start on clones, the snapshot may be damaged, or the fleet may fail on any disk. Only a start on a
// disk of another origin tells which. So after two such clones the snapshot is set aside, and the next pod gets a clone
// of the one before it, or a blank disk. If the fleet fails on a blank disk too, it is the fleet that is to blame.
import type { FailedStart } from '../../../lib/api/cache-pool';
import { TIMESTAMP_STEP } from '../../kube/resource';

/** One clone can fail by chance, as on a broken node. */
const CLONES_TO_SET_ASIDE = 2;

/** A fleet is failing once it has failed on this many disks in a row, for which no snapshot is to blame. */
const DISKS_TO_BLAME_FLEET = 3;

/** A failure that counts against no snapshot is forgotten after this long, as its fleet may be gone. */
const FORGET_AFTER = 3_600_000;

const MOST_RECORDED = 64;

const timeOf = ({ time }: FailedStart) => Date.parse(time);

const failsOnBlank = (failures: readonly FailedStart[], fleet: string) =>
  failures.some((each) => each.fleet === fleet && each.blank);

export function afterFailure(failures: readonly FailedStart[], failure: FailedStart): FailedStart[] {
  const { fleet, disk } = failure;
  const known = failures.find((each) => each.fleet === fleet && each.disk === disk);
  const snapshot = failsOnBlank(failures, fleet) ? known?.snapshot : failure.snapshot;
  const others = failures.filter((each) => each !== known);
  const alike = others.filter(
    (each) => each.fleet === fleet && each.snapshot === snapshot && each.blank === failure.blank,
  );
  const surplus = alike.at(-DISKS_TO_BLAME_FLEET);
  return [...others.filter((each) => each !== surplus), recordOf(failure, snapshot)].slice(-MOST_RECORDED);
}

/** A pod that has started. `snapshot` is what its disk is a clone of, and `time` is when it got its node. */
export interface Start {
  readonly fleet: string;
  readonly snapshot: string | undefined;
  readonly time: number;
}

export function afterStart(failures: readonly FailedStart[], start: Start): FailedStart[] {
  return failures.flatMap((failure) => {
    if (timeOf(failure) >= start.time + TIMESTAMP_STEP) return failure;
    const fleetToBlame = failsOnBlank(failures, failure.fleet);
    // The fleet has recovered. What stays is the case against a snapshot that it did not start on.
    if (failure.fleet === start.fleet)
      return fleetToBlame || failure.snapshot === undefined || failure.snapshot === start.snapshot ? [] : failure;
    // A fleet that works does not go without clones for the sake of one that fails anywhere.
    return fleetToBlame || failure.snapshot === start.snapshot ? recordOf(failure, undefined) : failure;
  });
}

/** The failures that still matter. `exists` says whether a snapshot does. */
export function current(
  failures: readonly FailedStart[],
  exists: (snapshot: string) => boolean,
  now: number,
): FailedStart[] {
  return failures.filter((each) => (each.snapshot ? exists(each.snapshot) : now < timeOf(each) + FORGET_AFTER));
}

/** The names of the snapshots that are not cloned any more. */
export function setAside(failures: readonly FailedStart[]): string[] {
  const disksOf = (name: string) => new Set(failures.flatMap(({ snapshot, disk }) => (snapshot === name ? disk : [])));
  const names = new Set(failures.flatMap(({ snapshot }) => snapshot ?? []));
  return [...names].filter((name) => disksOf(name).size >= CLONES_TO_SET_ASIDE);
}

export function failingFleets(failures: readonly FailedStart[]): string[] {
  return [...new Set(failures.map(({ fleet }) => fleet))].filter((name) => {
    const own = failures.filter(({ fleet, snapshot }) => fleet === name && (!snapshot || failsOnBlank(failures, name)));
    return own.length >= DISKS_TO_BLAME_FLEET;
  });
}

/** With no undefined field, so that it equals what the API server gives back. */
function recordOf({ fleet, disk, time, blank }: FailedStart, snapshot: string | undefined): FailedStart {
  return { fleet, disk, time, ...(blank && { blank }), ...(snapshot && { snapshot }) };
}
