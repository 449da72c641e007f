// What to do next about a group or a run. Nothing here has an effect, and the time is passed in.
import { OK_TO_START_LABEL, PIPELINE_LABEL, QUEUED_LABEL } from '../../lib/api/labels';
import { type Cancel, CANCELS } from '../../lib/api/tekton';
import { CANCEL_OF } from '../../lib/concurrency/spec';
import { formatDuration } from '../../lib/duration';
import { wait, type Wait } from '../kube/requeue';
import { TIMESTAMP_STEP } from '../kube/resource';
import { byArrival, WaitQueues, type BlockedBy, type GroupReader } from './queue-order';
import { asksToStart, willBeCancelled, isRefused, mayHaveLiveTaskRuns, type TrackedRun } from './state/tracked-run';
import { behind, type QueuePosition } from './model/record';
import { groupKey, type Membership } from './state/groups';

/** The API server gives a request up after 10 s, so by now a start patch has been applied or never will be. */
const START_SETTLED_AFTER = 15_000;

/** A Pipeline that was read longer ago is read again before a run starts on the strength of its defaults. */
const PIPELINE_FRESH_FOR = 5000;

/** Tekton may be making TaskRuns for a run as it is deleted, and a finalizer keeps the garbage collector from them. */
const DELETION_SETTLED_AFTER = 2000;

export interface Cancellation {
  readonly action: 'cancel';
  readonly tracked: TrackedRun;
  readonly status: Cancel;
  readonly control: string;
  readonly reason: 'Superseded' | 'QueueFull' | 'WaitedTooLong' | 'BadParam' | 'ControlDeleted';
  readonly message: string;
}

export type RunWrite =
  | {
      readonly action: 'record';
      readonly tracked: TrackedRun;
      readonly place: QueuePosition;
      readonly blockedBy?: BlockedBy;
    }
  | { readonly action: 'start'; readonly tracked: TrackedRun }
  | Cancellation;

export interface ReadOrEventStep {
  readonly action: 'read-pipeline' | 'read-run' | 'read-pods' | 'explain-no-control' | 'explain-pending' | 'release';
  readonly tracked: TrackedRun;
}

export type RunStep = RunWrite | ReadOrEventStep | Wait;

export function titleOf({ control, title }: Membership): string {
  return `ConcurrencyControl ${control.name}${title ? ` (${title.slice(0, 200)})` : ''}`;
}

export function nextInGroup(reader: GroupReader, membership: Membership, now: number): RunStep {
  const queues = new WaitQueues(reader, now);
  // A run whose group is unknown takes a slot in every group, but replaces no run and is replaced by none.
  const settle = (each: Membership) =>
    record(reader, reader.possibleMembers(each), queues, now) ?? supersede(each, reader.group(groupKey(each)), now);
  const unsettled = settle(membership);
  if (unsettled) return unsettled;

  const { name, maxWait = 0, maxWaiting = Infinity } = membership.control;
  const waiting = queues.waiting(membership).filter((tracked) => !willBeCancelled(tracked));
  const overdue = waiting.find((tracked) => now >= deadlineOf(tracked, membership));
  if (overdue) {
    const ahead = queues.blockedBy(overdue)?.ahead.run.name;
    const waited = `waiting ${formatDuration(maxWait)}${ahead ? ` behind ${ahead}` : ''}`;
    return cancel(overdue, name, 'WaitedTooLong', `Cancelled after ${waited}, the maxWait of ${titleOf(membership)}.`);
  }

  const next = waiting.find((tracked) => !queues.blockedBy(tracked));
  if (next) {
    const elsewhere = next.memberships.filter(({ control }) => control !== membership.control);
    return elsewhere.map(settle).find(Boolean) ?? start(next, now);
  }

  const [oldest, ...newer] = waiting;
  if (oldest && newer.length >= maxWaiting) {
    const message = `Cancelled to make room for ${newer.at(-1)?.run.name}: ${titleOf(membership)} lets ${maxWaiting} wait.`;
    return cancel(oldest, name, 'QueueFull', message);
  }
  const retries = reader
    .possibleMembers(membership)
    .flatMap(({ local: { refusal } }) => (refusal && now < refusal.retryAt ? refusal.retryAt : []));
  return wait(...waiting.map((tracked) => deadlineOf(tracked, membership)), ...retries);
}

