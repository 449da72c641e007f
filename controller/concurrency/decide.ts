// What to do next about a group or a run. Nothing here has an effect, and the time is passed in.
import { OK_TO_START_LABEL, PIPELINE_LABEL, QUEUED_LABEL } from '../../lib/api/labels';
import { type Cancel, CANCELS } from '../../lib/api/tekton';
import { CANCEL_OF } from '../../lib/concurrency/spec';
import { formatDuration } from '../../lib/duration';
import { wait, type Wait } from '../kube/requeue';
import { byArrival, Lines, type Obstacle, type View } from './line';
import { asksToStart, isDoomed, isRefused, type Member } from './member';
import { behind, type Place } from './record';
import { groupKey, type Seat } from './seats';

/** The API server gives a request up after 10 s, so by now a start has landed or never will. */
const START_SETTLED_AFTER = 15_000;

/** A Pipeline that was read longer ago is read again before a run starts on the strength of its defaults. */
const PIPELINE_FRESH_FOR = 5000;

/** A creation time has whole seconds, and no run is cancelled early. */
const TIMESTAMP_STEP = 1000;

export interface Cancellation {
  readonly action: 'cancel';
  readonly member: Member;
  readonly status: Cancel;
  readonly control: string;
  readonly reason: 'Superseded' | 'QueueFull' | 'WaitedTooLong' | 'BadParam' | 'ControlDeleted';
  readonly message: string;
}

export type Write =
  | { readonly action: 'record'; readonly member: Member; readonly place: Place; readonly obstacle?: Obstacle }
  | { readonly action: 'start'; readonly member: Member }
  | Cancellation;

export interface Errand {
  readonly action: 'read-pipeline' | 'read-run' | 'read-pods' | 'explain-stray' | 'explain-pending' | 'release';
  readonly member: Member;
}

export type Step = Write | Errand | Wait;

export function titleOf({ control, title }: Seat): string {
  return `ConcurrencyControl ${control.name}${title ? ` (${title.slice(0, 200)})` : ''}`;
}

export function nextInGroup(view: View, seat: Seat, now: number): Step {
  const lines = new Lines(view, now);
  // A run whose group is unknown takes a slot in every group, but replaces no run and is replaced by none.
  const settle = (each: Seat) =>
    record(view, view.around(each), lines, now) ?? supersede(each, view.group(groupKey(each)), now);
  const unsettled = settle(seat);
  if (unsettled) return unsettled;

  const { name, maxWait = 0, maxWaiting = Infinity } = seat.control;
  const waiting = lines.waiting(seat).filter((member) => !isDoomed(member));
  const overdue = waiting.find((member) => now >= deadlineOf(member, seat));
  if (overdue) {
    const ahead = lines.obstacle(overdue)?.ahead.run.name;
    const waited = `waiting ${formatDuration(maxWait)}${ahead ? ` behind ${ahead}` : ''}`;
    return cancel(overdue, name, 'WaitedTooLong', `Cancelled after ${waited}, the maxWait of ${titleOf(seat)}.`);
  }

  const next = waiting.find((member) => !lines.obstacle(member));
  if (next) {
    const elsewhere = next.seats.filter(({ control }) => control !== seat.control);
    return elsewhere.map(settle).find(Boolean) ?? start(next, now);
  }

  const [oldest, ...newer] = waiting;
  if (oldest && newer.length >= maxWaiting) {
    const message = `Cancelled to make room for ${newer.at(-1)?.run.name}: ${titleOf(seat)} lets ${maxWaiting} wait.`;
    return cancel(oldest, name, 'QueueFull', message);
  }
  const retries = view.around(seat).flatMap((each) => (isRefused(each, now) && each.notes.refusal?.retryAt) || []);
  return wait(...waiting.map((member) => deadlineOf(member, seat)), ...retries);
}

