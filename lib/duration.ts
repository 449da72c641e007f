const MILLISECONDS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, ms: 1, s: 1e3, m: 6e4, h: 3.6e6 };
const TERM = /([0-9]+(?:[.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h)/g;

/** What Go's `time.ParseDuration` reads, without a sign. It has no unit for days. */
export const GO_DURATION = new RegExp(`^(?:0|(?:${TERM.source})+)$`);

/** The milliseconds in a Go duration such as `1h30m`, or undefined if the text is not one. */
export function parseDuration(text: string): number | undefined {
  if (!GO_DURATION.test(text)) return undefined;
  let total = 0;
  for (const [, amount, unit = ''] of text.matchAll(TERM)) total += Number(amount) * (MILLISECONDS[unit] ?? 0);
  return total;
}

/** A Go duration in the largest unit that divides it. */
export function formatDuration(milliseconds: number): string {
  if (milliseconds === 0) return '0s';
  if (milliseconds % 3.6e6 === 0) return `${milliseconds / 3.6e6}h`;
  if (milliseconds % 6e4 === 0) return `${milliseconds / 6e4}m`;
  return milliseconds % 1e3 === 0 ? `${milliseconds / 1e3}s` : `${milliseconds}ms`;
}

/** The `terminationGracePeriodSeconds` of a pod that names none. */
export const DEFAULT_GRACE_SECONDS = 30;
