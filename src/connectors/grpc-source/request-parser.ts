import { Conventions } from "../../formats/input/conventions.js";
import { Fault } from "../../formats/input/fault.js";
import { objectProjection } from "../../formats/input/object-projection.js";
import type { Projection, RecordReader } from "../../formats/input/record-reader.js";
import type { Texts } from "../../formats/input/texts.js";
import { TimeReader } from "../../formats/input/time/time-reader.js";
import { MillraceError, messageOf } from "../../model/errors.js";
import { isTime } from "../../model/record.js";
import type { SourceContext } from "../../model/source.js";
import { type IngestRequest, Refusal } from "../../rpc/ingest/intake.js";
import { MAX_JSON_BYTES, MAX_NAME_LENGTH } from "../../rpc/ingest/limits.js";
import type { CheckedOptions } from "./options.js";

const NO_EVENT_TIME = "the source stamps records as they arrive; give grpcSource `time` or `timestamps`";

type Prepare = SourceContext["prepare"];

export interface Records {
  /** As `SourceContext.prepare` returned them. */
  readonly values: unknown[];
  /** Undefined when the source has no event time. */
  readonly timestamps: number[] | undefined;
}

/** Parses and checks whole requests, so that the engine is never given what it would reject. */
export class RequestParser<T> {
  readonly #options: CheckedOptions<T>;
  readonly #prepare: Prepare;
  /** Kept from request to request, for the shapes that they have learnt. */
  readonly #timed: Projection<T>;
  readonly #untimed: Projection<T>;

  constructor(options: CheckedOptions<T>, prepare: Prepare) {
    this.#options = options;
    this.#prepare = prepare;
    this.#timed = objectProjection(options.time, options.check);
    this.#untimed = objectProjection(undefined, options.check);
  }

  /** Throws a `Refusal`. */
  parse(request: IngestRequest, nowMs: number): Records {
    const { owner, time, timing, timeStyle } = this.#options;
    const conventions = new Conventions();
    const timeReader = new TimeReader(timeStyle, conventions, Number.NaN);
    const context = { columns: [], delimiter: undefined, conventions, time: timeReader };
    const reader = this.#timed.reader(context);
    const untimedReader = this.#untimed.reader(context);
    const { jsons } = request;
    const latestMs = nowMs + timing.maxAheadMs;
    const values: unknown[] = [];
    const timestamps: number[] | undefined = timing.eventTime ? [] : undefined;
    let index = 0;
    try {
      for (; index < jsons.length; index++) {
        const sentMs = request.timestamps[index];
        checkSizes(request, index);
        if (sentMs !== undefined && !timestamps) throw new Fault(`it has a timestamp, but ${NO_EVENT_TIME}`);
        if (sentMs === undefined && timestamps && time === undefined) throw new Fault("it has no timestamp");
        const value = valueAt(jsons, index, sentMs === undefined ? reader : untimedReader);
        if (conventions.doubts.length > 0) throw new Fault(`its date reads two ways; give ${owner} a \`timeFormat\``);
        timestamps?.push(checkedTime(sentMs ?? reader.timestamp, "time", latestMs));
        values.push(prepared(value, timestamps?.[index], this.#prepare));
      }
      if (request.watermarkMs !== undefined) {
        if (!timestamps) throw new Fault(`the request has a watermark, but ${NO_EVENT_TIME}`);
        checkedTime(request.watermarkMs, "watermark", latestMs);
      }
    } catch (error) {
      // The schema cannot be used. That is not the sender's mistake, and sending again would not help.
      if (MillraceError.is(error)) throw new Refusal("FAILED_PRECONDITION", error.message, index);
      if (!(error instanceof Fault)) throw error;
      throw new Refusal("INVALID_ARGUMENT", error.reason, index < jsons.length ? index : undefined);
    }
    return { values, timestamps };
  }
}

function prepared(value: unknown, timestamp: number | undefined, prepare: Prepare): unknown {
  try {
    return prepare(value, timestamp);
  } catch (error) {
    throw new Fault(messageOf(error));
  }
}

function valueAt<T>(jsons: Texts, index: number, reader: RecordReader<T>): T {
  const scanned = jsons.scan(index, reader.scanner);
  return scanned === undefined ? reader.json(jsons.at(index)) : scanned;
}

function checkSizes({ ids, jsons }: IngestRequest, index: number): void {
  if (jsons.sizeOf(index) > MAX_JSON_BYTES) {
    throw new Refusal("RESOURCE_EXHAUSTED", "its JSON is longer than the limit of 1 MiB", index);
  }
  if (ids.sizeOf(index) > MAX_NAME_LENGTH && ids.at(index).length > MAX_NAME_LENGTH) {
    throw new Refusal("RESOURCE_EXHAUSTED", `its id is longer than the limit of ${MAX_NAME_LENGTH} characters`, index);
  }
  if (jsons.sizeOf(index) === 0) throw new Fault("it has no value; set `json` or `value`");
}

function checkedTime(timeMs: number, what: string, latestMs: number): number {
  if (!isTime(timeMs)) throw new Fault(`the ${what} ${timeMs} is out of range as milliseconds since the epoch`);
  if (timeMs <= latestMs) return timeMs;
  throw new Fault(`the ${what} ${new Date(timeMs).toISOString()} is further ahead of the clock than maxAhead allows`);
}
