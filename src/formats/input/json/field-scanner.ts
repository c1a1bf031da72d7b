import { viewOf } from "../../../model/bytes.js";
import { MAX_NESTING } from "../limits.js";
import { fieldsSource, type Hole, LONGEST_RECORD_CHARS, MOST_VALUES, type Sample } from "./compile-shape.js";
import { Shapes } from "./shapes.js";
import { GIVE_UP, holdsAt, readDigits, skipBlanks, skipEscapedText, skipNumber, skipPlainText } from "./tokens.js";

/** What the scanner found for a field. */
export const ABSENT = 0;
export const NULL = 1;
/** A string with escapes; the span takes in its quotes. */
export const ESCAPED_STRING = 2;
/** A string without escapes; the span leaves out its quotes. */
export const STRING = 3;
/** A safe integer that is all digits; its value is in `integers`. */
export const INTEGER = 4;
export const NUMBER = 5;
const BOOLEAN = 6;

/** A key that leads to a field in use. */
interface Member {
  readonly key: Uint8Array;
  /** The field that ends here, or -1. */
  slot: number;
  readonly members: Member[];
  /** The number of the last walk that met this key. */
  metInWalk: number;
}

const QUOTE = 34;
const COMMA = 44;
const COLON = 58;
const OPEN_BRACE = 123;
const CLOSE_BRACE = 125;
const OPEN_BRACKET = 91;
const CLOSE_BRACKET = 93;
const WORDS = ["null", "true", "false"].map((word) => Buffer.from(word));
const NO_MEMBERS: readonly Member[] = [];

/**
 * The fast path beside `parseJsonAsWritten`: checks one JSON object and notes where the fields in use lie, making
 * no object or string. It tries the shapes of earlier records, and failing that walks the object. It gives up on
 * invalid JSON and on anything unusual (a repeated or escaped key, a path through an array, a line break), and then
 * the plain path decides. Its methods keep the rules of `tokens.ts`.
 */
export class FieldScanner {
  /** By slot, the index of a field's path in `paths`. */
  readonly kinds: Uint8Array;
  readonly starts: Int32Array;
  readonly ends: Int32Array;
  /** The last is for fields that are not in use. */
  readonly integers: Float64Array;
  /** Of the bytes last scanned. */
  view: DataView = new DataView(new ArrayBuffer(0));
  bytes: Buffer = Buffer.alloc(0);
  private readonly root: Member[] = [];
  private readonly shapes = new Shapes<FieldScanner, number>();
  /** Of the record being walked, if its shape is to be learnt. */
  private holes: Hole[] | undefined;
  private walks = 0;

  /** The paths must be distinct. */
  constructor(paths: readonly string[]) {
    this.kinds = new Uint8Array(paths.length);
    this.starts = new Int32Array(paths.length);
    this.ends = new Int32Array(paths.length);
    this.integers = new Float64Array(paths.length + 1);
    paths.forEach((path, slot) => {
      this.memberAt([path]).slot = slot;
      this.memberAt(path.split(".")).slot = slot;
    });
  }

  pointAt(bytes: Buffer): void {
    if (bytes === this.bytes) return;
    this.bytes = bytes;
    this.view = viewOf(bytes);
  }

  /** Returns the index after the object at `start`, or -1. */
  scan(bytes: Buffer, start: number): number {
    const { shapes } = this;
    this.pointAt(bytes);
    const end = shapes.areWorthTrying() ? shapes.read(this, start) : undefined;
    if (end !== undefined) return end;
    const sample = shapes.isLessonDue() ? this.sampleAt(bytes, start) : undefined;
    if (sample) shapes.learn(fieldsSource(sample, this.kinds.length));
    return this.walk(bytes, start);
  }

  /** The object at `start`, if its shape can be compiled. Precondition: the scanner points at the bytes. */
  sampleAt(bytes: Buffer, start: number): Sample | undefined {
    const holes: Hole[] = [];
    this.holes = holes;
    const end = this.walk(bytes, start);
    this.holes = undefined;
    if (end === GIVE_UP || holes.length > MOST_VALUES || end - start > LONGEST_RECORD_CHARS) return undefined;
    return {
      record: bytes.subarray(start, end),
      holes: holes.map(([from, to, slot]) => [from - start, to - start, slot]),
    };
  }

