import type { Check, TimeOf } from "../../formats/input/object-projection.js";
import { timeFormat } from "../../formats/input/time/time-format.js";
import type { TimeStyle } from "../../formats/input/time/time-reader.js";
import { type Duration, durationMs } from "../../model/duration.js";
import { MillraceError } from "../../model/errors.js";
import type { Schema } from "../../model/schema.js";
import type { Settings } from "../../model/settings.js";
import type { SourceTiming } from "../../model/source.js";
import { timeZone } from "../../model/time-zone.js";
import { MAX_NAME_LENGTH, MAX_PRODUCERS } from "../../rpc/ingest/limits.js";
import { schemaCheck } from "../schema-check.js";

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
  /** Memory for the filters that spare a new id a read from disk, at two bytes an id. By default 64 MiB. */
  readonly idFilterBytes?: number | undefined;
  /**
   * Checks each value, and gives the stream its type and its values. A request with one that fails is refused, and
   * the job goes on. Without it, a value on which a handler or an aggregate throws stops the job.
   */
  readonly schema?: Schema<T> | undefined;
}

export interface CheckedOptions<T> extends Pick<GrpcSourceOptions<T>, "time" | "producers"> {
  readonly check: Check<T> | undefined;
  readonly timing: SourceTiming;
  readonly timeStyle: TimeStyle;
  readonly idHorizonMs: number;
  readonly idFilterBytes: number;
  readonly settings: Settings;
}

const EVENT_TIME_OPTIONS = ["maxDelay", "watermarks", "maxAhead", "idle"] as const;
const OPTION_NAMES: readonly string[] = [
  ..."time timeFormat inputZone timestamps producers idHorizon idFilterBytes schema".split(" "),
  ...EVENT_TIME_OPTIONS,
];

export function checkOptions<T>(options: GrpcSourceOptions<T>): CheckedOptions<T> {
  const { time, producers, idle, idFilterBytes = 64 << 20 } = options;
  const eventTime = time !== undefined || options.timestamps === true;
  const unknown = Object.keys(options).find((name) => !OPTION_NAMES.includes(name));
  const needsTime = EVENT_TIME_OPTIONS.find((name) => options[name] !== undefined && options[name] !== false);

  if (unknown) throw misuse(`there is no option "${unknown}"; the options are ${OPTION_NAMES.join(", ")}`);
  if (time !== undefined && typeof time !== "function" && !isName(time)) throw misuse("`time` needs a field's name");
  if (time === undefined && (options.timeFormat ?? options.inputZone) !== undefined) {
    throw misuse("`timeFormat` and `inputZone` need `time`");
  }
  if (needsTime && !eventTime)
    throw misuse(`\`${needsTime}\` is about event time, so it needs \`time\` or \`timestamps\``);
  if (producers !== undefined && !isProducerList(producers)) {
    throw misuse(`\`producers\` must be a list of 1 to ${MAX_PRODUCERS} different names`);
  }
  if (!(idFilterBytes >= 0)) throw misuse(`\`idFilterBytes\` must be a number of bytes, not ${idFilterBytes}`);
  const idHorizonMs = durationMs(options.idHorizon ?? "7d", "idHorizon");
  if (idHorizonMs < 1000) throw misuse("`idHorizon` must be at least 1s, and longer than any sender goes on retrying");

  const maxDelay = options.maxDelay ?? (eventTime && !options.watermarks ? "5s" : undefined);
  const zone = timeZone(options.inputZone ?? "UTC", "inputZone");
  return {
    time,
    check: schemaCheck(options.schema, "gRPC source"),
    producers: producers && [...producers],
    idHorizonMs,
    idFilterBytes,
    timing: {
      eventTime,
      maxDelayMs: maxDelay === undefined ? undefined : durationMs(maxDelay, "maxDelay"),
      maxAheadMs: durationMs(options.maxAhead ?? "1d", "maxAhead"),
      idleMs: idle === undefined ? undefined : durationMs(idle, "idle"),
    },
    timeStyle: { format: options.timeFormat === undefined ? undefined : timeFormat(String(options.timeFormat)), zone },
    settings: {
      connector: "grpc",
      ...(eventTime && { time: typeof time === "function" ? "a function" : (time ?? "sent with each record") }),
      ...(time !== undefined && { "input zone": zone.name }),
      ...(options.timeFormat !== undefined && { "time format": options.timeFormat }),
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

function misuse(problem: string): MillraceError {
  return new MillraceError("FIX_USAGE", `gRPC source: ${problem}`);
}
