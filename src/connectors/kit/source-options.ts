import { fieldProjection } from "../../formats/input/field-projection.js";
import type { Field } from "../../formats/input/fields.js";
import type { DecimalMark } from "../../formats/input/numbers.js";
import { objectProjection, type TimeOf } from "../../formats/input/object-projection.js";
import type { Projection } from "../../formats/input/record-reader.js";
import type { TimeStyle } from "../../formats/input/time/time-reader.js";
import { isCodec, type MessageCodec } from "../../formats/message-codec.js";
import type { Duration } from "../../model/duration.js";
import { checkOptionNames, misuse } from "../../model/options.js";
import type { Schema } from "../../model/schema.js";
import type { Settings } from "../../model/settings.js";
import type { SourceTiming } from "../../model/source.js";
import { schemaCheck } from "../schema-check.js";
import { fieldSettings, planTime } from "../time-options.js";
import type { Message, SourceConnector } from "./source-types.js";

/** How a message's bytes become a value. A function that throws makes a bad record. */
export type MessageFormat<M extends Message = Message> =
  "json" | "text" | "bytes" | MessageCodec<unknown> | ((bytes: Buffer, message: M) => unknown);

/**
 * The options that every source of messages takes.
 *
 * @example
 * customSource<Order>(connector, { time: "placed", maxDelay: "30s", idle: "1m", schema: Order })
 */
export interface MessageSourceOptions<T = unknown, M extends Message = Message> {
  /** By default `"json"`, in which integers past 2^53 are bigints. */
  readonly format?: MessageFormat<M> | undefined;
  /** Checks each value, and gives the stream its type and its values. One that fails is a bad record. */
  readonly schema?: Schema<T> | undefined;
  /** The stream has the messages' own keys, and needs no `keyBy`. */
  readonly keyed?: boolean | undefined;
  /** What a message with no value is: a bad record (the default), left out, or the value `null`. */
  readonly tombstones?: "reject" | "skip" | "keep" | undefined;
  /**
   * The event time: a field's dotted path, or a function that gives a `Date`, epoch milliseconds or text. By default
   * the message's own timestamp where the system has one, and otherwise the wall clock.
   */
  readonly time?: TimeOf<T> | undefined;
  /** A strftime-style pattern, or `"s"`, `"ms"`, `"us"` or `"ns"`. By default the spelling is detected. */
  readonly timeFormat?: string | undefined;
  /** The IANA zone of times that have no offset. By default UTC. */
  readonly inputZone?: string | undefined;
  /** How far out of order a partition may be. By default 5s, or with `finite`, any amount. */
  readonly maxDelay?: Duration | undefined;
  /** Where `maxDelay` applies, a record further ahead of the wall clock is a bad record. By default 1d. */
  readonly maxAhead?: Duration | undefined;
  /** How long a partition may be empty before it stops holding the watermark back. By default for ever. */
  readonly idle?: Duration | undefined;
  /** Reads up to the present end, and then closes every window. */
  readonly finite?: boolean | undefined;
  /** Reads up to the present end, and leaves windows open, so that a later run on the same state can go on. */
  readonly keepOpen?: boolean | undefined;
}

/** The options, checked. */
export interface MessagePlan<T, M extends Message = Message> {
  readonly format: MessageFormat<M>;
  readonly projection: Projection<T>;
  readonly keyed: boolean;
  readonly tombstones: "reject" | "skip" | "keep";
  /** Where event time comes from. */
  readonly clock: "value" | "message" | "wall";
  readonly timeStyle: TimeStyle;
  readonly timing: SourceTiming;
  /** What the present end of the input means: the end, a wait, or the end of this run only. */
  readonly mode: "finite" | "follow" | "keep-open";
  readonly settings: Settings;
}

const FIELDS = Symbol.for("millrace.fields");
const VALUE_OPTIONS = "format schema tombstones time timeFormat inputZone maxDelay maxAhead idle".split(" ");
const FLAGS = ["keyed", "finite", "keepOpen"];

interface FieldOptions {
  readonly [FIELDS]?: { readonly fields: readonly Field[]; readonly decimalMark: DecimalMark | undefined };
}

/** To be spread into a source's options by the command line. The values are then `FieldRow`s, as with `fieldSource`. */
export function onlyFields(fields: readonly Field[], decimalMark?: DecimalMark): object {
  return { [FIELDS]: { fields, decimalMark } } satisfies FieldOptions;
}

/** `owner` names the source in messages, and `ownOptions` are those that it reads itself. */
export function planMessages<T, M extends Message>(
  owner: string,
  options: MessageSourceOptions<T, M>,
  { timestamps = false }: Pick<SourceConnector, "timestamps">,
  ownOptions: readonly string[] = [],
): MessagePlan<T, M> {
  checkOptionNames(owner, options, [...ownOptions, ...VALUE_OPTIONS], FLAGS);
  const { format = "json", keyed = false, tombstones = "reject", time, finite, keepOpen } = options;
  if (!(typeof format === "function" || isCodec(format) || ["json", "text", "bytes"].includes(format))) {
    throw misuse(owner, '`format` must be "json", "text", "bytes", protobuf(…) or a function of the bytes');
  }
  if (typeof time === "string" && (format === "text" || format === "bytes")) {
    throw misuse(owner, `the format "${format}" has no fields, so \`time\` must be a function`);
  }
  if (!["reject", "skip", "keep"].includes(tombstones)) {
    throw misuse(owner, '`tombstones` must be "reject", "skip" or "keep"');
  }
  if (finite && keepOpen) throw misuse(owner, "`finite` and `keepOpen` cannot be used together");

  const clock = time !== undefined ? "value" : timestamps ? "message" : "wall";
  const times = planTime(options, { eventTime: clock !== "wall", maxDelay: finite ? undefined : "5s" });
  const only = (options as FieldOptions)[FIELDS];
  const projection = only
    ? (fieldProjection(only.fields, time as string | undefined, only.decimalMark) as Projection<T>)
    : objectProjection(time, schemaCheck(options.schema, owner));
  return {
    format,
    projection,
    keyed,
    tombstones,
    clock,
    timeStyle: times.style,
    timing: times.timing,
    mode: finite ? "finite" : keepOpen ? "keep-open" : "follow",
    settings: {
      ...(clock === "message" && { time: "each message's own" }),
      ...(keyed && { keyed: "true" }),
      ...times.settings,
      ...(only && fieldSettings(only.fields, only.decimalMark)),
    },
  };
}
