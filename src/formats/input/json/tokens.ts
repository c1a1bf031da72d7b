import { EXACT_DIGITS } from "../numbers.js";

/**
 * The byte-level steps of the JSON fast path. Each takes the index of a token and returns the index after it, or
 * `GIVE_UP`. No token runs over a line end. Every loop stops at the end of the bytes, where a read gives `undefined`
 * and every comparison fails.
 */
export const GIVE_UP = -1;

const QUOTE = 34;
const BACKSLASH = 92;
const MINUS = 45;
const PLUS = 43;
const POINT = 46;
const ZERO = 48;
const POWERS_OF_TEN = Float64Array.from({ length: EXACT_DIGITS + 1 }, (_, exponent) => Number(`1e${exponent}`));
const ESCAPE = /^(?:["\\/bfnrt]|u[\da-fA-F]{4})/;

export function holdsAt(bytes: Buffer, at: number, word: Uint8Array): boolean {
  for (let index = 0; index < word.length; index++) if (bytes[at + index] !== word[index]) return false;
  return true;
}

export function skipBlanks(bytes: Buffer, at: number): number {
  while (bytes[at] === 32) at++;
  return at;
}

/** Stops at a quote, a backslash or a control character. `view` is of the same bytes. */
export function skipPlainText(bytes: Buffer, view: DataView, at: number): number {
  for (const last = bytes.length - 4; at <= last; at += 4) {
    // Four bytes at once. Subtracting sets the top bit of the lowest byte that is zero, or below 0x20.
    const word = view.getInt32(at, true);
    const borrows = ((word ^ 0x22222222) - 0x01010101) | ((word ^ 0x5c5c5c5c) - 0x01010101) | (word - 0x20202020);
    const found = borrows & ~word & 0x80808080;
    if (found !== 0) return at + ((31 - Math.clz32(found & -found)) >> 3);
  }
  while (bytes[at]! >= 32 && bytes[at] !== QUOTE && bytes[at] !== BACKSLASH) at++;
  return at;
}

/** From a backslash in a string to after its closing quote. */
export function skipEscapedText(bytes: Buffer, view: DataView, at: number): number {
  while (bytes[at] === BACKSLASH) {
    const next = bytes[at + 1];
    const usual = next === QUOTE || next === BACKSLASH || next === 47 || next === 110;
    if (!usual && !ESCAPE.test(bytes.toString("latin1", at + 1, at + 6))) return GIVE_UP;
    at = skipPlainText(bytes, view, at + 2);
  }
  return bytes[at] === QUOTE ? at + 1 : GIVE_UP;
}

export function skipNumber(bytes: Buffer, at: number): number {
  if (bytes[at] === MINUS) at++;
  at = bytes[at] === ZERO ? at + 1 : skipDigits(bytes, at);
  if (at !== GIVE_UP && bytes[at] === POINT) at = skipDigits(bytes, at + 1);
  if (at === GIVE_UP || (bytes[at]! | 32) !== 101) return at;
  return skipDigits(bytes, bytes[at + 1] === PLUS || bytes[at + 1] === MINUS ? at + 2 : at + 1);
}

/** There must be at least one. */
function skipDigits(bytes: Buffer, start: number): number {
  let at = start;
  while (bytes[at]! >= ZERO && bytes[at]! <= ZERO + 9) at++;
  return at === start ? GIVE_UP : at;
}

/** For a safe integer that is all digits, as counts and epoch times are. Its value is put at `index` of `into`. */
export function readDigits(bytes: Buffer, view: DataView, start: number, into: Float64Array, index: number): number {
  let value = 0;
  let at = start;
  for (const last = bytes.length - 4; at <= last; at += 4) {
    const four = fourDigits(view.getInt32(at, true));
    if (four < 0) break;
    value = value * 10_000 + four;
  }
  let next = bytes[at]!;
  for (; next >= ZERO && next <= ZERO + 9; next = bytes[++at]!) value = value * 10 + (next - ZERO);
  const goesOn = next === POINT || (next | 32) === 101;
  if (at === start || goesOn || value > Number.MAX_SAFE_INTEGER) return GIVE_UP;
  into[index] = value;
  return bytes[start] === ZERO && at > start + 1 ? GIVE_UP : at;
}

/** The number that four ASCII digits spell, the first in the lowest byte; -1 if any is not a digit. */
function fourDigits(word: number): number {
  const digits = word ^ 0x30303030;
  if (((digits | (digits + 0x06060606)) & 0xf0f0f0f0) !== 0) return -1;
  const pairs = (Math.imul(digits, 10) + (digits >> 8)) & 0x00ff00ff;
  return (pairs & 0xff) * 100 + (pairs >> 16);
}

/**
 * The value of a JSON number with no exponent and few digits; otherwise NaN. Both sides of the division are exact,
 * so its result is the nearest `number`.
 */
export function shortNumber(bytes: Buffer, start: number, end: number): number {
  const negative = bytes[start] === 45;
  if (end - start > EXACT_DIGITS) return Number.NaN;
  let units = 0;
  let scale = 0;
  for (let at = negative ? start + 1 : start; at < end; at++) {
    const digit = bytes[at]! - 48;
    if (digit > 9) return Number.NaN;
    if (digit >= 0) units = units * 10 + digit;
    else scale = end - at - 1;
  }
  const magnitude = scale === 0 ? units : units / POWERS_OF_TEN[scale]!;
  return negative ? 0 - magnitude : magnitude;
}
