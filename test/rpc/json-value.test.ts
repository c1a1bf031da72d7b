import fc from "fast-check";
import { Decimal } from "millrace";
import { expect, test } from "vitest";
import { jsonText } from "../../src/formats/output/json-text.js";
import { google } from "../../src/generated/rpc.js";
import { fromExactJsonText, fromProtoValue, toProtoValue } from "../../src/rpc/json-value.js";

const { Value } = google.protobuf;
const overTheWire = (value) => fromProtoValue(Value.decode(Value.encode(toProtoValue(value)).finish()));

test("JSON comes back the same as text and as a Value", () => {
  const property = fc.property(fc.jsonValue({ maxDepth: 4 }), (value) => {
    const text = JSON.stringify(value);
    expect(jsonText(fromExactJsonText(text))).toBe(text);
    // JavaScript spells an integer from 2^53 to 10^21 in plain digits, which are read as a bigint.
    fc.pre(!/(?<![\d.])\d{16,}(?![\d.])/.test(text));
    expect(JSON.stringify(overTheWire(value))).toBe(text);
  });
  fc.assert(property, { seed: 1, numRuns: 500, endOnFailure: true });
});

test("empty values and awkward names survive a Value", () => {
  const text = '{"__proto__":{"a":0},"":"","no":false,"none":null,"list":[],"object":{}}';
  expect(JSON.stringify(overTheWire(JSON.parse(text)))).toBe(text);
});

test("Millrace's own text is read with every digit", () => {
  const text = "[9007199254740993,0.10000000000000000001,0.1]";

  expect(fromExactJsonText(text)).toEqual([9007199254740993n, Decimal.parse("0.10000000000000000001"), 0.1]);
});

test("text that is not JSON is the sender's to fix", () => {
  expect(() => fromExactJsonText("{")).toThrow(expect.objectContaining({ code: "FIX_INPUT" }));
});
