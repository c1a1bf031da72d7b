import { MillraceError } from "../../../model/errors.js";
import { quoted, quotedList } from "../fault.js";
import { MAX_RECORD_BYTES, RECORD_TOO_LONG } from "../limits.js";
import type { Framed } from "../line-framer.js";
import type { Slice } from "../slice.js";

/** Where a reader stands in a JSON document, between two tokens. */
export interface DocumentState {
  /** How many objects on the way to the records are open. */
  readonly depth: number;
  readonly inRecords: boolean;
  /** How many brackets are open in a value that is being passed over. */
  readonly skipDepth: number;
  /** Until the records are found: the paths passed over, for the message if they never are. */
  readonly passed: readonly string[] | undefined;
}

export const DOCUMENT_START: DocumentState = { depth: 0, inRecords: false, skipDepth: 0, passed: [] };

const [QUOTE, BACKSLASH, COMMA, COLON, LF] = [34, 92, 44, 58, 10] as const;
const [OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET] = [123, 125, 91, 93] as const;
const INCOMPLETE = -1;

/**
 * Finds the records of JSON documents of any size: the items of the array at `path`, or with no path the items of
 * top-level arrays and top-level objects themselves. It only finds their bounds; each record is checked as it is read.
 */
export class DocumentFramer<T> {
  private readonly state: { -readonly [Key in keyof DocumentState]: DocumentState[Key] };
  private readonly bytes: Buffer;
  /** The end of the last record that the fast path took. Such a record holds no line break. */
  private scannedEnd = -1;

  constructor(
    private readonly slice: Slice<T>,
    private readonly final: boolean,
    private readonly newline: number,
    private readonly path: readonly string[],
    state: DocumentState,
  ) {
    this.state = { ...state };
    this.bytes = slice.bytes;
  }

  frame(from: number): Framed<DocumentState> {
    const { bytes, slice, state } = this;
    let at = from;
    while (at < bytes.length) {
      const byte = bytes[at]!;
      const end = byte <= 32 || byte === COMMA ? at + 1 : this.step(at, byte);
      if ((end === INCOMPLETE ? bytes.length : end) - at > MAX_RECORD_BYTES) {
        throw this.error(`${RECORD_TOO_LONG}; if it holds an array of records, name that with --records`);
      }
      if (end === INCOMPLETE) break;
      if (end !== this.scannedEnd) for (; at < end; at++) if (bytes[at] === this.newline) slice.line++;
      at = end;
    }
    if (this.final && (at < bytes.length || state.inRecords || state.depth > 0)) {
      slice.reject("the file ends in the middle of its JSON", at, bytes.length);
      return { consumedBytes: bytes.length, state: { ...DOCUMENT_START, passed: undefined } };
    }
    return { consumedBytes: at, state };
  }

  /** Takes one token or record, and returns the index after it. */
  private step(at: number, byte: number): number {
    const { state } = this;
    if (state.skipDepth > 0) {
      if (opens(byte)) state.skipDepth++;
      if (closes(byte)) state.skipDepth--;
      return byte === QUOTE ? this.stringEnd(at) : at + 1;
    }
    if (state.inRecords) {
      if (byte !== CLOSE_BRACKET) return this.record(at);
      state.inRecords = false;
      return at + 1;
    }
    if (state.depth > 0) return byte === CLOSE_BRACE ? this.leaveObject(at) : this.member(at);
    if (byte === OPEN_BRACE && this.path.length === 0) return this.record(at);
    if (byte === OPEN_BRACKET && this.path.length > 0)
      throw this.error("the document is an array; leave out --records");
    if (!opens(byte)) return this.strayLine(at);
    if (byte === OPEN_BRACE) state.depth = 1;
    else state.inRecords = true;
    return at + 1;
  }

