/** When a root gives a tree up, and how it tries again. */
export interface ReplayPolicy {
  /** A tree that is not done after this long has failed. */
  readonly timeoutMs: number;
  /** How often a message is sent in all, the first time included. */
  readonly maxTries: number;
  /** The wait before the second try. It doubles with each further one, up to `maxRetryDelayMs`. */
  readonly retryDelayMs: number;
  readonly maxRetryDelayMs: number;
  /** The bounds of the cap on pending trees, which starts at the lower one. */
  readonly minPending: number;
  readonly maxPending: number;
}

/** Between half and all of the doubled delay, so that what failed together does not come back together. */
export function backoffMs(policy: ReplayPolicy, tries: number, random: number): number {
  const fullMs = Math.min(policy.maxRetryDelayMs, policy.retryDelayMs * 2 ** Math.min(tries - 1, 52));
  return Math.ceil((fullMs * (1 + random)) / 2);
}