/** The step that a run needs, whatever the other runs of its groups do. */
export function nextForRun(tracked: TrackedRun, now: number): RunStep {
  const { run, local, phase, memberships, badParams, deletedControl } = tracked;
  if (phase === 'done') return wait();
  if (phase === 'draining') return drain(tracked, now);
  if (tracked.awaitsPipeline) {
    const retryAt = local.refusal?.retryAt ?? now;
    return now < retryAt ? wait(retryAt) : { action: 'read-pipeline', tracked };
  }
  // Selectors may read a label that Tekton adds, so until then nobody can say that none covers the run.
  const uncovered =
    phase === 'waiting' && memberships.length === 0 && !run.child && !run.record && PIPELINE_LABEL in run.labels;
  const namesNoControl = (tracked.unknownControl && !run.record) || (uncovered && run.labels[QUEUED_LABEL] === 'true');
  if (namesNoControl && !local.warned && phase !== 'stopping') return { action: 'explain-no-control', tracked };
  const settlesAt = tracked.startInFlight ? (local.start?.at ?? 0) + START_SETTLED_AFTER : Infinity;
  if (now >= settlesAt) return { action: 'read-run', tracked };
  if (isRefused(tracked, now)) return wait(settlesAt, local.refusal?.retryAt ?? now);

  if (badParams && phase !== 'stopping') {
    const { control, why } = badParams;
    const message = `Cancelled because it fits no group of ConcurrencyControl ${control.name}: ${why}.`;
    return cancel(tracked, control.name, 'BadParam', message, CANCEL_OF[control.strategy]);
  }
  if (deletedControl !== undefined && (phase === 'waiting' || phase === 'held')) {
    const message = `Cancelled because ConcurrencyControl ${deletedControl} was deleted while this run waited.`;
    return cancel(tracked, deletedControl, 'ControlDeleted', message);
  }
  if (phase === 'held' && memberships.length > 0 && !asksToStart(run)) return { action: 'explain-pending', tracked };
  // Tekton's experimental webhook held every run, covered or not.
  return uncovered && run.labels[OK_TO_START_LABEL] === 'true' ? { action: 'release', tracked } : wait(settlesAt);
}

function drain(tracked: TrackedRun, now: number): RunStep {
  const { run, local, livePods } = tracked;
  if (livePods) return wait();
  const isHeld = !run.outcome && !local.gone && mayHaveLiveTaskRuns(tracked);
  const settlesAt = isHeld ? local.since + DELETION_SETTLED_AFTER : now;
  return now < settlesAt ? wait(settlesAt) : { action: 'read-pods', tracked };
}

/** The run wants a slot or uses one, and admission accepts updates to it. */
function isActive(tracked: TrackedRun, now: number): boolean {
  return (
    (tracked.phase === 'waiting' || tracked.phase === 'running') &&
    !willBeCancelled(tracked) &&
    !isRefused(tracked, now)
  );
}

/**
 * Writes each run's queue position to its annotation, oldest run first, before any run is started or cancelled, so that
 * an old and a new leader agree on the order.
 */
function record(
  reader: GroupReader,
  members: readonly TrackedRun[],
  queues: WaitQueues,
  now: number,
  last?: TrackedRun,
): RunStep | undefined {
  // A run whose Pipeline is not read yet may turn out to be in this group, and to be its oldest.
  if (members.some((each) => each.awaitsPipeline && !isRefused(each, now))) return wait();
  const [tracked] = members.filter((each) => !each.recorded && isActive(each, now)).sort(byArrival);
  if (!tracked) return undefined;
  // Another of this run's groups may have an older run that is not recorded either.
  const neighbours = tracked.memberships.flatMap((membership) => reader.possibleMembers(membership));
  if (tracked !== last) return record(reader, neighbours, queues, now, tracked);

  if (tracked.phase !== 'waiting') return { action: 'record', tracked, place: tracked.place };
  const overtaken = queues.lastToOvertake(tracked);
  const place = overtaken ? behind(overtaken.ahead.place) : tracked.place;
  return { action: 'record', tracked, place, blockedBy: overtaken ?? queues.blockedBy(tracked) };
}

function start(tracked: TrackedRun, now: number): RunStep {
  const stale = tracked.usesPipeline && now - (tracked.local.pipeline?.at ?? -Infinity) > PIPELINE_FRESH_FOR;
  return { action: stale ? 'read-pipeline' : 'start', tracked };
}

/** The oldest run that `limit` newer ones have replaced, unless it has been told to end at least as firmly. */
function supersede(membership: Membership, members: readonly TrackedRun[], now: number): Cancellation | undefined {
  const { name, strategy, limit } = membership.control;
  const status = CANCEL_OF[strategy];
  if (!status) return undefined;
  const stays = (tracked: TrackedRun) =>
    isActive(tracked, now) || (tracked.phase === 'running' && !willBeCancelled(tracked));
  const staying = members.filter(stays).sort(byArrival);
  const replacement = staying.at(-limit);
  if (!replacement) return undefined;
  const [victim] = members
    .filter(
      (tracked) => tracked.phase !== 'draining' && !isRefused(tracked, now) && byArrival(tracked, replacement) < 0,
    )
    .filter(({ run }) => CANCELS.findIndex((each) => each === run.status) < CANCELS.indexOf(status))
    .sort(byArrival);
  const message = `Superseded by ${staying.at(-1)?.run.name} in ${titleOf(membership)}.`;
  return victim && cancel(victim, name, 'Superseded', message, status);
}

/** A graceful cancel of a run that never started would run its finally tasks, and without a slot. */
function cancel(
  tracked: TrackedRun,
  control: string,
  reason: Cancellation['reason'],
  message: string,
  status: Cancel = 'Cancelled',
): Cancellation {
  const started = tracked.phase === 'running' || tracked.phase === 'stopping';
  return { action: 'cancel', tracked, status: started ? status : 'Cancelled', control, reason, message };
}

function deadlineOf({ run }: TrackedRun, { control }: Membership): number {
  return run.created + TIMESTAMP_STEP + (control.maxWait ?? Infinity);
}
