// Which waiting run may start. A waiting run counts against the limit of every run behind it, and a new run is never
// queued in front of one whose position is recorded. So a start patch that lands late, after a lost reply or from a
// leader that was paused, only takes a slot that no other run was given.
import { holdsSlot, isRefused, type TrackedRun } from './state/tracked-run';
import { comparePositions } from './model/record';
import { groupKey, type Membership } from './state/groups';

export interface GroupReader {
  group(key: string): readonly TrackedRun[];
  possibleMembers(membership: Membership): readonly TrackedRun[];
}

/** Why a run cannot start yet. */
export interface BlockedBy {
  readonly membership: Membership;
  /** The run that is right in front of it. */
  readonly ahead: TrackedRun;
}

export function byArrival(a: TrackedRun, b: TrackedRun): number {
  return comparePositions(a.arrival, b.arrival) || (a.run.name < b.run.name ? -1 : Number(a.run.name > b.run.name));
}

function byPosition(a: TrackedRun, b: TrackedRun): number {
  return comparePositions(a.place, b.place) || byArrival(a, b);
}

/** Each group's queue of waiting runs at one moment, worked out when it is first asked for. */
export class WaitQueues {
  private readonly queues = new Map<string, ReadonlyMap<TrackedRun, TrackedRun | undefined>>();

  constructor(
    private readonly reader: GroupReader,
    private readonly now: number,
  ) {}

  /** A group's waiting runs, in order. A run whose updates admission refuses is skipped. */
  waiting(membership: Membership): TrackedRun[] {
    return [...this.queue(membership).keys()];
  }

  /** Nothing, for a run that has a slot in every one of its groups. */
  blockedBy(tracked: TrackedRun): BlockedBy | undefined {
    for (const membership of tracked.memberships) {
      const ahead = this.queue(membership).get(tracked);
      if (ahead) return { membership, ahead };
    }
    return undefined;
  }

  /** The last waiting run that this new run would overtake, although that run's position is already recorded. */
  lastToOvertake(tracked: TrackedRun): BlockedBy | undefined {
    const isIn = ({ run }: TrackedRun, { control, group }: Membership) =>
      run.record?.groups.get(control.name) === group;
    return tracked.memberships
      .filter((membership) => !isIn(tracked, membership))
      .flatMap((membership) => this.reader.possibleMembers(membership).map((ahead) => ({ membership, ahead })))
      .filter(
        ({ membership, ahead }) =>
          ahead.phase === 'waiting' && isIn(ahead, membership) && byPosition(ahead, tracked) > 0,
      )
      .sort((a, b) => byPosition(a.ahead, b.ahead))
      .at(-1);
  }

  /** For each waiting run, the one in front of it, or nothing if this group has a slot for it. */
  private queue(membership: Membership): ReadonlyMap<TrackedRun, TrackedRun | undefined> {
    const known = this.queues.get(groupKey(membership));
    if (known) return known;
    const members = this.reader.possibleMembers(membership);
    const waiting = members.filter((tracked) => tracked.phase === 'waiting' && !isRefused(tracked, this.now));
    const taken = new Set(members.filter((tracked) => holdsSlot(tracked) || tracked.startInFlight).sort(byPosition));
    const queue = new Map<TrackedRun, TrackedRun | undefined>();
    let previous: TrackedRun | undefined;
    for (const tracked of waiting.sort(byPosition)) {
      const full = taken.size - Number(taken.has(tracked)) >= membership.control.limit;
      const ahead = full
        ? (previous ?? [...taken].findLast((other) => other !== tracked))
        : blockerInOtherGroup(tracked, taken);
      queue.set(tracked, ahead);
      if (!ahead) taken.add(tracked);
      previous = tracked;
    }
    this.queues.set(groupKey(membership), queue);
    return queue;
  }
}

/**
 * A run that has a slot in this group, and that also fills another group of the waiting run. The waiting run will
 * inherit that slot, so it does not reserve a second one here.
 *
 * Say that each environment allows one run, and the namespace two. `prod-1` runs, and `prod-2` waits for it. In the
 * namespace's group `prod-1` is the blocker of `prod-2`, so the second slot stays free and a `staging` run can take it.
 */
function blockerInOtherGroup(tracked: TrackedRun, taken: ReadonlySet<TrackedRun>): TrackedRun | undefined {
  if (tracked.memberships.length === 1) return undefined;
  for (const membership of tracked.memberships) {
    const shares = (other: TrackedRun) =>
      other !== tracked && other.memberships.some((each) => groupKey(each) === groupKey(membership));
    const blockers = [...taken].filter(shares);
    if (blockers.length >= membership.control.limit) return blockers.at(-1);
  }
  return undefined;
}
