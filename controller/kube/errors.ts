/** The API server's answer was an error. Any other error leaves it open whether a write was applied. */
export class ApiError extends Error {
  constructor(
    readonly code: number,
    message: string,
    /** How long the server asked us to stay away, in milliseconds. */
    readonly retryAfter = 0,
  ) {
    super(message);
  }
}

export function failedWith(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

const FIRST_BACKOFF = 50;

/** Milliseconds to wait after this many failures in a row: doubling, with jitter, and never less than Retry-After. */
export function backoff(failures: number, longest: number, error: unknown): number {
  const delay = Math.min(longest, FIRST_BACKOFF * 2 ** (failures - 1)) * (0.5 + Math.random() / 2);
  return Math.max(delay, error instanceof ApiError ? error.retryAfter : 0);
}
