import { checkOptionNames, misuse } from "../model/options.js";
import { isTime } from "../model/record.js";
import type { KeyedSource, Source } from "../model/source.js";
import type { SourceStream, Stream } from "./stream.js";

/**
 * Where `backfill` changes from history to the live source.
 *
 * @example
 * backfill(history, live, { cutover: "2026-03-01T00:00:00Z" })
 */
export interface BackfillOptions {
  /** History gives the records before this time, and the live source the rest: a `Date`, epoch ms, or ISO with an offset. */
  readonly cutover: Date | number | string;
}

/**
 * History and a live source, to be given to `read` as one. Make it with `backfill`.
 *
 * @example
 * const orders: Backfill<Order> = backfill(history, live, { cutover: "2026-03-01T00:00:00Z" });
 */
export interface Backfill<T> {
  readonly history: Source<T>;
  readonly live: Source<T>;
  /** @internal */
  readonly cutoverMs: number;
}

export interface KeyedBackfill<T> extends Backfill<T> {
  readonly live: KeyedSource<T>;
}

export interface BackfillStream<T, Keyed extends boolean = false> extends SourceStream<T, Keyed> {
  /** What each side gave from the other's side of the cutover. Unless something reads it, it is only counted. */
  readonly overlap: Stream<T, false>;
}

const ISO_INSTANT = /^(\d{4}-\d\d-\d\d)T\d\d:\d\d(:\d\d(\.\d{1,3})?)?(Z|[+-]\d\d:\d\d)$/;

/**
 * Reads history up to a time and a live source from that time on, as one stream. The two may overlap: each record on
 * the wrong side of the cutover goes to the stream's `.overlap`, so that none counts twice.
 *
 * @example
 * const history = fileSource<Order>("export/*.ndjson", { time: "at", maxDelay: "1m" });
 * const orders = app.read("orders", backfill(history, grpcSource<Order>({ time: "at" }), { cutover: "2026-03-01T00:00:00Z" }));
 */
export function backfill<T>(history: KeyedSource<T>, live: KeyedSource<T>, options: BackfillOptions): KeyedBackfill<T>;
export function backfill<T>(history: Source<T>, live: Source<T>, options: BackfillOptions): Backfill<T>;
export function backfill<T>(history: Source<T>, live: Source<T>, options: BackfillOptions): Backfill<T> {
  for (const [side, source] of Object.entries({ history, live })) {
    if (typeof source?.open !== "function") throw misuse("backfill", `${side} must be a source, such as fileSource(…)`);
    if (!source.timing.eventTime)
      throw misuse("backfill", `the ${side} source needs \`time\`, to place its records around the cutover`);
  }
  if (!history.keyed !== !live.keyed)
    throw misuse("backfill", "only one side is `keyed`; leave that out, and use keyBy");
  if (!history.finite)
    throw misuse("backfill", "the history source must end; give it first, and without `follow` or `keepOpen`");
  if (history.timing.idleMs !== undefined)
    throw misuse("backfill", "history is waited for until it ends, so it takes no `idle`");
  checkOptionNames("backfill", options, ["cutover"]);
  return { history, live, cutoverMs: cutoverMsOf(options?.cutover) };
}

function cutoverMsOf(cutover: unknown): number {
  const isInstant = typeof cutover === "number" || cutover instanceof Date;
  const timeMs = isInstant ? Number(cutover) : parseInstant(String(cutover));
  if (isTime(timeMs)) return timeMs;
  const forms = 'a Date, epoch milliseconds, or an ISO time with an offset such as "2026-03-01T00:00:00Z"';
  throw misuse(
    "backfill",
    `\`cutover\` must be ${forms}, not ${typeof cutover === "string" ? `"${cutover}"` : String(cutover)}`,
  );
}

/** `Date.parse` alone would use the machine's zone, and take 30 February for a day in March. */
function parseInstant(text: string): number {
  const day = ISO_INSTANT.exec(text)?.[1];
  return day !== undefined && new Date(day).toJSON()?.startsWith(day) ? Date.parse(text) : Number.NaN;
}
