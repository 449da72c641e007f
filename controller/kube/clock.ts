/** All that reconcilers know of time, so that a test can let four days pass at once. Times are in milliseconds. */
export interface Clock {
  /** Since 1970, for comparing with the timestamps of objects. */
  now(): number;
  /** Since some fixed moment. It never jumps, so it orders what this process saw. */
  monotonic(): number;
  /** Calls back after the delay, unless the returned function is called first. */
  after(delay: number, callback: () => void): () => void;
}

/** setTimeout reads anything past 24 days as "now". A timer that fires early only makes a reconciler look again. */
const LONGEST_TIMER = 24 * 3_600_000;

export class SystemClock implements Clock {
  now(): number {
    return Date.now();
  }

  monotonic(): number {
    return performance.now();
  }

  after(delay: number, callback: () => void): () => void {
    const timer = setTimeout(callback, Math.min(Math.ceil(delay), LONGEST_TIMER));
    return () => clearTimeout(timer);
  }
}
