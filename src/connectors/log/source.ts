import type { Duration } from "../../model/duration.js";
import { misuse } from "../../model/options.js";
import type { KeyedSource, Source, SourceReader } from "../../model/source.js";
import { type LogStart, logStartOf } from "../../rpc/log/start.js";
import type { Security } from "../../rpc/security.js";
import { checkedPlace, type LogServerAddress } from "./place.js";
import { type LogStreamOptions, planStream } from "./source-options.js";

/**
 * How `logSource` reads its log.
 *
 * @example
 * logSource<Click>("logs.internal:7500", "clicks", { from: { time: new Date("2026-03-01T00:00:00Z") }, partitions: 4 })
 */
export interface LogSourceOptions<T = unknown> extends LogStreamOptions<T> {
  /** Where a new job starts: `"oldest"` (the default), `"newest"`, or an append time. */
  readonly from?: LogStart | undefined;
  /** The log is going to end, so totals come once, at its end, and not as they change. */
  readonly finite?: boolean | undefined;
  /** How long the log may stand still before it stops holding the watermark back. By default for ever. */
  readonly idle?: Duration | undefined;
  readonly security?: Security | undefined;
}

/**
 * Reads a retained log exactly once, with its timestamps and watermarks, through its splits and merges and to its end
 * if it has one. While the server is away, the job waits.
 *
 * @example
 * const clicks = app.read("clicks", logSource<Click>("127.0.0.1:7500", "clicks"));
 */
export function logSource<T = Record<string, unknown>>(
  address: LogServerAddress,
  log: string,
  options: LogSourceOptions<T> & { readonly keyed: true },
): KeyedSource<T>;
export function logSource<T = Record<string, unknown>>(
  address: LogServerAddress,
  log: string,
  options?: LogSourceOptions<T>,
): Source<T>;
export function logSource<T>(address: LogServerAddress, log: string, options: LogSourceOptions<T> = {}): Source<T> {
  const place = checkedPlace("logSource", { address, log, security: options.security });
  const { plan, traits } = planStream("logSource", `log ${JSON.stringify(log)}`, options);
  const start = logStartOf(options.from, "logSource");
  const { finite = false, idle } = options;
  if (finite && idle !== undefined) throw misuse("logSource", "a `finite` log is waited for, so it takes no `idle`");
  return {
    ...traits,
    finite,
    mayEnd: true,
    async open(context): Promise<SourceReader<T>> {
      const [{ LogReader }, { ServerFeed }] = await Promise.all([import("./reader.js"), import("./server-feed.js")]);
      return new LogReader(plan, new ServerFeed(place, start, plan.maxDelayMs !== undefined, context), context);
    },
  };
}
