import { MAX_NESTING } from "../limits.js";

/** What the scanner found for a field. */
export const ABSENT = 0;
/** A string without escapes; the span leaves out its quotes. */
export const STRING = 1;
/** A string with escapes; the span takes in its quotes. */
export const ESCAPED_STRING = 2;
export const NUMBER = 3;
export const BOOLEAN = 4;
export const NULL = 5;
const CONTAINER = 6;

/** A key that leads to a field in use. */
interface Member {
  readonly key: Uint8Array;
  /** The field that ends here, or -1. */
  slot: number;
  readonly members: Member[];
  /** The number of the last scan that met this key. */
  metInScan: number;
}

const GIVE_UP = -1;
const NO_MEMBERS: readonly Member[] = [];
const [QUOTE, BACKSLASH, COMMA, COLON, MINUS, PLUS, POINT, ZERO] = [34, 92, 44, 58, 45, 43, 46, 48] as const;
const [OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET] = [123, 125, 91, 93] as const;
const [TRUE, FALSE, NULL_WORD] = ["true", "false", "null"].map((word) => Buffer.from(word)) as [Buffer, Buffer, Buffer];
const ESCAPE = /^(?:["\\/bfnrt]|u[\da-fA-F]{4})/;

/**
 * The fast path beside `parseJsonAsWritten`: checks one JSON object and notes where the fields in use lie, making
 * no object or string. It gives up on invalid JSON and on anything unusual (a repeated or escaped key, a path through
 * an array, a line break), and then the plain path decides.
 *
 * Each method takes the index of a token and returns the index after it, or `GIVE_UP`. No token runs over a line
 * end, and every loop stops at the end of the bytes, where a read gives `undefined` and every comparison fails.
 */
export class FieldScanner {
  /** By slot, the index of a field's path in `paths`. */
  readonly kinds: Uint8Array;
  readonly starts: Int32Array;
  readonly ends: Int32Array;
  private readonly root: Member[] = [];
  private scans = 0;
  /** Of the value last scanned. */
  private kind = ABSENT;

  /** The paths must be distinct. */
  constructor(paths: readonly string[]) {
    this.kinds = new Uint8Array(paths.length);
    this.starts = new Int32Array(paths.length);
    this.ends = new Int32Array(paths.length);
    paths.forEach((path, slot) => {
      this.memberAt([path]).slot = slot;
      this.memberAt(path.split(".")).slot = slot;
    });
  }

  /** Returns the index after the object at `start` and any blanks behind it, or -1. */
  scan(bytes: Buffer, start: number): number {
    for (let slot = 0; slot < this.kinds.length; slot++) this.kinds[slot] = ABSENT;
    this.scans++;
    if (bytes[start] !== OPEN_BRACE) return GIVE_UP;
    const end = this.object(bytes, start, this.root, 1);
    return end === GIVE_UP ? GIVE_UP : skipBlanks(bytes, end);
  }

  private memberAt(steps: readonly string[], members = this.root): Member {
    const key = Buffer.from(steps[0]!);
    let member = members.find((other) => key.equals(other.key));
    if (!member) {
      member = { key, slot: -1, members: [], metInScan: 0 };
      members.push(member);
    }
    return steps.length > 1 ? this.memberAt(steps.slice(1), member.members) : member;
  }

  private object(bytes: Buffer, start: number, members: readonly Member[], depth: number): number {
    let at = skipBlanks(bytes, start + 1);
    if (bytes[at] === CLOSE_BRACE) return at + 1;
    for (;;) {
      if (bytes[at] !== QUOTE) return GIVE_UP;
      const keyStart = at + 1;
      at = skipPlainText(bytes, keyStart);
      if (bytes[at] !== QUOTE) return GIVE_UP;
      const member = memberNamed(members, bytes, keyStart, at);
      at = skipBlanks(bytes, at + 1);
      if (bytes[at] !== COLON) return GIVE_UP;

      const valueStart = skipBlanks(bytes, at + 1);
      at = this.value(bytes, valueStart, member === undefined ? NO_MEMBERS : member.members, depth);
      if (at === GIVE_UP || (member !== undefined && !this.note(member, valueStart, at))) return GIVE_UP;

      at = skipBlanks(bytes, at);
      if (bytes[at] !== COMMA) return bytes[at] === CLOSE_BRACE ? at + 1 : GIVE_UP;
      at = skipBlanks(bytes, at + 1);
    }
  }

  private note(member: Member, start: number, end: number): boolean {
    if (member.metInScan === this.scans) return false;
    member.metInScan = this.scans;
    const { slot } = member;
    if (slot < 0) return true;
    if (this.kind === CONTAINER || this.kinds[slot] !== ABSENT) return false;
    const quote = this.kind === STRING ? 1 : 0;
    this.kinds[slot] = this.kind;
    this.starts[slot] = start + quote;
    this.ends[slot] = end - quote;
    return true;
  }

  private value(bytes: Buffer, at: number, members: readonly Member[], depth: number): number {
    const first = bytes[at]!;
    if (first === QUOTE) {
      const end = skipPlainText(bytes, at + 1);
      this.kind = bytes[end] === QUOTE ? STRING : ESCAPED_STRING;
      return this.kind === STRING ? end + 1 : skipEscapedText(bytes, end);
    }
    if (isDigit(first) || first === MINUS) {
      this.kind = NUMBER;
      return skipNumber(bytes, at);
    }
    return this.wordOrContainer(bytes, at, members, depth);
  }

  private wordOrContainer(bytes: Buffer, at: number, members: readonly Member[], depth: number): number {
    const first = bytes[at];
    if (first !== OPEN_BRACE && first !== OPEN_BRACKET) {
      const word = first === TRUE[0] ? TRUE : first === FALSE[0] ? FALSE : NULL_WORD;
      this.kind = word === NULL_WORD ? NULL : BOOLEAN;
      return holdsAt(bytes, at, word) ? at + word.length : GIVE_UP;
    }
    if (depth === MAX_NESTING || (first === OPEN_BRACKET && members.length > 0)) return GIVE_UP;
    const end = first === OPEN_BRACE ? this.object(bytes, at, members, depth + 1) : this.array(bytes, at, depth + 1);
    this.kind = CONTAINER;
    return end;
  }

  private array(bytes: Buffer, start: number, depth: number): number {
    let at = skipBlanks(bytes, start + 1);
    if (bytes[at] === CLOSE_BRACKET) return at + 1;
    for (;;) {
      at = this.value(bytes, at, NO_MEMBERS, depth);
      if (at === GIVE_UP) return GIVE_UP;
      at = skipBlanks(bytes, at);
      if (bytes[at] !== COMMA) return bytes[at] === CLOSE_BRACKET ? at + 1 : GIVE_UP;
      at = skipBlanks(bytes, at + 1);
    }
  }
}

function memberNamed(members: readonly Member[], bytes: Buffer, start: number, end: number): Member | undefined {
  for (let index = 0; index < members.length; index++) {
    const member = members[index]!;
    if (member.key.length === end - start && holdsAt(bytes, start, member.key)) return member;
  }
  return undefined;
}

function holdsAt(bytes: Buffer, at: number, word: Uint8Array): boolean {
  for (let index = 0; index < word.length; index++) if (bytes[at + index] !== word[index]) return false;
  return true;
}

function isDigit(byte: number): boolean {
  return byte >= ZERO && byte <= ZERO + 9;
}

function skipBlanks(bytes: Buffer, at: number): number {
  while (bytes[at] === 32) at++;
  return at;
}

/** Stops at a quote, a backslash or a control character. */
function skipPlainText(bytes: Buffer, at: number): number {
  for (; ; at++) {
    const byte = bytes[at]!;
    if (!(byte >= 32) || byte === QUOTE || byte === BACKSLASH) return at;
  }
}

function skipEscapedText(bytes: Buffer, at: number): number {
  while (bytes[at] === BACKSLASH) {
    const next = bytes[at + 1];
    const usual = next === QUOTE || next === BACKSLASH || next === 47 || next === 110;
    if (!usual && !ESCAPE.test(bytes.toString("latin1", at + 1, at + 6))) return GIVE_UP;
    at = skipPlainText(bytes, at + 2);
  }
  return bytes[at] === QUOTE ? at + 1 : GIVE_UP;
}

function skipNumber(bytes: Buffer, at: number): number {
  if (bytes[at] === MINUS) at++;
  at = bytes[at] === ZERO ? at + 1 : skipDigits(bytes, at);
  if (at !== GIVE_UP && bytes[at] === POINT) at = skipDigits(bytes, at + 1);
  if (at === GIVE_UP || (bytes[at]! | 32) !== 101) return at;
  return skipDigits(bytes, bytes[at + 1] === PLUS || bytes[at + 1] === MINUS ? at + 2 : at + 1);
}

/** There must be at least one. */
function skipDigits(bytes: Buffer, start: number): number {
  let at = start;
  while (isDigit(bytes[at]!)) at++;
  return at === start ? GIVE_UP : at;
}
