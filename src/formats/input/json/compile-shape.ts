import type { ScalarReader } from "./scalar-reader.js";

/** Reads a record of one shape at `start`, and sets `reader.end`. Undefined if that is not what is there. */
export type ShapeFunction = (reader: ScalarReader, start: number) => object | undefined;

const MOST_VALUES = 128;
const LONGEST_RECORD_CHARS = 16_384;
/** A scalar, or with the group, a key. */
const TOKEN = /"(?:[^"\\]|\\.)*"(\s*:)?|[^\s,:[\]{}"]+/g;

/**
 * The body of a `ShapeFunction` for records that differ from this one in their scalars alone. It checks what lies
 * between those four bytes at a time, and then that same text, being JSON, is the literal that makes the object:
 *
 *     {"ts":17,"user":{"id":"a"}}   ends in   return {"ts":v0,"user":{"id":v1}};
 *
 * Precondition: `JSON.parse` has accepted the text. So nothing of it but punctuation and quoted keys becomes code.
 */
export function shapeSource(json: string): string | undefined {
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
    steps.push(skipText(json.slice(from, index)), `const ${value} = reader.${method}(at);`);
    steps.push(`if (${value} === undefined) return;`, "at = reader.end;");
    literal += json.slice(from, index) + value;
    from = index + token.length;
  }
  steps.push(skipText(json.slice(from)), "reader.end = at;", `return ${literal}${json.slice(from)};`);
  return steps.join("\n");
}

/** Undefined where the process forbids making code. */
export function compileShape(source: string): ShapeFunction | undefined {
  try {
    return new Function("reader", "at", source) as ShapeFunction;
  } catch (error) {
    if (error instanceof EvalError) return undefined;
    throw error;
  }
}

function skipText(text: string): string {
  const bytes = Buffer.from(text);
  const { length } = bytes;
  const differences = [`at + ${length} >= bytes.length`];
  for (let at = 0; at < length; at += length < 4 ? 1 : 4) {
    // The last word overlaps the one before.
    const word = Math.min(at, length - 4);
    if (length < 4) differences.push(`bytes[at + ${at}] !== ${bytes[at]}`);
    else differences.push(`view.getInt32(at + ${word}, true) !== ${bytes.readInt32LE(word)}`);
  }
  return `if (${differences.join(" || ")}) return;\nat += ${length};`;
}
