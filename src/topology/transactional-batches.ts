import { batchSink } from "../connectors/kit/sink.js";
import { batchLimits, checkedCount, checkFunctions } from "../connectors/kit/sink-options.js";
import {
  type BatchCall,
  callFor,
  type SinkCall,
  type TransactionalSinkOptions,
} from "../connectors/kit/sink-transactional.js";
import { MillraceError } from "../model/errors.js";
import type { Sink } from "../model/sink.js";

const OWNER = "transactionalBatches";
const DEFAULT_PARALLELISM = 4;
const MOST_PARALLELISM = 256;

/**
 * The two phases of a batch. Either is tried again when it throws, as a `transactionalSink`'s `commit` is.
 *
 * @example
 * const options: TransactionalBatchesOptions<Order, number> = { process: (id, orders) => price(orders), commit: book };
 */
export interface TransactionalBatchesOptions<T, Result> extends Omit<TransactionalSinkOptions<T>, "commit"> {
  /** Runs for several batches at once, and again on a replay. It should have no effect, and give the same each time. */
  process(batchId: number, records: T[], call: SinkCall): Result | PromiseLike<Result>;
  /** Runs for one batch at a time, in the order of the ids. */
  commit(batchId: number, result: Result, batch: BatchCall): unknown;
  /** How many batches may be under way, from the start of `process` to the end of `commit`. The default is 4. */
  readonly parallelism?: number | undefined;
}

/**
 * Storm's transactional topology, as a sink: the stream is cut into batches, which are processed in parallel and
 * committed in the order of their ids. A batch has the same records on every replay, and its size sets itself.
 *
 * @example
 * const totals = transactionalState(store, (total: number | undefined, count: number) => (total ?? 0) + count);
 * words.write("counts", transactionalBatches({ process: (batchId, words) => countEach(words), ...totals }));
 */
export function transactionalBatches<T, Result>(options: TransactionalBatchesOptions<T, Result>): Sink<T> {
  checkFunctions(OWNER, options, ["process", "commit"], ["lastBatchId", "close"]);
  const sink = batchSink<T, Result>({
    ...batchLimits(OWNER, options, ["process", "commit", "lastBatchId", "close", "parallelism"]),
    parallelism: checkedCount(OWNER, "parallelism", options.parallelism, MOST_PARALLELISM) ?? DEFAULT_PARALLELISM,
    settings: { connector: OWNER },
    open: (context) => ({
      lastBatchId: options.lastBatchId && ((signal) => options.lastBatchId!({ name: context.name, signal })),
      prepare: ({ id, content, signal }) => options.process(id, content.values<T>(), { name: context.name, signal }),
      commit: (batch, result) => options.commit(batch.id, result, callFor(batch, context)),
      close: () => options.close?.(),
    }),
  });
  const open: Sink<T>["open"] = async (context) => {
    if (!context.losesBatches) return sink.open(context);
    const problem = `"${context.name}" cannot be exact under a guarantee that loses or repeats records`;
    throw new MillraceError("FIX_USAGE", `${OWNER}: ${problem}. Write to it from a pipeline(), which is exactly-once`);
  };
  return { ...sink, open };
}
