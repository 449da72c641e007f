import type { Pool } from '../model/pool';

/** A disk that stays attached to its node saves its pod an attach, which takes about this long. */
const ATTACH_TIME = 5000;

/** So that much of a wait for such a disk counts for only this share, which a short queue never adds up to a disk. */
const SHARE_WHEN_ATTACHED = 0.2;

/** A queue that has paid for one disk is a long one. For this long after, every wait counts in full. */
const LONG_QUEUE = 15 * 60_000;

/**
 * Waiting for a disk costs every job a little, and one more disk costs one cold job. So each time that the waits of
 * a pool's pods add up to detachWait, one pod does not wait, and the pool grows by its disk.
 */
export class WaitBudget {
  private spent = 0;
  private grewAt = -Infinity;

  /** Counts a wait that ended with a disk. */
  charge(milliseconds: number, stayedAttached: boolean, now: number): void {
    const cheap = stayedAttached && now >= this.grewAt + LONG_QUEUE ? Math.min(milliseconds, ATTACH_TIME) : 0;
    this.spent += milliseconds - (1 - SHARE_WHEN_ATTACHED) * cheap;
  }

  /** Whether the waits so far have paid for one more disk. If so they are used up. */
  takeDisk({ detachWait }: Pool, now: number): boolean {
    if (this.spent < detachWait) return false;
    this.spent -= detachWait;
    this.grewAt = now;
    return true;
  }
}