  /** Scans any scalar, and a string fastest. Compiled shapes call this and the next by name. */
  likelyString(bytes: Buffer, start: number, slot: number): number {
    if (bytes[start] !== QUOTE) return this.likelyInteger(bytes, start, slot);
    const end = skipPlainText(bytes, this.view, start + 1);
    if (bytes[end] === QUOTE) return this.note(slot, STRING, start + 1, end) + 1;
    return this.note(slot, ESCAPED_STRING, start, skipEscapedText(bytes, this.view, end));
  }

  /** Scans any scalar, and a whole number fastest. */
  likelyInteger(bytes: Buffer, start: number, slot: number): number {
    const end = readDigits(bytes, this.view, start, this.integers, slot < 0 ? this.kinds.length : slot);
    if (end !== GIVE_UP) return this.note(slot, INTEGER, start, end);
    const first = bytes[start]!;
    if (first === QUOTE) return this.likelyString(bytes, start, slot);
    if (first <= 57) return this.note(slot, NUMBER, start, skipNumber(bytes, start));
    const word = WORDS[first === 110 ? 0 : first === 116 ? 1 : 2]!;
    if (!holdsAt(bytes, start, word)) return GIVE_UP;
    return this.note(slot, first === 110 ? NULL : BOOLEAN, start, start + word.length);
  }

  private walk(bytes: Buffer, start: number): number {
    if (bytes[start] !== OPEN_BRACE) return GIVE_UP;
    for (let slot = 0; slot < this.kinds.length; slot++) this.kinds[slot] = ABSENT;
    this.walks++;
    return this.object(bytes, start, this.root, 1);
  }

  private memberAt(steps: readonly string[], members = this.root): Member {
    const key = Buffer.from(steps[0]!);
    let member = members.find((other) => key.equals(other.key));
    if (!member) {
      member = { key, slot: -1, members: [], metInWalk: 0 };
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
      at = skipPlainText(bytes, this.view, keyStart);
      const member = memberNamed(members, bytes, keyStart, at);
      if (bytes[at] !== QUOTE || member?.metInWalk === this.walks) return GIVE_UP;
      if (member) member.metInWalk = this.walks;
      at = skipBlanks(bytes, at + 1);
      if (bytes[at] !== COLON) return GIVE_UP;

      at = this.value(bytes, skipBlanks(bytes, at + 1), member, depth);
      if (at === GIVE_UP) return GIVE_UP;
      at = skipBlanks(bytes, at);
      if (bytes[at] !== COMMA) return bytes[at] === CLOSE_BRACE ? at + 1 : GIVE_UP;
      at = skipBlanks(bytes, at + 1);
    }
  }

  private array(bytes: Buffer, start: number, depth: number): number {
    let at = skipBlanks(bytes, start + 1);
    if (bytes[at] === CLOSE_BRACKET) return at + 1;
    for (;;) {
      at = this.value(bytes, at, undefined, depth);
      if (at === GIVE_UP) return GIVE_UP;
      at = skipBlanks(bytes, at);
      if (bytes[at] !== COMMA) return bytes[at] === CLOSE_BRACKET ? at + 1 : GIVE_UP;
      at = skipBlanks(bytes, at + 1);
    }
  }

  private value(bytes: Buffer, at: number, member: Member | undefined, depth: number): number {
    const slot = member ? member.slot : -1;
    const first = bytes[at];
    if (first === OPEN_BRACE || first === OPEN_BRACKET) {
      if (depth === MAX_NESTING || slot >= 0) return GIVE_UP;
      if (first === OPEN_BRACE) return this.object(bytes, at, member ? member.members : NO_MEMBERS, depth + 1);
      return member ? GIVE_UP : this.array(bytes, at, depth + 1);
    }
    if (slot >= 0 && this.kinds[slot] !== ABSENT) return GIVE_UP;
    const end = this.likelyString(bytes, at, slot);
    this.holes?.push([at, end, slot]);
    return end;
  }

  private note(slot: number, kind: number, start: number, end: number): number {
    if (slot >= 0) {
      this.kinds[slot] = kind;
      this.starts[slot] = start;
      this.ends[slot] = end;
    }
    return end;
  }
}

function memberNamed(members: readonly Member[], bytes: Buffer, start: number, end: number): Member | undefined {
  for (let index = 0; index < members.length; index++) {
    const member = members[index]!;
    if (member.key.length === end - start && holdsAt(bytes, start, member.key)) return member;
  }
  return undefined;
}
