import { OK_TO_START_LABEL, QUEUED_LABEL } from '../../../lib/api/labels';
import { PENDING } from '../../../lib/api/tekton';
import type { Params } from '../../../lib/concurrency/params';
import type { Control } from '../model/control';
import type { TaskPod } from '../model/pod';
import type { Run } from '../model/run';
import type { QueuePosition } from '../model/record';
import { assignGroups, namedBy, type GroupAssignment } from './groups';

/** Why a run cannot be dealt with for now. Newer runs go ahead of it until `retryAt`. */
export interface Refusal {
  /** `Refused` means that admission refuses or undoes our writes to it. */
  readonly reason: 'Refused' | 'PipelineUnreadable';
  readonly message: string;
  readonly since: number;
  readonly retryAt: number;
}

/** What this process has learnt about a run beyond its present state. Losing it costs requests, never a slot. */
export interface LocalState {
  /** The run's resource version when it was first seen. */
  readonly firstVersion: string;
  /** When it was first seen with its present `spec.status`, or seen to end. */
  readonly since: number;
  /** The PipelineRun is deleted. What we know is its last version, or the labels and annotations on its pods. */
  readonly gone?: boolean;
  /** The run has ended and can start no more pods, and the pod informer is known to have seen every pod that it had. */
  readonly podsKnown?: boolean;
  readonly pipeline?: { readonly defaults: Params; readonly at: number };
  /** A start patch that was sent for this resource version, and that the API server has applied or may yet apply. */
  readonly start?: { readonly version: string; readonly at: number };
  /** Since when reading its Pipeline has failed while the API server answered other requests. */
  readonly pipelineFailingSince?: number;
  readonly refusal?: Refusal;
  /** The run has had its NoSuchControl event. */
  readonly warned?: boolean;
}

/**
 * - `waiting`: Pending, and in its groups' queues
 * - `held`: Pending, and in no queue: its author keeps it so, or its groups are not all known
 * - `running`: holds its slots
 * - `stopping`: told to end, and holds its slots
 * - `draining`: done or deleted, and holds its slots until its pods have stopped and its TaskRuns can start no more
 * - `done`: holds nothing
 */
export type RunPhase = 'waiting' | 'held' | 'running' | 'stopping' | 'draining' | 'done';

/** A run as decisions see it. */
export interface TrackedRun extends GroupAssignment {
  readonly run: Run;
  readonly local: LocalState;
  readonly phase: RunPhase;
  /** The pod cache shows pods of it that have not stopped. */
  readonly livePods: boolean;
  /** Which of two runs is the newer. */
  readonly arrival: QueuePosition;
  /** Which of two waiting runs goes first. */
  readonly place: QueuePosition;
  /** Its record shows every group that it is in. */
  readonly recorded: boolean;
  /** Its group depends on a Pipeline that has not been read yet. */
  readonly awaitsPipeline: boolean;
  /** A start of ours has an unknown outcome, so others count it as running. */
  readonly startInFlight: boolean;
}

export function trackRun(
  run: Run,
  local: LocalState,
  pods: readonly TaskPod[],
  controls: readonly Control[],
): TrackedRun {
  const livePods = pods.some(({ live }) => live);
  const own = phaseOf(run, local, livePods, pods);
  const candidate = { run, waiting: own === 'waiting', pipelineDefaults: local.pipeline?.defaults };
  const assignment: GroupAssignment = own === 'done' ? { memberships: [] } : assignGroups(candidate, controls);
  const phase = own === 'waiting' && !isQueued(run, assignment) ? 'held' : own;
  const arrival = run.record?.arrival ?? [run.created, local.firstVersion];
  return {
    ...assignment,
    run,
    local,
    phase,
    livePods,
    arrival,
    place: run.record?.place ?? arrival,
    recorded: assignment.memberships.every(({ control, group }) => run.record?.groups.get(control.name) === group),
    awaitsPipeline: phase !== 'draining' && assignment.unread === true,
    startInFlight: phase === 'waiting' && local.start?.version === run.resourceVersion,
  };
}

/** A selector also covers runs that their authors keep Pending, and those are not ours to start. */
export function asksToStart(run: Run): boolean {
  return (
    (run.record ?? namedBy(run)) !== undefined ||
    [QUEUED_LABEL, OK_TO_START_LABEL].some((key) => run.labels[key] === 'true')
  );
}

export function holdsSlot({ phase }: TrackedRun): boolean {
  return phase === 'running' || phase === 'stopping' || phase === 'draining';
}

/** It will be cancelled whatever its groups hold. */
export function willBeCancelled({ phase, badParams, deletedControl }: TrackedRun): boolean {
  return badParams !== undefined || (phase === 'waiting' && deletedControl !== undefined);
}

/** A run whose group is unknown would hold up every group, so it is skipped even while its Pipeline is tried again. */
export function isRefused({ local: { refusal }, awaitsPipeline }: TrackedRun, now: number): boolean {
  return refusal !== undefined && (now < refusal.retryAt || awaitsPipeline);
}

/** Whether a run that has ended may have TaskRuns that go on. Tekton stops none for a run that is deleted. */
export function mayHaveLiveTaskRuns({ run }: TrackedRun): boolean {
  return run.outcome ? run.abandoned === true : run.status !== PENDING && !run.record?.dropped;
}

function phaseOf(run: Run, local: LocalState, livePods: boolean, pods: readonly TaskPod[]): RunPhase {
  const neverRan = run.record?.dropped && run.status === 'Cancelled';
  if (local.gone || run.ended !== undefined || neverRan) {
    return livePods || !(neverRan || local.podsKnown || showsEveryTask(run, pods)) ? 'draining' : 'done';
  }
  // A run that was made Pending just after its creation has pods all the same.
  if (run.status === PENDING && !livePods) return 'waiting';
  return run.status === '' || run.status === PENDING ? 'running' : 'stopping';
}

/**
 * Whether the informer has seen the last pod of every TaskRun stop. That it shows no live pod is not enough, because it
 * may be behind.
 */
function showsEveryTask({ taskRuns = [], noRetries }: Run, pods: readonly TaskPod[]): boolean {
  const seen = new Set(pods.flatMap((pod) => (pod.succeeded || noRetries ? [pod.taskRun] : [])));
  return taskRuns.length > 0 && taskRuns.every((taskRun) => seen.has(taskRun));
}

function isQueued(run: Run, { awaitsLabel, unknownControl, invalidControl }: GroupAssignment): boolean {
  // Once it has a record, no edit of its label takes it out of the queue.
  return asksToStart(run) && !invalidControl && (run.record !== undefined || !(awaitsLabel || unknownControl));
}
