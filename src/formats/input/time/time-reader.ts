import { isTime } from "../../../model/record.js";
import type { TimeZone } from "../../../model/time-zone.js";
import type { Conventions } from "../conventions.js";
import { Fault, quoted } from "../fault.js";
import { blankCivilTime, type CivilTime, localMsOf } from "./civil-time.js";
import { type EpochUnit, epochIntegerMs, epochTextMs, epochUnitOf } from "./epoch-time.js";
import { readIsoTime } from "./iso-time.js";
import { readSpelledTime } from "./spelled-time.js";
import { TIME_FORMAT_OPTION, type TimeFormat } from "./time-format.js";

export interface TimeStyle {
  /** Undefined detects the spelling. */
  readonly format: TimeFormat | undefined;
  /** For times with no offset. */
  readonly zone: TimeZone;
}

const NUMBER = /^[+-]?\d+(?:\.\d*)?(?:[eE][+-]?\d+)?$/;
const DATE_ORDER = "date order";
const ORDER_EXAMPLES = 'such as "%d/%m/%Y %H:%M" or "%m/%d/%Y %H:%M"';

/** Turns the times of one partition's records, in order, into timestamps. Throws a `Fault` for a bad one. */
export class TimeReader {
  /** The timestamp of the partition's previous record, or NaN. It decides between the readings of a repeated hour. */
  previous = Number.NaN;
  private readonly scratch = blankCivilTime();

  constructor(
    private readonly style: TimeStyle,
    private readonly conventions: Conventions,
    previous: number,
  ) {
    this.previous = previous;
  }

  /** The same as `read(String(count))`, for a safe integer. */
  readInteger(count: number): number {
    const unit = this.style.format ? this.style.format.unit : epochUnitOf(count);
    const timestamp = unit ? epochIntegerMs(count, unit) : Number.NaN;
    return isTime(timestamp) ? timestamp : this.read(String(count));
  }

  read(written: string): number {
    const format = this.style.format;
    if (!format && readIsoTime(written, this.scratch)) return this.instantOf(this.scratch, written);
    const text = written.trim();
    if (text === "") throw new Fault("the time is empty");
    if (!format) return this.detect(text);
    if (format.unit && NUMBER.test(text)) return this.readEpoch(text, format.unit);
    const time = format.unit ? undefined : format.read(text);
    if (!time) throw new Fault(`${quoted(text)} does not match ${TIME_FORMAT_OPTION} ${quoted(format.text)}`);
    return this.instantOf(time, text);
  }

  private detect(text: string): number {
    const numeric = NUMBER.test(text);
    const unit = numeric ? epochUnitOf(Number(text)) : undefined;
    if (unit) return this.readEpoch(text, unit);
    const time = readSpelledTime(text);
    if (!time) {
      const problem = numeric
        ? `is a number whose unit is unclear; give s, ms, us or ns as ${TIME_FORMAT_OPTION}`
        : `is not a time in a known spelling; describe it with ${TIME_FORMAT_OPTION}, ${ORDER_EXAMPLES}`;
      throw new Fault(`${quoted(text)} ${problem}`);
    }
    if (time.eitherOrder && this.isMonthFirst(time, text)) [time.day, time.month] = [time.month, time.day];
    return this.instantOf(time, text);
  }

  private isMonthFirst(time: CivilTime, text: string): boolean {
    const { day: first, month: second } = time;
    if (first === second || Math.min(first, second) > 12 || Math.min(first, second) === 0) return false;
    if (Math.max(first, second) > 12) {
      const shown = first > 12 ? "day" : "month";
      if (Math.max(first, second) > 31 || this.conventions.settle(DATE_ORDER, shown) === shown)
        return shown === "month";
      throw new Fault(`${quoted(text)} has the ${shown} first, unlike an earlier date in the file`);
    }
    const order = this.conventions.settled[DATE_ORDER];
    if (order === undefined) {
      const problem = "could have the day or the month first, and no other date in the file tells";
      this.conventions.doubt(
        DATE_ORDER,
        `${quoted(text)} ${problem}; say which with ${TIME_FORMAT_OPTION}, ${ORDER_EXAMPLES}`,
      );
    }
    return order === "month";
  }

  private readEpoch(text: string, unit: EpochUnit): number {
    const timestamp = epochTextMs(text, unit);
    if (!isTime(timestamp)) throw new Fault(`${quoted(text)} is out of range as a time in ${unit}`);
    return timestamp;
  }

  private instantOf(time: CivilTime, text: string): number {
    const localMs = localMsOf(time);
    if (Number.isNaN(localMs + (time.offsetMs ?? 0))) throw new Fault(`${quoted(text)} is not a date`);
    if (time.offsetMs !== undefined) return localMs - time.offsetMs;
    const zone = this.style.zone;
    if (zone.name === "UTC") return localMs;
    const instants = zone.instantsAt(localMs);
    if (instants.length < 2) return instants[0] ?? zone.resolve(localMs);
    const [earlier, later] = instants as [number, number];
    return Math.abs(later - this.previous) < Math.abs(earlier - this.previous) ? later : earlier;
  }
}
