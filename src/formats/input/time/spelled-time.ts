import {
  blankCivilTime,
  type CivilTime,
  fractionMs,
  fullYear,
  hourOfDay,
  monthNumber,
  offsetMsOf,
} from "./civil-time.js";

export interface SpelledTime extends CivilTime {
  /** True for `03/04/2026`: `day` holds the first number and `month` the second, but they may be the other way. */
  eitherOrder: boolean;
}

const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +/i;
/** `Jan 31 09:30:00 UTC 2026`, whose year is moved before its clock. */
const YEAR_LAST = /^([a-z]{3} +\d\d?) (\d\d?:.*) (\d{4})$/i;

/** Each captures the year, month and day in the order named, and then the rest. */
const DATES: readonly (readonly [order: string, pattern: RegExp])[] = [
  ["ymd", /^(\d{4})[-/.](\d\d?|[a-z]{3,9})[-/.](\d\d?)(?!\d)(.*)$/i],
  ["dmy", /^(\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?([a-z]{3,9})\.?,?[-/ ]?(\d{4})(?!\d)(.*)$/i],
  ["dmy", /^(\d\d?)-([a-z]{3})-(\d\d)(?!\d)(.*)$/i],
  ["mdy", /^([a-z]{3,9})\.?[-/ ]+(\d\d?)(?:st|nd|rd|th)?,?[-/ ]+(\d{4})(?!\d)(.*)$/i],
  ["dmy", /^(\d\d?)(?:[-/]|\. ?)(\d\d?)(?:[-/]|\. ?)(\d{4})(?!\d)(.*)$/],
  ["ymd", /^((?:19|20)\d\d)(\d\d)(\d\d)($|\d{6}$|[T_ ].*$)/i],
];

const CLOCK = /^(?:[T:_]|,? +(?:at )?)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?: ?([ap])\.?m\.?)?(.*)$/i;
const COMPACT_CLOCK = /^[T_ ]?(\d\d)(\d\d)(?:(\d\d)(?:[.,](\d+))?)?()(.*)$/i;
/** A zone's name is allowed only after an offset: alone, `CST` or `IST` could be any of several. */
const OFFSET = /^ ?(Z|UTC?|GMT|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?)(?: [A-Z]{3,5}| \([^()]*\)|\[[^[\]]*\])?$/i;
const LONGEST_SPELLING = 100;

/** Reads the common spellings of a date, with or without a time. Undefined for any other text. */
export function readSpelledTime(written: string): SpelledTime | undefined {
  if (written.length > LONGEST_SPELLING) return undefined;
  const text = written
    .replace(/[\u00a0\u202f]/g, " ")
    .replace(WEEKDAY, "")
    .replace(YEAR_LAST, "$1 $3 $2");
  for (const [order, pattern] of DATES) {
    const match = pattern.exec(text);
    if (!match) continue;
    const month = match[order.indexOf("m") + 1]!;
    const named = Number.isNaN(Number(month));
    const time = blankCivilTime() as SpelledTime;
    time.year = fullYear(match[order.indexOf("y") + 1]!);
    time.month = named ? monthNumber(month) : Number(month);
    time.day = Number(match[order.indexOf("d") + 1]);
    time.eitherOrder = !named && order === "dmy";
    if (named && time.month === 0) return undefined;
    return match[4] === "" || readClock(match[4]!, time) ? time : undefined;
  }
  return undefined;
}

function readClock(text: string, time: CivilTime): boolean {
  const match = CLOCK.exec(text) ?? COMPACT_CLOCK.exec(text);
  if (!match) return false;
  const [, hour, minute, second, fraction, meridiem, rest] = match;
  time.hour = meridiem ? hourOfDay(Number(hour), meridiem) : Number(hour);
  time.minute = Number(minute);
  time.second = Number(second ?? 0);
  time.millisecond = fraction ? fractionMs(fraction) : 0;
  if (!rest) return true;
  const offset = OFFSET.exec(rest)?.[1];
  if (offset !== undefined) time.offsetMs = offsetMsOf(offset);
  return offset !== undefined;
}
