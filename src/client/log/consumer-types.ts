import type { Duration } from "../../model/duration.js";
import type { LogPage, LogRecord } from "./types.js";

/**
 * @example
 * await logs.consume("orders", { group: "mailer", from: "newest", signal }, processShard);
 */
export interface ConsumeOptions {
  /** Its members share the log's shards, and its checkpoints. */
  readonly group: string;
  /** Where a new group starts: `"oldest"` (the default), `"newest"`, or an append time. */
  readonly from?: "oldest" | "newest" | { readonly time: number | Date } | undefined;
  /** How long a member may be silent before its shards go to others: from 100ms to 1h, and by default 10s. */
  readonly lease?: Duration | undefined;
  /** The most records in a page. */
  readonly limit?: number | undefined;
  /** Leaves the group cleanly: each processor's loop ends, and its shard is handed over once it has returned. */
  readonly signal?: AbortSignal | undefined;
}

/**
 * A shard that this member holds, as pages from its checkpoint on. The pages end when the shard does, when it is to be
 * handed over, or when the lease is lost. To return after the shard's own end checkpoints all of it.
 *
 * @example
 * async function processShard(shard: LeasedShard<Order>) {
 *   for await (const { records } of shard) {
 *     await mail(records);
 *     await shard.checkpoint();
 *   }
 * }
 */
export interface LeasedShard<T = unknown> extends AsyncIterable<LogPage<T>> {
  readonly id: number;
  /** Higher than that of every earlier lease on the log. Another system can use it to refuse an earlier holder. */
  readonly lease: number;
  /** Aborted when the lease is lost. Another member may then be processing the shard already. */
  readonly lost: AbortSignal;
  /**
   * Notes that all up to `record` has been processed; by default, every page that has been given out. Once the lease
   * is lost it rejects with a `CallError` whose status is `"ABORTED"`, which the processor need not catch.
   */
  checkpoint(record?: Pick<LogRecord, "shard" | "sequence">): Promise<void>;
}
