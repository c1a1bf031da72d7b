import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Decimal } from "../../src/model/decimal.js";
import { Decoder, decodeValue } from "../../src/state/codec/decoder.js";
import { Encoder, encodeValue } from "../../src/state/codec/encoder.js";
import { copyValue } from "../../src/state/codec/plain-data.js";

const anything = fc.anything({
  withBigInt: true,
  withDate: true,
  withMap: true,
  withSet: true,
  withTypedArray: true,
  withNullPrototype: true,
  stringUnit: "binary",
});

describe.each([
  ["encoding", (value) => decodeValue(encodeValue(value))],
  ["copying", (value) => copyValue(value)],
])("%s", (_, roundTrip) => {
  test("gives back any plain data", () => {
    fc.assert(
      fc.property(anything, (value) => void expect(roundTrip(value)).toStrictEqual(value)),
      { seed: 1, numRuns: 1000 },
    );
  });

  test.each([
    ["negative zero", -0],
    ["a lone surrogate", "a\ud800b"],
    ["a long lone surrogate", `${"x".repeat(100)}\udc00`],
    ["a field named __proto__", JSON.parse('{"__proto__":{"admin":true}}')],
    ["a Buffer", Buffer.from([1, 2, 3])],
    ["an ArrayBuffer", new Uint8Array([1, 2]).buffer],
    ["a view into a larger buffer", new Uint8Array([1, 2, 3, 4]).subarray(1, 3)],
    ["a huge bigint", -(7n ** 400n)],
    ["a Decimal", new Decimal(12345678901234567890123n, 5)],
    ["an invalid Date", new Date(Number.NaN)],
    ["an undefined field", { gone: undefined }],
  ])("keeps %s", (_, value) => {
    expect(roundTrip(value)).toStrictEqual(value);
  });

  test("shares nothing with the original", () => {
    const original = { list: [1], date: new Date(5), bytes: new Uint8Array([1]), map: new Map([["a", { n: 1 }]]) };
    const copy = roundTrip(original);
    original.list.push(2);
    original.date.setTime(6);
    original.bytes[0] = 2;
    original.map.get("a").n = 2;
    expect(copy).toEqual({ list: [1], date: new Date(5), bytes: new Uint8Array([1]), map: new Map([["a", { n: 1 }]]) });
  });

  test("refuses what would not come back as it was", () => {
    class Invoice {}
    const loop = [];
    loop.push(loop);
    expect(() => roundTrip({ invoice: new Invoice() })).toThrow(/instance of Invoice cannot be stored/);
    expect(() => roundTrip([() => 1])).toThrow(/a function cannot be stored/);
    expect(() => roundTrip(loop)).toThrow(/contains itself/);
  });
});

test("runs taken from one encoder stand alone, and are not written over", () => {
  fc.assert(
    fc.property(fc.array(fc.array(anything, { maxLength: 5 })), (runs) => {
      const encoder = new Encoder();
      const encoded = runs.map((run) => {
        for (const value of run) encoder.write(value);
        return encoder.take();
      });
      const decoded = encoded.map((bytes) => {
        const values = [];
        for (const decoder = new Decoder(bytes); !decoder.done; ) values.push(decoder.read());
        return values;
      });
      expect(decoded).toStrictEqual(runs);
    }),
    { seed: 2, numRuns: 100 },
  );
});

test("the stored form does not change", () => {
  const value = [{ a: 1 }, { a: -2 }, "é", 0.5, 7n, new Date(0), new Set([null])];
  expect(Buffer.from(encodeValue(value)).toString("hex")).toBe(
    "e7cf01000000816101d000c4feffffffc602000000c3a9c5000000000000e03fcb8137cc0000000000000000ca01000000c1",
  );
});

test("a value that is cut short is an error, never a shorter value", () => {
  const bytes = encodeValue({ name: "ada", scores: [1.5, 300], seen: new Map([["x", 2n]]) });
  for (let length = 0; length < bytes.length; length++) {
    expect(() => decodeValue(bytes.subarray(0, length))).toThrow(/whole/);
  }
});
