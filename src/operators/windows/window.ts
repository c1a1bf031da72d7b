import { type Duration, durationMs } from "../../model/duration.js";
import { MillraceError } from "../../model/errors.js";
import { checkOptionNames } from "../../model/options.js";
import { type TimeZone, timeZone } from "../../model/time-zone.js";
import { spellMs } from "../../model/wording.js";
import { type Axis, alignedClock, ELAPSED, fromMonday, inMonths, localClock } from "./axis.js";
import { Grid } from "./grid.js";

/** How records are grouped in event time. Make one with `tumbling`, `sliding`, `calendar`, `session` or `counted`. */
export interface Window {
  /** As it is stored with the job, such as `"tumbling 1m"`. */
  readonly description: string;
}

/** The operators' side of a `Window`. */
export type WindowRule = { readonly description: string } & (
  | { readonly kind: "fixed"; readonly grid: Grid }
  | ({ readonly kind: "zoned" } & ZoneRule)
  | ({ readonly kind: "session" } & SessionRule)
  | ({ readonly kind: "counted" } & CountRule)
);

export interface ZoneRule {
  zoneOf(key: string): string;
  gridIn(zone: TimeZone): Grid;
}

/** `maxLengthMs` is infinite where there is no limit. */
export interface SessionRule {
  readonly gapMs: number;
  readonly maxLengthMs: number;
}

export interface CountRule {
  readonly records: number;
  readonly maxLengthMs: number;
}

/** A duration, or a number of weeks (`"1w"`, from Monday) or calendar months (`"3mo"`, from January). */
export type WindowSize = Duration | `${number}${"w" | "mo"}`;

export interface ZoneOptions {
  /**
   * An IANA name like `"Europe/Berlin"`, whose clock the windows follow, or a function that gives each key's. The
   * default is UTC.
   */
  readonly timeZone?: string | ((key: string) => string);
}

export interface LengthOptions {
  /** A window ends at most this long after its first record, and the next record starts another. */
  readonly maxLength?: Duration;
}

/** What errors call the parts of a window. */
export interface WindowWords {
  readonly size: string;
  readonly slide: string;
  readonly timeZone: string;
}

const MAX_WINDOWS_PER_RECORD = 20_000;

const HOUR_MS = 3_600_000;
const WEEK_MS = 7 * 24 * HOUR_MS;
const MAX_COUNT = { w: 5200, mo: 1200 };
const OPTION_WORDS: WindowWords = { size: "window size", slide: "window slide", timeZone: "timeZone" };

/**
 * Windows that follow one another with no gap or overlap, aligned to the epoch or to local time.
 *
 * @example
 * clicks.window(tumbling("5m")).aggregate("per-five-minutes", { count: count() });
 */
export function tumbling(size: WindowSize, options?: ZoneOptions): Window {
  checkOptionNames("tumbling", options, ["timeZone"]);
  return fixedWindow(size, size, options?.timeZone, OPTION_WORDS);
}

/**
 * Windows of `size` that start every `slide`, which need not divide it. A record costs one update however many
 * windows it is in; that may be up to 20,000.
 *
 * @example
 * clicks.window(sliding("1h", "1m")).aggregate("last-hour", { count: count() });
 */
export function sliding(size: WindowSize, slide: WindowSize, options?: ZoneOptions): Window {
  checkOptionNames("sliding", options, ["timeZone"]);
  return fixedWindow(size, slide, options?.timeZone, OPTION_WORDS);
}

/**
 * Days from midnight, weeks from Monday or months from the first. A local day may have 23 or 25 hours.
 *
 * @example
 * usage.window(calendar("1mo", { timeZone: "Europe/Berlin" })).aggregate("invoices", { calls: count() });
 * byCustomer.window(calendar("1mo", { timeZone: (customer) => zones.get(customer) ?? "UTC" }));
 */
export function calendar(period: `${number}${"d" | "w" | "mo"}`, options?: ZoneOptions): Window {
  if (!/^\d+(d|w|mo)$/.test(period)) {
    const advice = "write it like 1d, 1w or 3mo, or use tumbling()";
    throw new MillraceError("FIX_USAGE", `calendar: "${period}" is not whole days, weeks or months; ${advice}`);
  }
  checkOptionNames("calendar", options, ["timeZone"]);
  return tumbling(period, options);
}

/**
 * Bursts of activity. A session ends one `gap` after its last record; a record at exactly that end starts a new one.
 *
 * @example
 * clicks.keyBy((click) => click.user).window(session("30m")).aggregate("visits", { pages: count() });
 */
export function session(gap: Duration, options?: LengthOptions): Window {
  checkOptionNames("session", options, ["maxLength"]);
  const gapMs = positiveMs(gap, "session gap");
  const { maxLengthMs, limit } = lengthLimit(options);
  if (maxLengthMs < gapMs) {
    const problem = `maxLength ${spellMs(maxLengthMs)} is shorter than the gap, which would then end no session`;
    throw new MillraceError("FIX_USAGE", `session: ${problem}; make it at least ${spellMs(gapMs)}`);
  }
  const rule: WindowRule = { kind: "session", description: `session ${spellMs(gapMs)}${limit}`, gapMs, maxLengthMs };
  return rule;
}

