// What a control reports of its runs.
import type { ConcurrencyControlStatus } from '../../lib/api/concurrency-control';
import { type Readiness, readyCondition } from '../status';
import { holdsSlot, type Member } from './member';
import type { Control } from './observed';
import type { Roster } from './roster';

/** How long a run may hold its slot after it should have let go. Pods get 30 s to stop unless they ask for more. */
const GRACE = 5 * 60_000;

/** Tekton's default, for a run that has no timeout. */
const USUAL_TIMEOUT = 3_600_000;

const MOST_LISTED = 10;

export interface Stuck {
  readonly member: Member;
  readonly reason: 'Overdue' | 'Refused';
  /** Completes a sentence that opens with the run's name. */
  readonly why: string;
}

export interface Tally {
  readonly running: number;
  readonly waiting: number;
  /** Milliseconds. */
  readonly longestWait: number;
  readonly stuck: readonly Stuck[];
  /** When the next holder becomes overdue. */
  readonly changesAt: number;
}

export function tallyOf(roster: Roster, control: Control, now: number): Tally {
  const members = roster.groupsOf(control).flatMap((key) => roster.group(key));
  const holders = members.filter(holdsSlot);
  const waiting = members.filter(({ phase }) => phase === 'waiting');
  return {
    running: holders.length,
    waiting: waiting.length,
    longestWait: waiting.reduce((longest, { run }) => Math.max(longest, now - run.created), 0),
    stuck: members.flatMap((member) => stuckOf(member, now) ?? []),
    changesAt: holders.map(dueOf).reduce((first, due) => (due > now ? Math.min(first, due) : first), Infinity),
  };
}

function stuckOf(member: Member, now: number): Stuck | undefined {
  const { notes, phase } = member;
  if (notes.refusal) return { member, reason: 'Refused', why: `refuses every change: ${notes.refusal.message}` };
  if (!holdsSlot(member) || now < dueOf(member)) return undefined;
  const why =
    phase === 'ended'
      ? 'is over, but holds its slot because its pods have not stopped. Delete them.'
      : 'holds its slot long after it should have ended. Cancel or delete it.';
  return { member, reason: 'Overdue', why };
}

function dueOf({ run, notes, phase }: Member): number {
  if (phase === 'ended' || run.status === 'Cancelled') return (run.ended ?? notes.since) + GRACE;
  return (run.started ?? notes.since) + (run.timeout || USUAL_TIMEOUT) + GRACE;
}

export function readinessOf({ flaw }: Control, tekton: boolean): Readiness {
  if (flaw) return { status: 'False', reason: 'Invalid', message: `Not enforced, because ${flaw}` };
  if (tekton) return { status: 'True', reason: 'Ready', message: 'The limit is enforced.' };
  // Not False: no run can get past it, and a GitOps sync that waits for Ready would hold back the runners.
  return { status: 'True', reason: 'TektonMissing', message: 'There are no runs to limit until Tekton is installed.' };
}

export function statusOf(control: Control, tally: Tally, tekton: boolean, now: number): ConcurrencyControlStatus {
  const stuck = tally.stuck.map(({ member, why }) => `${member.run.name} ${why}`.slice(0, 500)).sort();
  return {
    observedGeneration: control.generation,
    conditions: [readyCondition(readinessOf(control, tekton), control.status, now)],
    running: tally.running,
    waiting: tally.waiting,
    ...(stuck.length > 0 && { stuck: stuck.slice(0, MOST_LISTED) }),
  };
}
