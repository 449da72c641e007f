import type { Duration } from 'cdk8s';

export function millisecondsOf(duration: Duration): number {
  return Math.round(duration.toMilliseconds({ integral: false }));
}

/** ARC and the kubelet count in seconds, so a fraction is rounded up. */
export function wholeSeconds(duration: Duration): number {
  return Math.ceil(millisecondsOf(duration) / 1000);
}
