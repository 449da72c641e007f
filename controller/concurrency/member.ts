import { OK_TO_START_LABEL, QUEUED_LABEL } from '../../lib/api/labels';
import { PENDING } from '../../lib/api/tekton';
import type { Params } from '../../lib/concurrency/params';
import type { Control, Pod, Run } from './observed';
import type { Place } from './record';
import { namedBy, seat, type Seating } from './seats';

/** What this process has learnt about a run beyond its present state. Losing it costs requests, never a slot. */
export interface Notes {
  /** The run's resource version when it was first seen. */
  readonly firstVersion: string;
  /** When it was first seen with its present `spec.status`. */
  readonly since: number;
  /** Deleted, so the run is as last seen, or as its pods tell of it. */
  readonly gone?: boolean;
  /** The pod cache is known to hold every pod that it had when it ended. */
  readonly podsKnown?: boolean;
  readonly pipeline?: { readonly defaults: Params; readonly at: number };
  /** A start that was sent for this version, and that may have landed or may yet. */
  readonly start?: { readonly version: string; readonly at: number };
  /** Admission refuses our writes to it. */
  readonly refusal?: { readonly message: string; readonly since: number; readonly retryAt: number };
  /** It has been told that the control which it names cannot take it. */
  readonly warned?: boolean;
}

/**
 * - `waiting`: Pending, and in line
 * - `aside`: Pending, and not in line: its author keeps it so, or its groups are not all known
 * - `running`: holds its slots
 * - `stopping`: told to end, and holds its slots
 * - `ended`: done or deleted, and holds its slots until its pods have stopped
 * - `over`: holds nothing
 */
export type Phase = 'waiting' | 'aside' | 'running' | 'stopping' | 'ended' | 'over';

/** A run as decisions see it. */
export interface Member extends Seating {
  readonly run: Run;
  readonly notes: Notes;
  readonly phase: Phase;
  /** The pod cache shows pods of it that have not stopped. */
  readonly livePods: boolean;
  /** Which of two runs is the newer. */
  readonly arrival: Place;
  /** Which of two waiting runs goes first. */
  readonly place: Place;
  /** Its record shows every group that it is in. */
  readonly recorded: boolean;
  /** Its group depends on a Pipeline that has not been read yet. */
  readonly unplaced: boolean;
  /** A start of ours has an unknown outcome, so others count it as running. */
  readonly starting: boolean;
}

export function memberOf(run: Run, notes: Notes, pods: readonly Pod[], controls: readonly Control[]): Member {
  const livePods = pods.some(({ live }) => live);
  const own = phaseOf(run, notes, livePods, pods);
  const candidate = { run, waiting: own === 'waiting', pipelineDefaults: notes.pipeline?.defaults };
  const seating: Seating = own === 'over' ? { seats: [] } : seat(candidate, controls);
  const phase = own === 'waiting' && !isInLine(run, seating) ? 'aside' : own;
  const arrival = run.record?.arrival ?? [run.created, notes.firstVersion];
  return {
    ...seating,
    run,
    notes,
    phase,
    livePods,
    arrival,
    place: run.record?.place ?? arrival,
    recorded: seating.seats.every(({ control, group }) => run.record?.groups.get(control.name) === group),
    unplaced: phase !== 'ended' && seating.unread === true,
    starting: phase === 'waiting' && notes.start?.version === run.resourceVersion,
  };
}

/** A selector also covers runs that their authors keep Pending, and those are not ours to start. */
export function asksToStart(run: Run): boolean {
  return (
    (run.record ?? namedBy(run)) !== undefined ||
    [QUEUED_LABEL, OK_TO_START_LABEL].some((key) => run.labels[key] === 'true')
  );
}

export function holdsSlot({ phase }: Member): boolean {
  return phase === 'running' || phase === 'stopping' || phase === 'ended';
}

/** It will be cancelled whatever its groups hold. */
export function isDoomed({ phase, unfit, deleted }: Member): boolean {
  return unfit !== undefined || (phase === 'waiting' && deleted !== undefined);
}

export function isRefused({ notes }: Member, now: number): boolean {
  return now < (notes.refusal?.retryAt ?? -Infinity);
}

function phaseOf(run: Run, notes: Notes, livePods: boolean, pods: readonly Pod[]): Phase {
  const neverRan = run.record?.dropped && run.status === 'Cancelled';
  if (notes.gone || run.ended !== undefined || neverRan) {
    return livePods || !(neverRan || notes.podsKnown || showsEveryTask(run, pods)) ? 'ended' : 'over';
  }
  // A run that was made Pending just after its creation has pods all the same.
  if (run.status === PENDING && !livePods) return 'waiting';
  return run.status === '' || run.status === PENDING ? 'running' : 'stopping';
}

/** Having no live pod proves nothing, since the pod cache may be behind. Having seen each task's last pod stop does. */
function showsEveryTask({ taskRuns = [], noRetries }: Run, pods: readonly Pod[]): boolean {
  const seen = new Set(pods.flatMap((pod) => (pod.succeeded || noRetries ? [pod.taskRun] : [])));
  return taskRuns.length > 0 && taskRuns.every((taskRun) => seen.has(taskRun));
}

function isInLine(run: Run, { awaitsLabel, strayName, flawed }: Seating): boolean {
  // Once it has a record, no edit of its label takes it out of line.
  return asksToStart(run) && !flawed && (run.record !== undefined || !(awaitsLabel || strayName));
}
