import { MillraceError } from "./errors.js";

export const GUARANTEES = ["exactly-once", "at-least-once", "at-most-once"] as const;

/**
 * How often a record takes effect when a process dies. Under the last two, records are not stored between stages.
 *
 * @example
 * const app = pipeline("metrics", { guarantee: "at-most-once" });
 */
export type Guarantee = (typeof GUARANTEES)[number];

export const DEFAULT_GUARANTEE: Guarantee = "exactly-once";

export function checkedGuarantee(guarantee: unknown): Guarantee {
  const known = GUARANTEES.find((name) => name === guarantee);
  if (known) return known;
  const choices = GUARANTEES.map((name) => `"${name}"`).join(", ");
  throw new MillraceError("FIX_USAGE", `the guarantee ${JSON.stringify(guarantee)} is unknown; use one of ${choices}`);
}

/** How a source whose every message is the root of a tree replays them. */
export interface ReplayPolicy {
  /** A tree that is not done after this long has failed. */
  readonly timeoutMs: number;
  /** After this many failures, a message is a dead letter. */
  readonly maxTries: number;
  /** The bounds of the adaptive cap on one shard's pending messages, which starts at the lower one. */
  readonly minPending: number;
  readonly maxPending: number;
  /** The wait before the second try. It doubles with each further one, up to `maxRetryDelayMs`. */
  readonly retryDelayMs: number;
  readonly maxRetryDelayMs: number;
}
