import { messageOf } from "../../../model/errors.js";
import { Fault } from "../fault.js";
import { MAX_NESTING } from "../limits.js";

/** A JSON number as it was written. */
export class JsonNumber {
  constructor(readonly text: string) {}
}

const TOO_DEEP = new Fault(`the record is nested deeper than the limit of ${MAX_NESTING} levels`);
const NUMBER = /[-+.\deE]+/y;
const BACKSLASH = 92;

/** `JSON.parse`, except that an integer past 2^53 is a bigint. */
export function parseJson(text: string): unknown {
  const value = validate(text);
  return hasUnsafeNumber(value, 1) ? new Rereader(text, numberOrBigint).value(1) : value;
}

/** `JSON.parse`, except that every number is a `JsonNumber`. */
export function parseJsonAsWritten(text: string): unknown {
  validate(text);
  return new Rereader(text, (digits) => new JsonNumber(digits)).value(1);
}

/** Valid JSON as it was written, but for its line breaks and the blanks around them. */
export function onOneLine(json: string): string {
  return json
    .split(/[\r\n]+/)
    .map((line) => line.trim())
    .join("");
}

export function isJsonObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof JsonNumber);
}

/** The value at a dotted path, or undefined. A key that holds the dots itself comes first. */
export function valueAt(record: Record<string, unknown>, path: string): unknown {
  if (Object.hasOwn(record, path)) return record[path];
  let value: unknown = record;
  for (const step of path.split(".")) {
    const holds = Array.isArray(value) ? /^\d+$/.test(step) : isJsonObject(value) && Object.hasOwn(value, step);
    if (!holds) return undefined;
    value = (value as Record<string, unknown>)[step];
  }
  return value;
}

/** The dotted paths of a record's values, for telling the user what there is. An array counts as one value. */
export function pathsIn(record: Record<string, unknown>): string[] {
  return Object.entries(record).flatMap(([key, value]) => {
    const inner = isJsonObject(value) ? pathsIn(value) : [];
    return inner.length > 0 ? inner.map((path) => `${key}.${path}`) : [key];
  });
}

function validate(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Fault(`not valid JSON: ${messageOf(error).replace(/\s+/g, " ")}`);
  }
}

function numberOrBigint(digits: string): number | bigint {
  const nearest = Number(digits);
  if (Math.abs(nearest) <= Number.MAX_SAFE_INTEGER) return nearest;
  if (!Number.isFinite(nearest)) throw new Fault(`the number ${digits.slice(0, 40)} is too large`);
  const integer = /^(-?\d+)(?:\.0+)?$/.exec(digits)?.[1];
  return integer === undefined ? nearest : BigInt(integer);
}

/** Checks the nesting on its way. */
function hasUnsafeNumber(value: unknown, depth: number): boolean {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  if (typeof value !== "object" || value === null) return false;
  if (depth > MAX_NESTING) throw TOO_DEEP;
  if (Array.isArray(value)) {
    for (const item of value) if (hasUnsafeNumber(item, depth + 1)) return true;
  } else {
    for (const key in value) if (hasUnsafeNumber((value as Record<string, unknown>)[key], depth + 1)) return true;
  }
  return false;
}

/** Reads text that `JSON.parse` has accepted, because Node 20 does not show a reviver the digits of a number. */
class Rereader {
  private at = 0;

  constructor(
    private readonly text: string,
    private readonly number: (digits: string) => unknown,
  ) {}

  value(depth: number): unknown {
    const first = this.next();
    if (first === '"') return this.string();
    if (first === "{" || first === "[") {
      if (depth > MAX_NESTING) throw TOO_DEEP;
      this.at++;
      const container = first === "{" ? this.members(depth + 1) : this.items(depth + 1);
      this.at++;
      return container;
    }
    if (first === "t" || first === "f" || first === "n") {
      this.at += first === "f" ? 5 : 4;
      return first === "n" ? null : first === "t";
    }
    const start = this.at;
    NUMBER.lastIndex = start;
    NUMBER.test(this.text);
    this.at = NUMBER.lastIndex;
    return this.number(this.text.slice(start, this.at));
  }

  private members(depth: number): Record<string, unknown> {
    const object: Record<string, unknown> = {};
    while (this.next() !== "}") {
      const key = this.string();
      const value = this.value(depth);
      if (key !== "__proto__") object[key] = value;
      else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
    }
    return object;
  }

  private items(depth: number): unknown[] {
    const array: unknown[] = [];
    while (this.next() !== "]") array.push(this.value(depth));
    return array;
  }

  private string(): string {
    const start = this.at;
    let escaped = false;
    for (this.at++; this.text[this.at] !== '"'; this.at++) {
      if (this.text.charCodeAt(this.at) !== BACKSLASH) continue;
      escaped = true;
      this.at++;
    }
    this.at++;
    return escaped ? JSON.parse(this.text.slice(start, this.at)) : this.text.slice(start + 1, this.at - 1);
  }

  /** Moves to the next token. The text is valid, so commas and colons say nothing. */
  private next(): string {
    for (; ; this.at++) {
      const char = this.text[this.at]!;
      if (char > " " && char !== "," && char !== ":") return char;
    }
  }
}
