/** `skip` is for a check that could not be made, so nothing is known. */
export type Outcome = 'ok' | 'warn' | 'fail' | 'skip';

export interface Verdict {
  readonly outcome: Outcome;
  /** Unless it is `ok`: the cause, its consequence and the remedy. */
  readonly message: string;
  /** Another check of the same subject, which looks for this cause itself. */
  readonly repeats?: string;
}

/** One line of the doctor's report. */
export interface Result extends Verdict {
  readonly check: string;
  /** A pool's name, or a fleet's as `namespace/name`. Absent for the cluster as a whole. */
  readonly subject?: string;
}

const verdict =
  (outcome: Outcome) =>
  (message: string): Verdict => ({ outcome, message });

export const [ok, warn, fail, skip] = [verdict('ok'), verdict('warn'), verdict('fail'), verdict('skip')];

/** The first few of some names, for a message. */
export function some(names: Iterable<string>): string {
  const all = [...new Set(names)].sort();
  return all.slice(0, 4).join(', ') + (all.length > 4 ? ` and ${all.length - 4} more` : '');
}
