// What a control reports of its runs.
import type { ConcurrencyControlStatus } from '../../lib/api/concurrency-control';
import { type Readiness, readyCondition } from '../status';
import { holdsSlot, type TrackedRun } from './state/tracked-run';
import type { Control } from './model/control';
import type { RunIndex } from './state/run-index';

/** How long a run may hold its slot after it should have let go. Pods get 30 s to stop unless they ask for more. */
const GRACE = 5 * 60_000;

/** Tekton's default, for a run that has no timeout. */
const USUAL_TIMEOUT = 3_600_000;

const MOST_LISTED = 10;

export const STUCK_REASONS = ['Overdue', 'Refused', 'PipelineUnreadable'] as const;

export interface StuckRun {
  readonly tracked: TrackedRun;
  readonly reason: (typeof STUCK_REASONS)[number];
  /** Completes a sentence that opens with the run's name. */
  readonly why: string;
}

export interface RunCounts {
  readonly running: number;
  readonly waiting: number;
  /** Milliseconds. */
  readonly longestWait: number;
  readonly stuck: readonly StuckRun[];
  /** When the next holder becomes overdue. */
  readonly changesAt: number;
}

export function countRuns(index: RunIndex, control: Control, now: number): RunCounts {
  const members = index.groupsOf(control).flatMap((key) => index.group(key));
  const holders = members.filter(holdsSlot);
  const waiting = members.filter(({ phase }) => phase === 'waiting');
  return {
    running: holders.length,
    waiting: waiting.length,
    longestWait: waiting.reduce((longest, { run }) => Math.max(longest, now - run.created), 0),
    stuck: members.flatMap((tracked) => stuckOf(tracked, now) ?? []),
    changesAt: holders.map(dueOf).reduce((first, due) => (due > now ? Math.min(first, due) : first), Infinity),
  };
}

function stuckOf(tracked: TrackedRun, now: number): StuckRun | undefined {
  const { local, phase } = tracked;
  if (local.refusal) {
    const { reason, message } = local.refusal;
    const fault = reason === 'Refused' ? 'refuses every change' : 'needs a Pipeline that cannot be read';
    return { tracked, reason, why: `${fault}: ${message}` };
  }
  if (!holdsSlot(tracked) || now < dueOf(tracked)) return undefined;
  const why =
    phase === 'draining'
      ? 'is over, but holds its slot because its pods or TaskRuns have not stopped. Delete them.'
      : 'holds its slot long after it should have ended. Cancel or delete it.';
  return { tracked, reason: 'Overdue', why };
}

function dueOf({ run, local, phase }: TrackedRun): number {
  if (phase === 'draining' || run.status === 'Cancelled') return (run.ended ?? local.since) + GRACE;
  return (run.started ?? local.since) + (run.timeout || USUAL_TIMEOUT) + GRACE;
}

export function readinessOf({ invalidReason }: Control, tekton: boolean): Readiness {
  if (invalidReason) return { status: 'False', reason: 'Invalid', message: `Not enforced, because ${invalidReason}` };
  if (tekton) return { status: 'True', reason: 'Ready', message: 'The limit is enforced.' };
  // Not False: no run can get past it, and a GitOps sync that waits for Ready would hold back the runners.
  return { status: 'True', reason: 'TektonMissing', message: 'There are no runs to limit until Tekton is installed.' };
}

export function controlStatusOf(
  control: Control,
  counts: RunCounts,
  tekton: boolean,
  now: number,
): ConcurrencyControlStatus {
  const stuck = counts.stuck.map(({ tracked, why }) => `${tracked.run.name} ${why}`.slice(0, 500)).sort();
  return {
    observedGeneration: control.generation,
    conditions: [readyCondition(readinessOf(control, tekton), control.status, now)],
    running: counts.running,
    waiting: counts.waiting,
    ...(stuck.length > 0 && { stuck: stuck.slice(0, MOST_LISTED) }),
  };
}
