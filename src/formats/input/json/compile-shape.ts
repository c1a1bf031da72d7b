import type { ScalarReader } from "./scalar-reader.js";

/** Reads a record of one shape at `start`. Undefined if that is not what is there. */
export type ShapeFunction<Reader, Result> = (reader: Reader, start: number) => Result | undefined;

/** Where a record has a scalar, and which field in use that is, or -1. */
export type Hole = readonly [start: number, end: number, slot: number];

/** A record whose shape is to be learnt. */
export interface Sample {
  readonly record: Buffer;
  readonly holes: readonly Hole[];
}

export const MOST_VALUES = 256;
const QUOTE = 34;
export const LONGEST_RECORD_CHARS = 16_384;
/** A scalar, or with the group, a key. */
const TOKEN = /"(?:[^"\\]|\\.)*"(\s*:)?|[^\s,:[\]{}"]+/g;

/**
 * The body of a function of a `ScalarReader`, for records that differ from this one in their scalars alone. It checks
 * what lies between those four bytes at a time, and then that same text, being JSON, is the literal that it returns:
 *
 *     {"ts":17,"user":{"id":"a"}}   ends in   return {"ts":v0,"user":{"id":v1}};
 *
 * Precondition: `JSON.parse` has accepted the text. So nothing of it but punctuation and quoted keys becomes code.
 */
export function objectSource(json: string): string | undefined {
  // No token of the fast path runs over a line end.
  if (json[0] !== "{" || json.length > LONGEST_RECORD_CHARS || /[\r\n]/.test(json)) return undefined;
  const steps = ["const { view, bytes } = reader;"];
  let literal = "";
  let from = 0;
  let count = 0;
  for (const { 0: token, 1: colon, index } of json.matchAll(TOKEN)) {
    if (colon !== undefined) {
      // In a literal, this key would set the prototype.
      if (JSON.parse(token.slice(0, -colon.length)) === "__proto__") return undefined;
      continue;
    }
    if (count === MOST_VALUES) return undefined;
    const value = `v${count++}`;
    const method: keyof ScalarReader = token[0] === '"' ? "likelyString" : "likelyInteger";
    steps.push(skipText(Buffer.from(json.slice(from, index))), `const ${value} = reader.${method}(at);`);
    steps.push(`if (${value} === undefined) return;`, "at = reader.end;");
    literal += json.slice(from, index) + value;
    from = index + token.length;
  }
  steps.push(skipText(Buffer.from(json.slice(from))), "reader.end = at;", `return ${literal}${json.slice(from)};`);
  return steps.join("\n");
}

/**
 * Likewise for a `FieldScanner`, which notes where the fields in use lie. The function returns the record's end.
 * Nothing of the record becomes code but numbers.
 */
export function fieldsSource({ record, holes }: Sample, slotCount: number): string {
  const steps = ["const { view, bytes, kinds } = reader;"];
  let from = 0;
  for (const [start, end, slot] of holes) {
    const method = record[start] === QUOTE ? "likelyString" : "likelyInteger";
    steps.push(
      skipText(record.subarray(from, start)),
      `at = reader.${method}(bytes, at, ${slot});`,
      "if (at < 0) return;",
    );
    from = end;
  }
  for (let slot = 0; slot < slotCount; slot++) {
    if (!holes.some((hole) => hole[2] === slot)) steps.push(`kinds[${slot}] = 0;`);
  }
  return [...steps, skipText(record.subarray(from)), "return at;"].join("\n");
}

function skipText(text: Buffer): string {
  return `if (${textDiffers(text)}) return;\nat += ${text.length};`;
}

/** A condition that is true unless these bytes are at `at`, and another follows. */
export function textDiffers(bytes: Buffer): string {
  const { length } = bytes;
  const differences = [`at + ${length} >= bytes.length`];
  for (let at = 0; at < length; at += length < 4 ? 1 : 4) {
    // The last word overlaps the one before.
    const word = Math.min(at, length - 4);
    if (length < 4) differences.push(`bytes[at + ${at}] !== ${bytes[at]}`);
    else differences.push(`view.getInt32(at + ${word}, true) !== ${bytes.readInt32LE(word)}`);
  }
  return differences.join(" || ");
}
