import { ApiError } from './api-error';

const FIRST = 50;

/** Milliseconds to wait after this many failures in a row: doubling, with jitter, and never less than Retry-After. */
export function backoff(failures: number, longest: number, error: unknown): number {
  const delay = Math.min(longest, FIRST * 2 ** (failures - 1)) * (0.5 + Math.random() / 2);
  return Math.max(delay, error instanceof ApiError ? error.retryAfter : 0);
}
