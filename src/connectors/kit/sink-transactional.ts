import type { Sink } from "../../model/sink.js";
import { batchSink } from "./sink.js";
import type { Batch, DestinationContext, StoredBatchId } from "./sink-destination.js";
import { type BatchOptions, batchLimits, checkFunctions } from "./sink-options.js";

/**
 * What a sink's `lastBatchId` is told.
 *
 * @example
 * lastBatchId: ({ name }) => redis.get(`batch:${name}`)
 */
export interface SinkCall {
  /** `PIPELINE/STAGE`, as it was before any rename: the name under which to store the batch id. */
  readonly name: string;
  /** Aborted when the job stops and will wait no longer. */
  readonly signal: AbortSignal;
}

/**
 * What a sink's `commit` is told beside the id and the records.
 *
 * @example
 * if (batch.isCommitted(await lockLastId(batch.name))) return;
 */
export interface BatchCall extends SinkCall {
  /** When the batch was begun, in milliseconds since the epoch. It is the same on every replay. */
  readonly time: number;
  /** Each record's key. */
  readonly keys: readonly string[];
  /** Each record's event time. */
  readonly timestamps: readonly number[];
  /** Whether a store with that last id has this batch already. Throws if it is not as this job left it. */
  isCommitted(lastBatchId: StoredBatchId): boolean;
  /** Gives the record at `index` to the sink's `deadLetters`. Await it, and then commit the batch without the record. */
  refuse(index: number, reason: string): Promise<void>;
  /** The indexes that were refused so far, also in earlier attempts and runs. Leave them out. */
  readonly refused: ReadonlySet<number>;
}

/**
 * How `transactionalSink` reaches its store. A call that throws is tried again for as long as it takes, unless the
 * error is a `MillraceError` or has `permanent: true`, which stops the job.
 *
 * @example
 * const options: TransactionalSinkOptions<Row> = { lastBatchId: () => store.lastId(), commit: (id, rows) => store.add(id, rows) };
 */
export interface TransactionalSinkOptions<T> extends BatchOptions {
  /** Stores the records and the id in one transaction. Calls come one at a time, and ids strictly increase. */
  commit(batchId: number, records: T[], batch: BatchCall): unknown;
  /**
   * The last id that `commit` stored. It is asked at the start and after each failure, and what the store has is not
   * offered again. Without it a batch may come again, and `commit` has to ask `batch.isCommitted`.
   */
  lastBatchId?(call: SinkCall): StoredBatchId | PromiseLike<StoredBatchId>;
  /** Called when the job stops. */
  close?(): unknown;
}

/**
 * Makes any store with transactions an exactly-once sink. The stream is cut into numbered batches, each with the same
 * records on every replay, and the store keeps the id of the last one that it has.
 *
 * @example
 * usage.write("usage", transactionalSink({
 *   lastBatchId: ({ name }) => redis.get(name),
 *   commit(batchId, records, { name }) {
 *     const transaction = redis.multi().set(name, batchId);
 *     for (const { user, bytes } of records) transaction.hIncrBy("bytes", user, bytes);
 *     return transaction.exec();
 *   },
 * }));
 */
export function transactionalSink<T>(options: TransactionalSinkOptions<T>): Sink<T> {
  checkFunctions("transactionalSink", options, ["commit"], ["lastBatchId", "close"]);
  return batchSink<T>({
    ...batchLimits("transactionalSink", options, ["commit", "lastBatchId", "close"]),
    settings: { connector: "transactionalSink" },
    open: (context) => ({
      lastBatchId: options.lastBatchId && ((signal) => options.lastBatchId!({ name: context.name, signal })),
      commit: (batch) => options.commit(batch.id, batch.content.values<T>(), callFor(batch, context)),
      close: () => options.close?.(),
    }),
  });
}

export function callFor(batch: Batch, { name }: DestinationContext): BatchCall {
  const { content, signal, refused, isCommitted } = batch;
  let stamps: ReturnType<typeof content.stamps> | undefined;
  // Decoded again, since `commit` may have changed its copy.
  let values: unknown[] | undefined;
  return {
    name,
    signal,
    refused,
    isCommitted,
    time: batch.timeMs,
    get keys(): readonly string[] {
      stamps ??= content.stamps();
      return stamps.keys;
    },
    get timestamps(): readonly number[] {
      stamps ??= content.stamps();
      return stamps.timestamps;
    },
    refuse(index, reason): Promise<void> {
      values ??= content.values();
      return batch.refuse([{ index, value: values[index], error: String(reason) }]);
    },
  };
}
