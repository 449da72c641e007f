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
