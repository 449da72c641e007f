// The Ready condition of both our resources.
import type { Condition } from '../lib/api/schema';

export type Readiness = Pick<Condition, 'status' | 'reason' | 'message'>;

interface Status {
  readonly conditions?: readonly Condition[];
}

export function readyIn({ conditions }: Status): Condition | undefined {
  return conditions?.find(({ type }) => type === 'Ready');
}

/** The condition that follows the one in `last`. Its time moves only when it turns True or False. */
export function readyCondition(readiness: Readiness, last: Status, now: number): Condition {
  const before = readyIn(last);
  // Whole seconds, as in every condition of Kubernetes' own.
  const time = new Date(now).toISOString().replace(/\.\d+/, '');
  const lastTransitionTime = before?.status === readiness.status ? before.lastTransitionTime : time;
  return { type: 'Ready', ...readiness, lastTransitionTime };
}