/** What a run needs whatever else its groups hold. */
export function nextForRun(member: Member, now: number): Step {
  const { run, notes, phase, seats, unfit, deleted } = member;
  if (phase === 'over') return wait();
  if (phase === 'ended') return member.livePods ? wait() : { action: 'read-pods', member };
  if (member.unplaced) return { action: 'read-pipeline', member };
  // Selectors may read a label that Tekton adds, so until then nobody can say that none covers the run.
  const uncovered =
    phase === 'waiting' && seats.length === 0 && !run.child && !run.record && PIPELINE_LABEL in run.labels;
  const stray = (member.strayName && !run.record) || (uncovered && run.labels[QUEUED_LABEL] === 'true');
  if (stray && !notes.warned && phase !== 'stopping') return { action: 'explain-stray', member };
  const settlesAt = member.starting ? (notes.start?.at ?? 0) + START_SETTLED_AFTER : Infinity;
  if (now >= settlesAt) return { action: 'read-run', member };
  if (isRefused(member, now)) return wait(settlesAt, notes.refusal?.retryAt ?? now);

  if (unfit && phase !== 'stopping') {
    const { control, why } = unfit;
    const message = `Cancelled because it fits no group of ConcurrencyControl ${control.name}: ${why}.`;
    return cancel(member, control.name, 'BadParam', message, CANCEL_OF[control.strategy]);
  }
  if (deleted !== undefined && (phase === 'waiting' || phase === 'aside')) {
    const message = `Cancelled because ConcurrencyControl ${deleted} was deleted while this run waited.`;
    return cancel(member, deleted, 'ControlDeleted', message);
  }
  if (phase === 'aside' && seats.length > 0 && !asksToStart(run)) return { action: 'explain-pending', member };
  // Tekton's experimental webhook held every run, covered or not.
  return uncovered && run.labels[OK_TO_START_LABEL] === 'true' ? { action: 'release', member } : wait(settlesAt);
}

/** It wants a slot or uses one, and can be written to. */
function isActive(member: Member, now: number): boolean {
  return (member.phase === 'waiting' || member.phase === 'running') && !isDoomed(member) && !isRefused(member, now);
}

/** Order goes on record, oldest first, before anything is done by it. Two leaders can then never act on two orders. */
function record(view: View, members: readonly Member[], lines: Lines, now: number, last?: Member): Step | undefined {
  // Any of these may turn out to be in the group, and to have come first.
  if (members.some(({ unplaced }) => unplaced)) return wait();
  const [member] = members.filter((each) => !each.recorded && isActive(each, now)).sort(byArrival);
  if (!member) return undefined;
  // One of its other groups may have an older newcomer.
  const neighbours = member.seats.flatMap((seat) => view.around(seat));
  if (member !== last) return record(view, neighbours, lines, now, member);

  if (member.phase !== 'waiting') return { action: 'record', member, place: member.place };
  const overtaken = lines.lastToOvertake(member);
  const place = overtaken ? behind(overtaken.ahead.place) : member.place;
  return { action: 'record', member, place, obstacle: overtaken ?? lines.obstacle(member) };
}

function start(member: Member, now: number): Step {
  const stale = member.usesPipeline && now - (member.notes.pipeline?.at ?? -Infinity) > PIPELINE_FRESH_FOR;
  return { action: stale ? 'read-pipeline' : 'start', member };
}

/** The oldest run that `limit` newer ones have replaced, unless it has been told to end at least as firmly. */
function supersede(seat: Seat, members: readonly Member[], now: number): Cancellation | undefined {
  const { name, strategy, limit } = seat.control;
  const status = CANCEL_OF[strategy];
  if (!status) return undefined;
  const stays = (member: Member) => isActive(member, now) || (member.phase === 'running' && !isDoomed(member));
  const staying = members.filter(stays).sort(byArrival);
  const replacement = staying.at(-limit);
  if (!replacement) return undefined;
  const [victim] = members
    .filter((member) => member.phase !== 'ended' && !isRefused(member, now) && byArrival(member, replacement) < 0)
    .filter(({ run }) => CANCELS.findIndex((each) => each === run.status) < CANCELS.indexOf(status))
    .sort(byArrival);
  const message = `Superseded by ${staying.at(-1)?.run.name} in ${titleOf(seat)}.`;
  return victim && cancel(victim, name, 'Superseded', message, status);
}

/** A graceful cancel of a run that never started would run its finally tasks, and without a slot. */
function cancel(
  member: Member,
  control: string,
  reason: Cancellation['reason'],
  message: string,
  status: Cancel = 'Cancelled',
): Cancellation {
  const started = member.phase === 'running' || member.phase === 'stopping';
  return { action: 'cancel', member, status: started ? status : 'Cancelled', control, reason, message };
}

function deadlineOf({ run }: Member, { control }: Seat): number {
  return run.created + TIMESTAMP_STEP + (control.maxWait ?? Infinity);
}