  private record(start: number): number {
    const scanned = this.slice.scan(start);
    const end = scanned > 0 ? scanned : this.valueEnd(start);
    if (end !== INCOMPLETE && end - start <= MAX_RECORD_BYTES) this.slice.addJson(start, end, scanned > 0);
    this.scannedEnd = scanned;
    return end;
  }

  private strayLine(start: number): number {
    const found = this.bytes.indexOf(this.newline, start);
    if (found < 0 && !this.final) return INCOMPLETE;
    const end = found < 0 ? this.bytes.length : found;
    this.slice.reject("not valid JSON: there is text outside the document", start, end);
    return end;
  }

  /** Takes a key and the first token of its value. */
  private member(start: number): number {
    const { bytes, state, path } = this;
    if (bytes[start] !== QUOTE) throw this.error("not valid JSON: a key in quotes was expected");
    const keyEnd = this.stringEnd(start);
    if (keyEnd === INCOMPLETE) return INCOMPLETE;
    let at = keyEnd;
    while (bytes[at]! <= 32 || bytes[at] === COLON) at++;
    if (at >= bytes.length) return INCOMPLETE;
    const first = bytes[at]!;
    const end = opens(first) ? at + 1 : this.valueEnd(at);
    if (end === INCOMPLETE) return INCOMPLETE;

    const steps = [...path.slice(0, state.depth - 1), this.keyAt(start, keyEnd)];
    if (steps.join(".") === path.join(".")) {
      if (first !== OPEN_BRACKET) throw this.error(`--records (records): ${quoted(path.join("."))} is not an array`);
      state.inRecords = true;
      state.passed = undefined;
    } else if (steps.at(-1) === path[state.depth - 1] && first === OPEN_BRACE) {
      state.depth++;
    } else {
      if (opens(first)) state.skipDepth = 1;
      if (state.passed && state.passed.length < 40) state.passed = [...state.passed, steps.join(".")];
    }
    return end;
  }

  private leaveObject(at: number): number {
    const { state } = this;
    if (--state.depth > 0) return at + 1;
    if (state.passed) {
      const real = quotedList(state.passed) || "no fields";
      throw this.error(`--records (records): the document has no ${quoted(this.path.join("."))}; it has ${real}`);
    }
    state.passed = [];
    return at + 1;
  }

  private keyAt(start: number, end: number): string {
    try {
      return JSON.parse(this.bytes.toString("utf8", start, end));
    } catch {
      throw this.error("not valid JSON: a key is malformed");
    }
  }

  private valueEnd(start: number): number {
    const { bytes } = this;
    if (bytes[start] === QUOTE) return this.stringEnd(start);
    if (!opens(bytes[start]!)) {
      for (let at = start + 1; at < bytes.length; at++) {
        if (bytes[at] === COMMA || bytes[at] === this.newline || closes(bytes[at]!)) return at;
      }
      return INCOMPLETE;
    }
    let depth = 0;
    for (let at = start; at !== INCOMPLETE && at < bytes.length; ) {
      const byte = bytes[at]!;
      at = byte === QUOTE ? this.stringEnd(at) : at + 1;
      if (opens(byte)) depth++;
      else if (closes(byte) && --depth === 0) return at;
    }
    return INCOMPLETE;
  }

  /** No string spans lines, so a lost quote spoils only its own line. */
  private stringEnd(start: number): number {
    const { bytes } = this;
    for (let at = start + 1; at < bytes.length; at++) {
      if (bytes[at] === BACKSLASH) at++;
      else if (bytes[at] === QUOTE || bytes[at] === LF) return at + 1;
    }
    return INCOMPLETE;
  }

  private error(problem: string): MillraceError {
    return new MillraceError("FIX_INPUT", `${this.slice.file}:${this.slice.line}: ${problem}`);
  }
}

function opens(byte: number): boolean {
  return byte === OPEN_BRACE || byte === OPEN_BRACKET;
}

function closes(byte: number): boolean {
  return byte === CLOSE_BRACE || byte === CLOSE_BRACKET;
}
