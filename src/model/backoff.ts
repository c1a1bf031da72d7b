export interface Backoff {
  /** The wait after the first failure. It doubles with each further one, up to `maxRetryDelayMs`. */
  readonly retryDelayMs: number;
  readonly maxRetryDelayMs: number;
}

/**
 * The wait after so many failures in a row, less up to half by chance, so that callers who failed together do not come
 * back together. `random` is uniform in [0, 1).
 */
export function backoffMs({ retryDelayMs, maxRetryDelayMs }: Backoff, failures: number, random: number): number {
  const fullMs = Math.min(retryDelayMs * 2 ** Math.min(failures - 1, 52), maxRetryDelayMs);
  return fullMs * (0.5 + random / 2);
}
