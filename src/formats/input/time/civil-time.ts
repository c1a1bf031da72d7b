/** A date and time as written, not yet checked. */
export interface CivilTime {
  year: number;
  month: number;
  day: number;
  hour: number;
  minute: number;
  second: number;
  millisecond: number;
  /** Local time minus UTC. Undefined when the text has no offset. */
  offsetMs: number | undefined;
}

const DAY_MS = 86_400_000;
const MONTHS = "january february march april may june july august september october november december".split(" ");

export function blankCivilTime(): CivilTime {
  return { year: 1970, month: 1, day: 1, hour: 0, minute: 0, second: 0, millisecond: 0, offsetMs: undefined };
}

/** The epoch milliseconds at which a UTC clock reads the same, or NaN if no calendar has this time. */
export function localMsOf({ year, month, day, hour, minute, second, millisecond }: CivilTime): number {
  if (!(month >= 1 && month <= 12 && day >= 1 && day <= daysIn(year, month))) return Number.NaN;
  const endOfDay = hour === 24 && minute === 0 && second === 0 && millisecond === 0;
  if (!((hour <= 23 || endOfDay) && minute <= 59 && second <= 60)) return Number.NaN;
  // A leap second stays in its minute.
  const withinMinuteMs = second === 60 ? 59_999 : second * 1000 + millisecond;
  return daysSinceEpoch(year, month, day) * DAY_MS + (hour * 60 + minute) * 60_000 + withinMinuteMs;
}

function daysIn(year: number, month: number): number {
  if (month === 2) return year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0) ? 29 : 28;
  return month === 4 || month === 6 || month === 9 || month === 11 ? 30 : 31;
}

/** Counts years from March, so that the leap day comes last. `Date.UTC` is slower, and reads year 26 as 1926. */
function daysSinceEpoch(year: number, month: number, day: number): number {
  const years = month > 2 ? year : year - 1;
  const leapDays = Math.floor(years / 4) - Math.floor(years / 100) + Math.floor(years / 400);
  const daysSinceMarch = Math.floor((153 * ((month + 9) % 12) + 2) / 5) + day - 1;
  return years * 365 + leapDays + daysSinceMarch - 719_468;
}

/** From 1 to 12 for an English month name of three letters or more; otherwise 0. */
export function monthNumber(name: string): number {
  const start = name.toLowerCase();
  return start.length < 3 ? 0 : MONTHS.findIndex((month) => month.startsWith(start)) + 1;
}

/** Digits below a millisecond are cut. */
export function fractionMs(digits: string): number {
  return Number(digits.slice(0, 3).padEnd(3, "0"));
}

/** NaN for an hour that a twelve-hour clock does not have. */
export function hourOfDay(hour: number, meridiem: string): number {
  return hour > 12 ? Number.NaN : (hour % 12) + (/^p/i.test(meridiem) ? 12 : 0);
}

/** Reads `Z`, `UTC`, `GMT`, `+1`, `+01`, `+0100` or `+01:00`. NaN for an impossible offset. */
export function offsetMsOf(text: string): number {
  const match = /([+-])(\d\d?):?(\d\d)?$/.exec(text.replace(/([+-])(\d{3})$/, "$10$2"));
  if (!match) return 0;
  const [hours, minutes] = [Number(match[2]), Number(match[3] ?? 0)];
  if (hours > 23 || minutes > 59) return Number.NaN;
  return (match[1] === "-" ? -60_000 : 60_000) * (hours * 60 + minutes) + 0;
}

/** 69 to 99 are in the 1900s, as in POSIX. */
export function fullYear(digits: string): number {
  const year = Number(digits);
  return digits.length > 2 ? year : year + (year < 69 ? 2000 : 1900);
}
