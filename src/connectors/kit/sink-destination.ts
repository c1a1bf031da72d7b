import type { Settings } from "../../model/settings.js";
import type { SinkEncoder } from "../../model/sink.js";
import type { BatchContent } from "./sink-batch.js";

/**
 * A batch id as a store gives it back. It needs 53 bits, so many clients give it as text. Null and undefined mean none.
 *
 * @example
 * const last: StoredBatchId = await redis.get("usage:batch");
 */
export type StoredBatchId = number | bigint | string | null | undefined;

/** A record that the destination will never take. */
export interface Refusal {
  /** Its place in the batch. */
  readonly index: number;
  readonly error: string;
  /** What the dead letter is to hold. */
  readonly value: unknown;
}

/** One attempt at a batch. Its id, time and content are the same in every attempt, also after a crash. */
export interface Batch {
  readonly id: number;
  /** When it was begun, by the wall clock. */
  readonly timeMs: number;
  readonly content: BatchContent;
  /** Aborted when the job stops and will wait no longer. */
  readonly signal: AbortSignal;
  /** The indexes of the records that are dead letters already. They are to be left out. */
  readonly refused: ReadonlySet<number>;
  /** Resolves once the records are dead letters for good. Only then may the batch be committed without them. */
  refuse(refusals: readonly Refusal[]): Promise<void>;
  /** Whether a destination with that last id has this batch. Throws if it is not as this job left it. */
  isCommitted(lastBatchId: StoredBatchId): boolean;
}

/** What throws is tried again, unless the error is permanent: see `isPermanent`. */
export interface Destination<Prepared = undefined> {
  /** Called at the start, and after each failure. */
  connect?(signal: AbortSignal): unknown;
  /** Called after `connect`. Batches up to that id are not offered again. */
  lastBatchId?(signal: AbortSignal): StoredBatchId | PromiseLike<StoredBatchId>;
  /** Work without effects, done for up to `parallelism` batches at once. */
  prepare?(batch: Pick<Batch, "id" | "timeMs" | "content" | "signal">): Prepared | PromiseLike<Prepared>;
  /** One call at a time, in the order of the ids. Resolves once the batch is durable. */
  commit(batch: Batch, prepared: Prepared): unknown;
  close?(): unknown;
}

export interface DestinationContext {
  /** `PIPELINE/STAGE`, as it was before any rename. */
  readonly name: string;
  /** Sixteen random hex digits, the same for the life of the sink's state. With a batch id it is unique anywhere. */
  readonly writerId: string;
  warn(message: string): void;
}

export interface BatchLimits {
  /** A batch ends once it is this large as stored. It may run over by a record, or by 256 KiB from another shard. */
  readonly maxBytes: number;
  readonly maxRecords: number;
  /** How long a batch waits to fill up while the destination is free. */
  readonly lingerMs: number;
  /** How many batches may be prepared or committed at once. */
  readonly parallelism: number;
}

export interface BatchSinkPlan<T, Prepared = undefined> extends Partial<BatchLimits> {
  readonly settings: Settings;
  /** The default is `valueEncoder`. */
  readonly encoder?: (() => SinkEncoder<T>) | undefined;
  /** The destination may get a batch twice, and so is not asked where it stands after a restore. */
  readonly atLeastOnce?: boolean | undefined;
  /** Loads what it needs, and does not reach out yet: it is not tried again. */
  open(context: DestinationContext): Destination<Prepared> | Promise<Destination<Prepared>>;
}
