import type { Field } from "../formats/input/fields.js";
import type { DecimalMark } from "../formats/input/numbers.js";
import type { TimeOf } from "../formats/input/object-projection.js";
import { timeFormat } from "../formats/input/time/time-format.js";
import type { TimeStyle } from "../formats/input/time/time-reader.js";
import { type Duration, durationMs } from "../model/duration.js";
import { MillraceError } from "../model/errors.js";
import type { Settings } from "../model/settings.js";
import type { SourceTiming } from "../model/source.js";
import { timeZone } from "../model/time-zone.js";

interface TimeOptions {
  readonly time?: TimeOf<never> | undefined;
  readonly timeFormat?: string | undefined;
  readonly inputZone?: string | undefined;
  readonly maxDelay?: Duration | undefined;
  readonly maxAhead?: Duration | undefined;
  readonly idle?: Duration | undefined;
}

export interface TimePlan {
  readonly timing: SourceTiming;
  readonly style: TimeStyle;
  readonly settings: Settings;
}

/** Checks the options about time, which all sources share. `defaults.maxDelay` applies only to event time. */
export function planTime(
  options: TimeOptions,
  defaults: { readonly eventTime: boolean; readonly maxDelay: Duration | undefined },
): TimePlan {
  const { time, timeFormat: format, idle } = options;
  const { eventTime } = defaults;
  if (time !== undefined && typeof time !== "function" && (typeof time !== "string" || time === "")) {
    throw new MillraceError("FIX_USAGE", "--time (time) needs a field's name");
  }
  if (time === undefined && format !== undefined)
    throw new MillraceError("FIX_USAGE", "--time-format (timeFormat) needs --time (time)");
  const maxDelay = options.maxDelay ?? (eventTime ? defaults.maxDelay : undefined);
  const zone = timeZone(options.inputZone ?? "UTC", "--input-zone (inputZone)");
  return {
    timing: {
      eventTime,
      maxDelayMs: maxDelay === undefined ? undefined : durationMs(maxDelay, "--max-delay (maxDelay)"),
      maxAheadMs: durationMs(options.maxAhead ?? "1d", "--max-ahead (maxAhead)"),
      idleMs: idle === undefined ? undefined : durationMs(idle, "--idle (idle)"),
    },
    style: { format: format === undefined ? undefined : timeFormat(String(format)), zone },
    settings: {
      ...(time !== undefined && { time: typeof time === "string" ? time : "a function", "input zone": zone.name }),
      ...(format !== undefined && { "time format": format }),
    },
  };
}

/** The settings of a source that reads only `fields`. */
export function fieldSettings(fields: readonly Field[], decimalMark: DecimalMark | undefined): Settings {
  if (decimalMark !== undefined && decimalMark !== "." && decimalMark !== ",") {
    throw new MillraceError("FIX_USAGE", `--decimal-mark: "${decimalMark}" is neither "." nor ","`);
  }
  return {
    fields: fields.map(({ path, as }) => `${path} as ${as}`).join(", "),
    ...(decimalMark && { "decimal mark": decimalMark }),
  };
}
