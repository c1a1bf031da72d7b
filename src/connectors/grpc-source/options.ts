import type { Check, TimeOf } from "../../formats/input/object-projection.js";
import type { TimeStyle } from "../../formats/input/time/time-reader.js";
import { type Duration, durationMs } from "../../model/duration.js";
import { checkOptionNames, misuse } from "../../model/options.js";
import type { Schema } from "../../model/schema.js";
import type { Source, SourceTiming } from "../../model/source.js";
import { MAX_NAME_LENGTH, MAX_PRODUCERS } from "../../rpc/ingest/limits.js";
import { schemaCheck } from "../schema-check.js";
import { planTime } from "../time-options.js";

/**
 * How `grpcSource` takes its records. With neither `time` nor `timestamps`, they are stamped as they arrive.
 *
 * @example
 * grpcSource<Usage>({ time: "at", producers: ["eu", "us"], idle: "1m", idHorizon: "30d" })
 */
export interface GrpcSourceOptions<T = unknown> {
  /** The event time: a field's dotted path, or a function that gives a `Date`, epoch milliseconds or text. */
  readonly time?: TimeOf<T> | undefined;
  /** A strftime-style pattern, or `"s"`, `"ms"`, `"us"` or `"ns"`. By default the spelling is detected. */
  readonly timeFormat?: string | undefined;
  /** The IANA zone of times that have no offset. By default UTC. */
  readonly inputZone?: string | undefined;
  /** In place of `time`: each record is sent with a timestamp beside its value. */
  readonly timestamps?: boolean | undefined;
  /** How far out of order a producer may be. By default 5s, or with `watermarks`, any amount. */
  readonly maxDelay?: Duration | undefined;
  /** Producers send their own watermarks, so that none is derived from their records unless `maxDelay` is given. */
  readonly watermarks?: boolean | undefined;
  /** A time or watermark further ahead of the wall clock is refused. By default 1d. */
  readonly maxAhead?: Duration | undefined;
  /** The only producers that may send. Each holds the watermark back from the start, before it has connected. */
  readonly producers?: readonly string[] | undefined;
  /** How long a producer may be quiet before it stops holding the watermark back. By default for ever. */
  readonly idle?: Duration | undefined;
  /** An id is remembered for at least this long by the wall clock, and at most half as long again. By default 7d. */
  readonly idHorizon?: Duration | undefined;
  /** Memory for the filters that spare a new id a read from disk, at three bytes an id. By default 96 MiB. */
  readonly idFilterBytes?: number | undefined;
  /**
   * Checks each value, and gives the stream its type and its values. A request with one that fails is refused, and
   * the job goes on. Without it, a value on which a handler or an aggregate throws stops the job.
   */
  readonly schema?: Schema<T> | undefined;
}

export interface CheckedOptions<T> extends Pick<GrpcSourceOptions<T>, "time" | "producers"> {
  /** Names the source in messages. */
  readonly owner: "grpcSource" | "httpSource";
  readonly check: Check<T> | undefined;
  readonly timing: SourceTiming;
  readonly timeStyle: TimeStyle;
  readonly idHorizonMs: number;
  readonly idFilterBytes: number;
  readonly traits: Omit<Source<T>, "open">;
}

const EVENT_TIME_OPTIONS = ["maxDelay", "watermarks", "maxAhead", "idle"] as const;
const OPTION_NAMES = "time timeFormat inputZone producers idHorizon idFilterBytes schema maxDelay maxAhead idle";

export function checkOptions<T>(options: GrpcSourceOptions<T>): CheckedOptions<T> {
  checkOptionNames("grpcSource", options, OPTION_NAMES.split(" "), ["timestamps", "watermarks"]);
  return checkIngestOptions("grpcSource", options);
}

/** Checks the values of the options. Their names are each source's own to check. */
export function checkIngestOptions<T>(
  owner: CheckedOptions<T>["owner"],
  options: GrpcSourceOptions<T>,
): CheckedOptions<T> {
  const { time, producers, idFilterBytes = 96 << 20 } = options;
  const isGrpc = owner === "grpcSource";
  const eventTime = time !== undefined || options.timestamps === true;
  const needsTime = EVENT_TIME_OPTIONS.find((name) => options[name] !== undefined && options[name] !== false);

  if (time === undefined && (options.timeFormat ?? options.inputZone) !== undefined) {
    throw misuse(owner, "`timeFormat` and `inputZone` need `time`");
  }
  if (needsTime && !eventTime) {
    throw misuse(
      owner,
      `\`${needsTime}\` is about event time, so it needs \`time\`${isGrpc ? " or `timestamps`" : ""}`,
    );
  }
  if (producers !== undefined && !isProducerList(producers)) {
    throw misuse(owner, `\`producers\` must be a list of 1 to ${MAX_PRODUCERS} different names`);
  }
  if (!(idFilterBytes >= 0)) throw misuse(owner, `\`idFilterBytes\` must be a number of bytes, not ${idFilterBytes}`);
  const idHorizonMs = durationMs(options.idHorizon ?? "7d", "idHorizon");
  if (idHorizonMs < 1000) {
    throw misuse(owner, "`idHorizon` must be at least 1s, and longer than any sender goes on retrying");
  }

  const maxDelay = options.watermarks ? undefined : "5s";
  const { timing, style, settings } = planTime(options, { eventTime, maxDelay });
  return {
    ...{ owner, time, timing, idHorizonMs, idFilterBytes },
    check: schemaCheck(options.schema, owner),
    producers: producers && [...producers],
    timeStyle: style,
    traits: {
      settings: {
        connector: isGrpc ? "grpc" : "http",
        ...(eventTime && { time: "sent with each record" }),
        ...settings,
      },
      finite: false,
      pushed: true,
      // The sender is told of a time that is too far ahead. A second check could disagree if the clock steps back.
      timing: { ...timing, maxAheadMs: Number.POSITIVE_INFINITY },
    },
  };
}

function isName(name: unknown): boolean {
  return typeof name === "string" && name !== "" && name.length <= MAX_NAME_LENGTH;
}

function isProducerList(names: readonly string[]): boolean {
  const fits = Array.isArray(names) && names.length > 0 && names.length <= MAX_PRODUCERS;
  return fits && names.every(isName) && new Set(names).size === names.length;
}
