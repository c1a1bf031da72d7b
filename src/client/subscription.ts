import { fromExactJsonText } from "../rpc/json-value.js";
import { cursorText, parseCursor } from "../rpc/subscribe/cursor.js";
import { SUBSCRIBE } from "../rpc/subscribe/protocol.js";
import { follow } from "./follow.js";
import type { Route } from "./retry.js";

/**
 * @example
 * client.subscribe({ sink: "invoices", from: savedCursor, signal })
 */
export interface SubscribeOptions {
  /** The sink's name in the pipeline. By default the only one. */
  readonly sink?: string | undefined;
  /** `"oldest"` (the default), `"newest"`, or a cursor. It takes effect when iteration starts. */
  readonly from?: string | undefined;
  /** Ends the iteration, as closing the client does. */
  readonly signal?: AbortSignal | undefined;
}

/**
 * One committed result. Store `cursor` together with what you make of `value`, and each result takes effect once.
 *
 * @example
 * for await (const { value, cursor } of client.subscribe<Invoice>({ from })) await save(value, cursor);
 */
export interface Result<T> {
  /** As its JSON form reads: a `Date` arrives as text, and a number that no `number` holds as a bigint or `Decimal`. */
  readonly value: T;
  /** The place just after this result. */
  readonly cursor: string;
}

/**
 * Results that arrived together.
 *
 * @example
 * for await (const { values, cursor } of client.subscribe<Invoice>().batches()) await saveAll(values, cursor);
 */
export interface ResultBatch<T> {
  /** Parsed when first read. */
  readonly values: readonly T[];
  readonly json: readonly string[];
  /** The place just after the last of them. */
  readonly cursor: string;
}

/**
 * A sink's results in order, each once, across broken connections and restarts of the job. It has no end of its own.
 *
 * @example
 * for await (const { value } of client.subscribe<Total>({ from: "newest" })) console.log(value);
 */
export interface Subscription<T> extends AsyncIterable<Result<T>> {
  /** The same results with no promise for each. The first batch is empty, and says where the subscription starts. */
  batches(): AsyncIterable<ResultBatch<T>>;
}

export function subscription<T>(route: Route, options: SubscribeOptions): Subscription<T> {
  return {
    batches: () => readBatches<T>(route, options),
    async *[Symbol.asyncIterator](): AsyncGenerator<Result<T>> {
      for await (const { values, cursor } of readBatches<T>(route, options)) {
        const { log, count } = parseCursor(cursor)!;
        let before = count - values.length;
        for (const value of values) yield { value, cursor: cursorText(log, ++before) };
      }
    },
  };
}

async function* readBatches<T>(route: Route, { sink, from, signal }: SubscribeOptions): AsyncGenerator<ResultBatch<T>> {
  let reached: string | undefined;
  for await (const { json, cursor } of follow(route, SUBSCRIBE, () => ({ sink, from: reached ?? from }), signal)) {
    if (json.length > 0 || reached === undefined) yield batchOf<T>(json, cursor);
    reached = cursor;
  }
}

function batchOf<T>(json: readonly string[], cursor: string): ResultBatch<T> {
  let values: T[] | undefined;
  return {
    json,
    cursor,
    get values(): T[] {
      values ??= json.map((text) => fromExactJsonText(text) as T);
      return values;
    },
  };
}
