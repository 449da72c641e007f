// Whose turn it is. A waiting run counts against everyone behind it, started or not, and a newcomer never lines up
// in front of a run that is on record. So a start that lands late, after a lost reply or from a leader that was
// paused, only takes a slot that nobody else was given.
import { holdsSlot, isRefused, type Member } from './member';
import { comparePlaces } from './record';
import { groupKey, type Seat } from './seats';

export interface View {
  group(key: string): readonly Member[];
  around(seat: Seat): readonly Member[];
}

/** Why a run cannot start yet. */
export interface Obstacle {
  readonly seat: Seat;
  /** The run that is right in front of it. */
  readonly ahead: Member;
}

export function byArrival(a: Member, b: Member): number {
  return comparePlaces(a.arrival, b.arrival) || (a.run.name < b.run.name ? -1 : Number(a.run.name > b.run.name));
}

function byPlace(a: Member, b: Member): number {
  return comparePlaces(a.place, b.place) || byArrival(a, b);
}

/** The lines of waiting runs at one moment, each worked out when it is first asked for. */
export class Lines {
  private readonly lines = new Map<string, ReadonlyMap<Member, Member | undefined>>();

  constructor(
    private readonly view: View,
    private readonly now: number,
  ) {}

  /** A group's waiting runs, in order. One that refuses to be started is passed over. */
  waiting(seat: Seat): Member[] {
    return [...this.line(seat).keys()];
  }

  /** Nothing, for a run that has a slot in every one of its groups. */
  obstacle(member: Member): Obstacle | undefined {
    for (const seat of member.seats) {
      const ahead = this.line(seat).get(member);
      if (ahead) return { seat, ahead };
    }
    return undefined;
  }

  /** The last of the waiting runs that would stand behind this newcomer, but are on record in its groups before it. */
  lastToOvertake(member: Member): Obstacle | undefined {
    const isIn = ({ run }: Member, { control, group }: Seat) => run.record?.groups.get(control.name) === group;
    return member.seats
      .filter((seat) => !isIn(member, seat))
      .flatMap((seat) => this.view.around(seat).map((ahead) => ({ seat, ahead })))
      .filter(({ seat, ahead }) => ahead.phase === 'waiting' && isIn(ahead, seat) && byPlace(ahead, member) > 0)
      .sort((a, b) => byPlace(a.ahead, b.ahead))
      .at(-1);
  }

  /** For each waiting run, the one in front of it, or nothing if this group has a slot for it. */
  private line(seat: Seat): ReadonlyMap<Member, Member | undefined> {
    const known = this.lines.get(groupKey(seat));
    if (known) return known;
    const members = this.view.around(seat);
    const waiting = members.filter((member) => member.phase === 'waiting' && !isRefused(member, this.now));
    const taken = new Set(members.filter((member) => holdsSlot(member) || member.starting).sort(byPlace));
    const line = new Map<Member, Member | undefined>();
    let previous: Member | undefined;
    for (const member of waiting.sort(byPlace)) {
      const full = taken.size - Number(taken.has(member)) >= seat.control.limit;
      const ahead = full ? (previous ?? [...taken].findLast((other) => other !== member)) : rivalOf(member, taken);
      line.set(member, ahead);
      if (!ahead) taken.add(member);
      previous = member;
    }
    this.lines.set(groupKey(seat), line);
    return line;
  }
}

/**
 * A run that keeps this one out of another group, and has a slot here too. The waiting run can have that slot when
 * its turn comes, so it need not keep a second one idle: a busy environment does not block a namespace-wide limit.
 */
function rivalOf(member: Member, taken: ReadonlySet<Member>): Member | undefined {
  if (member.seats.length === 1) return undefined;
  for (const seat of member.seats) {
    const shares = (other: Member) => other !== member && other.seats.some((each) => groupKey(each) === groupKey(seat));
    const rivals = [...taken].filter(shares);
    if (rivals.length >= seat.control.limit) return rivals.at(-1);
  }
  return undefined;
}
