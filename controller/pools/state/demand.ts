// The scheduler picks among idle disks at random and so keeps them all looking used. How many disks a pool needs
// shows only in how many were busy at once, which its status records as a staircase of recent peaks.

/** A peak's time is rounded up to this share of `idleTimeout`, which bounds the number of peaks. */
const PEAK_BUCKET = 1 / 16;

export interface Peak {
  readonly disks: number;
  /** The last time that so many disks were busy. */
  readonly until: number;
}

export function peakAt(disks: number, now: number, idleTimeout: number): Peak {
  const bucket = 1000 * Math.ceil((idleTimeout * PEAK_BUCKET) / 1000);
  return { disks, until: bucket * Math.ceil(now / bucket) };
}

/** The peaks that can still matter, highest and oldest first: each is higher than all that are as recent. */
export function peakHistory(peaks: readonly Peak[], idleTimeout: number): Peak[] {
  const steps: Peak[] = [];
  for (const peak of peaks.toSorted((a, b) => b.until - a.until || b.disks - a.disks)) {
    const newest = steps.at(-1) ?? peak;
    if (peak.until < newest.until - 2 * idleTimeout) break;
    if (peak.disks > (steps[0]?.disks ?? -1)) steps.unshift(peak);
  }
  return steps;
}

/** The highest peak within `idleTimeout`. */
export function recentPeak(steps: readonly Peak[], now: number, idleTimeout: number): Peak | undefined {
  return steps.find(({ until }) => now < until + idleTimeout);
}
