import type { Check } from "../../formats/input/object-projection.js";
import { type Duration, durationMs } from "../../model/duration.js";
import { checkOptionNames, misuse } from "../../model/options.js";
import type { Schema } from "../../model/schema.js";
import type { Source } from "../../model/source.js";
import { schemaCheck } from "../schema-check.js";

const MAX_PARTITIONS = 256;

/**
 * How the records of a log, or of its archive, become a stream.
 *
 * @example
 * archiveSource<Click>("archive/clicks", { keyed: true, maxDelay: "5s" })
 */
export interface LogStreamOptions<T = unknown> {
  /** The stream has the records' own keys, and needs no `keyBy`. */
  readonly keyed?: boolean | undefined;
  /** For producers that send no watermarks: how far out of order the records may be. By default only the log's counts. */
  readonly maxDelay?: Duration | undefined;
  /** With `maxDelay`, a record this far ahead of its append time is a bad record. By default 1d. */
  readonly maxAhead?: Duration | undefined;
  /** For another pipeline's results that wait before they come: the `allowedLateness` behind a `.final`, say. */
  readonly lag?: Duration | undefined;
  /** How many workers can share the reading, each taking a range of the keys. By default 1. */
  readonly partitions?: number | undefined;
  /** Checks each value, and gives the stream its type and its values. One that fails is a bad record. */
  readonly schema?: Schema<T> | undefined;
}

export interface StreamPlan<T> {
  /** The log or the folder, as messages show it. */
  readonly label: string;
  readonly keyed: boolean;
  readonly maxDelayMs: number | undefined;
  readonly maxAheadMs: number;
  readonly partitions: number;
  readonly check: Check<T> | undefined;
}

/** Checks the options, and gives what the engine and the reader need to know of them. */
export function planStream<T>(
  owner: "logSource" | "archiveSource",
  label: string,
  options: LogStreamOptions<T> & { readonly idle?: Duration | undefined },
): { readonly plan: StreamPlan<T>; readonly traits: Omit<Source<T>, "open" | "finite"> } {
  const names = ["maxDelay", "maxAhead", "lag", "partitions", "schema"];
  if (owner === "archiveSource") checkOptionNames(owner, options, names, ["keyed"]);
  else checkOptionNames(owner, options, [...names, "from", "idle", "security"], ["keyed", "finite"]);
  const { keyed = false, maxDelay, maxAhead, lag = 0, idle, partitions = 1 } = options;
  if (!Number.isInteger(partitions) || partitions < 1 || partitions > MAX_PARTITIONS) {
    throw misuse(owner, `\`partitions\` must be a whole number from 1 to ${MAX_PARTITIONS}`);
  }
  if (maxAhead !== undefined && maxDelay === undefined) throw misuse(owner, "`maxAhead` needs `maxDelay`");
  const maxDelayMs = maxDelay === undefined ? undefined : durationMs(maxDelay, "maxDelay");
  const maxAheadMs = durationMs(maxAhead ?? "1d", "maxAhead");
  const idleMs = idle === undefined ? undefined : durationMs(idle, "idle");
  const settings = { connector: owner, keyed: String(keyed), partitions: String(partitions) };
  return {
    plan: { label, keyed, maxDelayMs, maxAheadMs, partitions, check: schemaCheck(options.schema, owner) },
    // The reader applies `maxDelay` itself, since only it knows which records were appended together.
    traits: {
      settings,
      keyed,
      lagMs: durationMs(lag, "lag"),
      timing: { eventTime: true, maxDelayMs: undefined, maxAheadMs, idleMs },
    },
  };
}
