import { inspect } from "node:util";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Decoder, FILE_START } from "../../src/formats/input/decoder.js";
import { fieldProjection } from "../../src/formats/input/field-projection.js";
import { objectProjection } from "../../src/formats/input/object-projection.js";
import { timeZone } from "../../src/model/time-zone.js";
import { byteEdits, fuzz, garble, REFUSED, unlessRefused } from "./fuzz.js";

// test/formats/input compares the fast paths with the plain one, on text. These go by bytes, and ask JSON.parse.

/** Enough like records for a reader to learn their shape. */
const WARM_UP = 40;
const time = { format: undefined, zone: timeZone("UTC", "zone") };

const text = fc.oneof(fc.string(), fc.string({ unit: "binary" }));
const number = fc.oneof(fc.integer(), fc.double({ min: -1e9, max: 1e9, noNaN: true }));
const record = fc.record({ k: text, n: number, in: fc.record({ k: text }), rest: fc.jsonValue({ maxDepth: 1 }) });
const jsonByte = fc.constantFrom(...Buffer.from('{}[]",:.-+eE019\\u \t\r\0\x7f'), 0x80, 0xc3, 0xe2, 0xff);
const edits = fc.oneof(
  byteEdits,
  fc.array(fc.tuple(fc.nat(), fc.nat(1), fc.array(jsonByte, { maxLength: 1 })), { maxLength: 2 }),
);

/** What the reader makes of a garbled line that follows whole ones, and what JSON.parse does. */
function readings(projection, value, garbling) {
  const whole = Buffer.from(JSON.stringify(value));
  const line = garble(whole, garbling);
  fc.pre(!line.includes(10) && line.toString().trim() !== "");
  const lines = [...Array(WARM_UP).fill(whole), line, whole].flatMap((bytes) => [bytes, Buffer.of(10)]);
  const decoder = new Decoder({ projection, time, format: "ndjson" });
  const { values, rejects } = decoder.decode("f", Buffer.concat(lines), "end", FILE_START).slice;
  const parsed = unlessRefused(Boolean, () => JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(line)));
  expect(values.length + rejects.length).toBe(WARM_UP + 2);
  return [rejects.some(({ line }) => line === WARM_UP + 1) ? REFUSED : values[WARM_UP], parsed];
}

const isUnsafe = (value) =>
  typeof value === "number"
    ? Math.abs(value) > Number.MAX_SAFE_INTEGER
    : Object(value) === value && Object.values(value).some(isUnsafe);

test("a whole record is read as JSON.parse reads it, or refused as it does", () => {
  const property = fc.property(record, edits, (value, garbling) => {
    fc.pre(!isUnsafe(value));
    const [found, parsed] = readings(objectProjection(undefined), value, garbling);
    fc.pre(!isUnsafe(parsed));
    expect(inspect(found, { depth: null })).toBe(inspect(parsed, { depth: null }));
  });
  fuzz(500, property);
});

test("the fields in use are those that JSON.parse finds, and a line that it refuses is refused", () => {
  const fields = [
    { path: "k", as: "text" },
    { path: "in.k", as: "text" },
    { path: "n", as: "number" },
  ];
  const property = fc.property(record, edits, (value, garbling) => {
    const [found, parsed] = readings(fieldProjection(fields, undefined, undefined), value, garbling);
    if (parsed === REFUSED) return void expect(found).toBe(REFUSED);
    fc.pre(typeof parsed.k === "string" && typeof parsed.in?.k === "string" && Math.abs(parsed.n) < 1e9);
    fc.pre(typeof parsed.n === "number" && (parsed.n !== 0 || garbling.length === 0));
    expect([found[0], found[1], Number(String(found[2]))]).toEqual([parsed.k, parsed.in.k, parsed.n + 0]);
  });
  fuzz(500, property);
});
