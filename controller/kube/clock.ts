/** All that reconcilers know of time, so that a test can let four days pass at once. Times are in milliseconds. */
export interface Clock {
  /** Since 1970 by the API server's clock, for comparing with the timestamps of objects. */
  now(): number;
  /** Since some fixed moment. It never jumps, so it orders what this process saw. */
  monotonic(): number;
  /** Calls back after the delay, unless the returned function is called first. */
  after(delay: number, callback: () => void): () => void;
  /** Takes in the Date header of the answer to a request that was sent at `sent`, by `monotonic`. */
  correct(date: number, sent: number): void;
}

/** setTimeout reads anything past 24 days as "now". A timer that fires early only makes a reconciler look again. */
const LONGEST_TIMER = 24 * 3_600_000;

export class SystemClock implements Clock {
  /** How far the API server's clock is ahead of this machine's. */
  private offset = 0;

  now(): number {
    return Date.now() + this.offset;
  }

  /** The header has whole seconds, so it gives only bounds. A clock within them is left as it is. */
  correct(date: number, sent: number): void {
    const latest = date + 1000 + Math.ceil(this.monotonic() - sent);
    const now = this.now();
    if (now < date) this.offset += date - now;
    else if (now > latest) this.offset += latest - now;
  }

  monotonic(): number {
    return performance.now();
  }

  after(delay: number, callback: () => void): () => void {
    const timer = setTimeout(callback, Math.min(Math.ceil(delay), LONGEST_TIMER));
    return () => clearTimeout(timer);
  }
}
