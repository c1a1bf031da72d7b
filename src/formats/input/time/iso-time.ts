import type { CivilTime } from "./civil-time.js";

const [PLUS, MINUS, POINT, COLON, SPACE, T, Z] = [43, 45, 46, 58, 32, 84, 90];

/**
 * The fast path beside `readSpelledTime`, for `2026-01-31T09:30:00[.fraction][Z|+01:00]`, with `T` or a space.
 * Fills `time` and returns true, or returns false for any other text.
 */
export function readIsoTime(text: string, time: CivilTime): boolean {
  if (text.length < 19 || text.charCodeAt(4) !== MINUS || text.charCodeAt(7) !== MINUS) return false;
  const separator = text.charCodeAt(10);
  if (separator !== T && separator !== SPACE) return false;
  if (text.charCodeAt(13) !== COLON || text.charCodeAt(16) !== COLON) return false;
  const century = twoDigits(text, 0);
  const year = twoDigits(text, 2);
  time.year = century * 100 + year;
  time.month = twoDigits(text, 5);
  time.day = twoDigits(text, 8);
  time.hour = twoDigits(text, 11);
  time.minute = twoDigits(text, 14);
  time.second = twoDigits(text, 17);
  if ((century | year | time.month | time.day | time.hour | time.minute | time.second) < 0) return false;

  let at = 19;
  time.millisecond = 0;
  if (at < text.length && text.charCodeAt(at) === POINT) {
    for (at++; at < text.length; at++) {
      const digit = text.charCodeAt(at) - 48;
      if (digit < 0 || digit > 9) break;
      if (at < 23) time.millisecond += digit * (at === 20 ? 100 : at === 21 ? 10 : 1);
    }
    if (at === 20) return false;
  }
  return readOffset(text, at, time);
}

function readOffset(text: string, at: number, time: CivilTime): boolean {
  const left = text.length - at;
  if (left <= 1) {
    time.offsetMs = left === 0 ? undefined : 0;
    return left === 0 || text.charCodeAt(at) === Z;
  }
  const sign = text.charCodeAt(at);
  if (left !== 6 || (sign !== PLUS && sign !== MINUS) || text.charCodeAt(at + 3) !== COLON) return false;
  const hours = twoDigits(text, at + 1);
  const minutes = twoDigits(text, at + 4);
  const offsetMs = (hours * 60 + minutes) * 60_000;
  time.offsetMs = sign === PLUS ? offsetMs : 0 - offsetMs;
  return hours >= 0 && hours <= 23 && minutes >= 0 && minutes <= 59;
}

/** -1 unless both are digits. */
function twoDigits(text: string, at: number): number {
  const tens = text.charCodeAt(at) - 48;
  const ones = text.charCodeAt(at + 1) - 48;
  return tens >= 0 && tens <= 9 && ones >= 0 && ones <= 9 ? tens * 10 + ones : -1;
}