/**
 * Windows of so many records, in event-time order, each from its first record to just after its last. One that is not
 * full is produced after `maxLength`, or else at the end of the input.
 *
 * @example
 * trades.keyBy((trade) => trade.symbol).window(counted(100)).aggregate("ticks", { high: max((trade) => trade.price) });
 */
export function counted(records: number, options?: LengthOptions): Window {
  checkOptionNames("counted", options, ["maxLength"]);
  if (!(Number.isSafeInteger(records) && records >= 1)) {
    throw new MillraceError("FIX_USAGE", `counted: ${String(records)} is not a whole number of records from 1`);
  }
  const { maxLengthMs, limit } = lengthLimit(options);
  const rule: WindowRule = { kind: "counted", description: `counted ${records}${limit}`, records, maxLengthMs };
  return rule;
}

/** `limit` is how a description ends. */
function lengthLimit(options: LengthOptions | undefined): { maxLengthMs: number; limit: string } {
  if (options?.maxLength === undefined) return { maxLengthMs: Number.POSITIVE_INFINITY, limit: "" };
  const maxLengthMs = positiveMs(options.maxLength, "maxLength");
  return { maxLengthMs, limit: ` of at most ${spellMs(maxLengthMs)}` };
}

/** `length` is in months for the unit `"mo"`, and otherwise in milliseconds. */
interface Span {
  readonly unit: "ms" | "w" | "mo";
  readonly length: number;
}

export function fixedWindow(
  sizeText: string | number,
  slideText: string | number,
  zoneOption: ZoneOptions["timeZone"],
  words: WindowWords,
): WindowRule {
  const size = parseSpan(sizeText, words.size);
  const slide = parseSpan(slideText, words.slide);
  const problem = slideProblem(size, slide);
  if (problem) {
    throw new MillraceError("FIX_USAGE", `${words.size} ${sizeText} with ${words.slide} ${slideText}: ${problem}`);
  }
  const shape =
    size.length === slide.length ? `tumbling ${spell(slide)}` : `sliding ${spell(size)} every ${spell(slide)}`;
  const gridIn = (zone: TimeZone): Grid => new Grid(axisFor(size, slide, zone), size.length, slide.length);
  if (typeof zoneOption === "function") {
    return { kind: "zoned", description: `${shape} in each key's zone`, zoneOf: zoneOption, gridIn };
  }
  const zone = timeZone(zoneOption ?? "UTC", words.timeZone);
  return { kind: "fixed", description: zone.name === "UTC" ? shape : `${shape} in ${zone.name}`, grid: gridIn(zone) };
}

function slideProblem(size: Span, slide: Span): string | undefined {
  if ((size.unit === "mo") !== (slide.unit === "mo")) {
    return "months differ in length, so give both in months, or both in days (like 30d)";
  }
  if (slide.length > size.length) return "records between windows would count nowhere; make the slide at most the size";
  const windows = Math.ceil(size.length / slide.length);
  if (windows <= MAX_WINDOWS_PER_RECORD) return undefined;
  return `a record would be in ${windows} windows, and the limit is ${MAX_WINDOWS_PER_RECORD}; use a longer slide`;
}

function axisFor(size: Span, slide: Span, zone: TimeZone): Axis {
  const clock = zone.name === "UTC" ? ELAPSED : localClock(zone);
  if (slide.unit === "mo") return inMonths(clock);
  if (slide.unit === "w") return fromMonday(clock);
  // Windows of up to an hour run through a repeated hour a second time; longer ones stretch to hold it.
  return clock !== ELAPSED && size.length <= HOUR_MS ? alignedClock(zone, slide.length) : clock;
}

function parseSpan(text: string | number, setting: string): Span {
  const match = /^([\d.]+)(w|mo)$/.exec(String(text));
  if (!match) return { unit: "ms", length: positiveMs(text, setting) };
  const count = Number(match[1]);
  const unit = match[2] === "w" ? "w" : "mo";
  if (Number.isInteger(count) && count >= 1 && count <= MAX_COUNT[unit]) {
    return { unit, length: unit === "w" ? count * WEEK_MS : count };
  }
  const range = `1${unit} to ${MAX_COUNT[unit]}${unit}`;
  throw new MillraceError("FIX_USAGE", `${setting}: "${text}" must be a whole number from ${range}`);
}

function positiveMs(duration: string | number, setting: string): number {
  const ms = durationMs(duration, setting);
  if (ms === 0) throw new MillraceError("FIX_USAGE", `${setting}: must be at least 1ms`);
  return ms;
}

function spell({ unit, length }: Span): string {
  return unit === "ms" ? spellMs(length) : `${unit === "w" ? length / WEEK_MS : length}${unit}`;
}
