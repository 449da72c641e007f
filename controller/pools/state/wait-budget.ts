import type { Pool } from '../model/pool';

/** A wait of up to this long for a disk that stays attached to its node saves an attach, which takes about as long. */
const ATTACH_TIME = 5000;

/** So that part of a wait counts for only this share. It does count, so that a long queue ends even those waits. */
const SHARE_WHEN_ATTACHED = 0.2;

/**
 * Waiting for a disk costs every job a little, and one more disk costs one cold job. So each time that the waits of
 * a pool's pods add up to detachWait, one pod does not wait, and the pool grows by its disk.
 */
export class WaitBudget {
  private spent = 0;

  /** Counts a wait that ended with a disk. */
  charge(milliseconds: number, stayedAttached: boolean): void {
    const saved = stayedAttached ? (1 - SHARE_WHEN_ATTACHED) * Math.min(milliseconds, ATTACH_TIME) : 0;
    this.spent += milliseconds - saved;
  }

  /** Whether the waits so far have paid for one more disk. If so they are used up. */
  takeDisk({ detachWait }: Pool): boolean {
    if (this.spent < detachWait) return false;
    this.spent -= detachWait;
    return true;
  }
}
