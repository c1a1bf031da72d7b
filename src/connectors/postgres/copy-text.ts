import { types } from "node:util";
import { isRecord, jsonText } from "../../formats/output/json-text.js";
import { LineBuffer } from "../../formats/output/line-buffer.js";
import { MillraceError } from "../../model/errors.js";
import type { SinkEncoder } from "../../model/sink.js";
import type { Column, Table } from "./options.js";

const TAB = 0x09;
const NEWLINE = 0x0a;
const ZERO = 0x30;
const DAY_MS = 86_400_000;
const NULL = Buffer.from("\\N");
const [UPSERT, RETRACT] = [Buffer.from("f\t"), Buffer.from("t\t")];
/** With the `u` flag, a surrogate matches only where it is not half of a pair. */
const TO_ESCAPE = /[\\\t\n\r\0\p{Surrogate}]/gu;
const ESCAPES: Readonly<Record<string, string>> = {
  "\\": "\\\\",
  "\t": "\\t",
  "\n": "\\n",
  "\r": "\\r",
  "\0": "\\000",
};

/**
 * Values as the lines that `COPY` reads: cells between tabs, `\N` for null. The server converts each cell by its
 * column's own type, so nothing is rounded or cut short here. A table with a key has a first cell for `retract`.
 */
export class CopyText implements SinkEncoder<unknown> {
  readonly #out = new LineBuffer();
  readonly #cells: readonly Cell[];
  readonly #upserts: boolean;
  readonly #takesRetractions: boolean;

  constructor({ columns, key }: Table) {
    this.#cells = columns.map((column) => new Cell(column));
    this.#upserts = key.length > 0;
    this.#takesRetractions = this.#upserts || columns.some(({ name }) => name === "retract");
  }

  get sizeBytes(): number {
    return this.#out.length;
  }

  add(value: unknown): void {
    const start = this.#out.length;
    try {
      this.#write(value, this.#out);
    } catch (error) {
      this.#out.rewind(start);
      throw error;
    }
  }

  take(): Uint8Array {
    return this.#out.take();
  }

  #write(value: unknown, out: LineBuffer): void {
    if (!isRecord(value)) throw unfit("a row must be an object with a field for each column; map the value to one");
    const retracts = value.retract === true;
    if (retracts && !this.#takesRetractions) {
      throw unfit('a retraction cannot be appended; give the sink a key to delete by, or a column named "retract"');
    }
    if (this.#upserts) out.bytes(retracts ? RETRACT : UPSERT);
    const cells = this.#cells;
    for (let index = 0; index < cells.length; index++) {
      if (index > 0) out.byte(TAB);
      cells[index]!.write(value, out);
    }
    out.byte(NEWLINE);
  }
}

class Cell {
  readonly #name: string;
  /** For a name such as `constructor`, which every object seems to have. */
  readonly #isInherited: boolean;
  readonly #isArray: boolean;
  readonly #holdsJson: boolean;
  readonly #holdsTimes: boolean;
  #day = Number.NaN;
  /** The last date written, as `2026-01-01T00:00:00.000Z`. While the day stays, only the clock is spelt anew. */
  #date = Buffer.alloc(0);
  /** Negative for a date that is invalid. */
  #hourAt = -1;

  constructor({ name, type }: Column) {
    this.#name = name;
    this.#isInherited = name in {};
    this.#isArray = /^[^']*?(?<!array)\[\d*\]/i.test(type);
    this.#holdsJson = /^jsonb?\b/i.test(type);
    this.#holdsTimes = /^(timestamp|timestamptz|date)\b/i.test(type);
  }

  write(row: Record<string, unknown>, out: LineBuffer): void {
    const value = this.#isInherited && !Object.hasOwn(row, this.#name) ? null : row[this.#name];
    if (value === undefined || value === null) out.bytes(NULL);
    else if (this.#isArray && Array.isArray(value)) writeText(this.#arrayText(value), out);
    else if (this.#holdsJson) writeText(jsonText(value), out);
    else if (typeof value === "string") writeText(value, out);
    else if (value instanceof Date) this.#writeTime(value.getTime(), out);
    else if (typeof value !== "number" || !Number.isFinite(value)) writeText(this.#text(value), out);
    else if (this.#holdsTimes) this.#writeTime(Math.floor(value), out);
    else out.number(value);
  }

  #writeTime(time: number, out: LineBuffer): void {
    const day = Math.floor(time / DAY_MS);
    if (day !== this.#day) {
      this.#day = day;
      this.#date = Buffer.from(timeText(time));
      this.#hourAt = this.#date.indexOf(":") - 2;
    }
    const date = this.#date;
    const hourAt = this.#hourAt;
    if (hourAt > 0) {
      const ms = (time - day * DAY_MS) | 0;
      spellPair(date, hourAt, (ms / 3_600_000) | 0);
      spellPair(date, hourAt + 3, ((ms / 60_000) | 0) % 60);
      spellPair(date, hourAt + 6, ((ms / 1000) | 0) % 60);
      spellPair(date, hourAt + 9, ((ms % 1000) / 10) | 0);
      date[hourAt + 11] = ZERO + (ms % 10);
    }
    out.bytes(date);
  }

  /** The plain way, for any value that is not null. */
  #text(value: unknown): string {
    if (this.#holdsJson) return jsonText(value);
    if (typeof value === "string") return value;
    if (typeof value === "number") return this.#holdsTimes && Number.isFinite(value) ? timeText(value) : String(value);
    if (types.isDate(value)) return timeText(value.getTime());
    if (types.isUint8Array(value)) return `\\x${Buffer.from(value).toString("hex")}`;
    const json = jsonText(value);
    // What has a `toJSON`, such as a URL, stands for the string that it gives.
    return json.startsWith('"') ? JSON.parse(json) : json;
  }

  #arrayText(items: readonly unknown[]): string {
    const texts = Array.from(items, (item) => {
      if (item === undefined || item === null) return "NULL";
      if (Array.isArray(item) && !this.#holdsJson) return this.#arrayText(item);
      return `"${this.#text(item).replace(/["\\]/g, "\\$&")}"`;
    });
    return `{${texts.join(",")}}`;
  }
}

function spellPair(bytes: Uint8Array, at: number, value: number): void {
  bytes[at] = ZERO + ((value / 10) | 0);
  bytes[at + 1] = ZERO + (value % 10);
}

/** ISO 8601, but PostgreSQL has no year 0 and takes no sign. */
function timeText(time: number): string {
  const date = new Date(Math.floor(time));
  const year = date.getUTCFullYear();
  if (Number.isNaN(year)) return "Invalid Date";
  const rest = date.toISOString().slice(-"-01-01T00:00:00.000Z".length);
  return `${String(year > 0 ? year : 1 - year).padStart(4, "0")}${rest}${year > 0 ? "" : " BC"}`;
}

function writeText(text: string, out: LineBuffer): void {
  if (!out.simpleText(text)) out.text(text.replace(TO_ESCAPE, escapeOf));
}

/** Half of a surrogate pair goes as the bytes it would have, which the server refuses, rather than as U+FFFD. */
function escapeOf(character: string): string {
  const code = character.charCodeAt(0);
  return (
    ESCAPES[character] ??
    [0xed, 0x80 | ((code >> 6) & 0x3f), 0x80 | (code & 0x3f)].map((byte) => `\\${byte.toString(8)}`).join("")
  );
}

function unfit(problem: string): MillraceError {
  return new MillraceError("FIX_HANDLER", problem);
}
