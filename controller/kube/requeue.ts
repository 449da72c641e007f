// Every decision is an object with an `action`. This is the one that all reconcilers share, and what each returns.

/** Nothing to do until an object changes, or until this time on the clock. */
export interface Wait {
  readonly action: 'wait';
  readonly until: number;
}

/** Until the earliest of these times. With none, only a change brings the key back. */
export function wait(...times: number[]): Wait {
  return { action: 'wait', until: times.reduce((earliest, time) => Math.min(earliest, time), Infinity) };
}

/** Look again at once, as after a write that is one step of several. */
export const REQUEUE = wait(0);

/** How long to give an informer that a live read has shown to be behind. */
export const REQUEUE_AFTER = 1000;
