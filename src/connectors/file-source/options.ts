import { INPUT_FORMATS, type InputFormat } from "../../formats/input/layout.js";
import type { TimeOf } from "../../formats/input/object-projection.js";
import type { TimeStyle } from "../../formats/input/time/time-reader.js";
import type { Duration } from "../../model/duration.js";
import { MillraceError } from "../../model/errors.js";
import { checkOptionNames } from "../../model/options.js";
import type { Schema } from "../../model/schema.js";
import type { Settings } from "../../model/settings.js";
import type { SourceTiming } from "../../model/source.js";
import { planTime } from "../time-options.js";

/**
 * How `fileSource` reads its files.
 *
 * @example
 * fileSource<Order>("orders.csv", { time: "placed", timeFormat: "%d/%m/%Y %H:%M", inputZone: "Europe/Berlin" })
 */
export interface FileSourceOptions<T = unknown> {
  /**
   * The event time: a field's dotted path, or a function that gives a `Date`, epoch milliseconds or text.
   * Without it, records are stamped with the wall clock.
   */
  readonly time?: TimeOf<T> | undefined;
  /** Checks each record, and gives the stream its type and its values. A record that fails is a bad record. */
  readonly schema?: Schema<T> | undefined;
  /** A strftime-style pattern, or `"s"`, `"ms"`, `"us"` or `"ns"`. By default the spelling is detected. */
  readonly timeFormat?: string | undefined;
  /** The IANA zone of times that have no offset. By default UTC. */
  readonly inputZone?: string | undefined;
  /** By default each file's format is detected. */
  readonly format?: InputFormat | undefined;
  /** The dotted path of the array of records inside a JSON document. */
  readonly records?: string | undefined;
  /** How far out of order a file may be. By default 5s with `follow` or `keepOpen`; otherwise nothing is late. */
  readonly maxDelay?: Duration | undefined;
  /** Where `maxDelay` applies, a record further ahead of the wall clock is a bad record. By default 1d. */
  readonly maxAhead?: Duration | undefined;
  /** How long a file may be quiet before it stops holding the watermark back. By default for ever. */
  readonly idle?: Duration | undefined;
  /** Waits for more lines and more files, across rotation and truncation. */
  readonly follow?: boolean | undefined;
  /** Stops at the end of the input with windows still open, so that a later run on the same state can go on. */
  readonly keepOpen?: boolean | undefined;
}

/** What the end of the input means: the end, a wait, or the end of this run only. */
export type Mode = "finite" | "follow" | "keep-open";

export interface CheckedOptions {
  readonly paths: readonly string[];
  readonly mode: Mode;
  readonly timing: SourceTiming;
  readonly time: TimeStyle;
  readonly settings: Settings;
}

const OPTION_NAMES = "time schema timeFormat inputZone format records maxDelay maxAhead idle".split(" ");

export function checkOptions<T>(paths: string | readonly string[], options: FileSourceOptions<T>): CheckedOptions {
  const list = typeof paths === "string" ? [paths] : paths;
  const { time, records, format, follow, keepOpen } = options;
  const isName = (name: unknown): boolean => typeof name === "string" && name !== "";

  demand(Array.isArray(list) && list.length > 0 && list.every(isName), "name at least one input file, folder or glob");
  checkOptionNames("fileSource", options, OPTION_NAMES, ["follow", "keepOpen"]);
  demand(!(follow && keepOpen), "--follow (follow) and --keep-open (keepOpen) cannot be used together");
  demand(
    !format || INPUT_FORMATS.includes(format),
    `--format (format): "${format}" is not one of ${INPUT_FORMATS.join(", ")}`,
  );
  demand(records === undefined || isName(records), "--records (records) needs the path of an array");
  demand(!records || !format || format === "json", `--records (records) is for the json format, not ${format}`);

  const mode = follow ? "follow" : keepOpen ? "keep-open" : "finite";
  const maxDelay = mode === "finite" ? undefined : "5s";
  const { timing, style, settings } = planTime(options, { eventTime: time !== undefined, maxDelay });
  return {
    paths: [...list],
    mode,
    timing,
    time: style,
    settings: { ...settings, ...(records !== undefined && { records }) },
  };
}

function demand(holds: boolean, message: string): void {
  if (!holds) throw new MillraceError("FIX_USAGE", message);
}
