import { type Duration, durationMs } from "../../model/duration.js";
import { checkOptionNames, misuse } from "../../model/options.js";
import { MOST_BATCH_BYTES } from "./sink.js";
import type { BatchLimits } from "./sink-destination.js";

/**
 * Limits on a batch, whose size otherwise sets itself: it holds what came while the one before was being committed.
 *
 * @example
 * const hourly: BatchOptions = { linger: "1h", maxBytes: 16 << 20 };
 */
export interface BatchOptions {
  /** By default there is no limit. */
  readonly maxRecords?: number | undefined;
  /** A batch ends at about this size, as Millrace stores it: 4 MiB by default, and at most 16 MiB. */
  readonly maxBytes?: number | undefined;
  /** How long a batch waits to fill up. By default it does not. */
  readonly linger?: Duration | undefined;
}

/** `others` are the names of the rest of the options. */
export function batchLimits(owner: string, options: BatchOptions, others: string[]): Partial<BatchLimits> {
  // An instance of a class has fields of its own.
  if (Object.getPrototypeOf(options) === Object.prototype) {
    checkOptionNames(owner, options, [...others, "maxRecords", "maxBytes", "linger"]);
  }
  return {
    maxRecords: checkedCount(owner, "maxRecords", options.maxRecords, Number.MAX_SAFE_INTEGER),
    maxBytes: checkedCount(owner, "maxBytes", options.maxBytes, MOST_BATCH_BYTES),
    lingerMs: durationMs(options.linger ?? 0, `${owner}: linger`),
  };
}

export function checkFunctions(owner: string, options: object, required: string[], optional: string[]): void {
  for (const name of [...required, ...optional]) {
    const given = (options as Record<string, unknown> | undefined)?.[name];
    if (typeof given === "function" || (given === undefined && optional.includes(name))) continue;
    throw misuse(owner, `\`${name}\` must be a function`);
  }
}

export function checkedCount(owner: string, name: string, count: number | undefined, most: number): number | undefined {
  if (count === undefined || (Number.isInteger(count) && count >= 1 && count <= most)) return count;
  const range = most === Number.MAX_SAFE_INTEGER ? "above 0" : `from 1 to ${most}`;
  throw misuse(owner, `\`${name}\` must be a whole number ${range}`);
}
