import fc from "fast-check";
import Papa from "papaparse";
import { describe, expect, it } from "vitest";
import { CsvFormat } from "../../../src/formats/output/csv.js";
import { jsonText } from "../../../src/formats/output/json-text.js";
import { LineBuffer } from "../../../src/formats/output/line-buffer.js";
import { NdjsonFormat } from "../../../src/formats/output/ndjson.js";
import { Decimal } from "../../../src/model/decimal.js";

function written(format, rows): string {
  const out = new LineBuffer();
  for (const row of rows) format.write(row, out);
  return format.preamble + out.take().toString();
}
const csv = (rows, columns?) => written(new CsvFormat(columns), rows);

class Point {
  x = 1n;
}

describe("JSON", () => {
  it("is JSON.stringify's for whatever that keeps", () => {
    const value = fc.jsonValue({ stringUnit: "binary" });
    fc.assert(
      fc.property(value, (json) => jsonText(json) === JSON.stringify(json)),
      { seed: 1, numRuns: 1000 },
    );
  });

  it.each([
    [new Date(0), '"1970-01-01T00:00:00.000Z"'],
    [new Date(Number.NaN), '"Invalid Date"'],
    [[2n ** 64n + 1n, new Decimal(-1234567890123456789010n, 2)], "[18446744073709551617,-12345678901234567890.10]"],
    [[Number.NaN, 1 / 0, -1 / 0], '["NaN","Infinity","-Infinity"]'],
    [new Map([["__proto__", new Set([1n])]]), '{"__proto__":[1]}'],
    [
      new Map<unknown, string>([
        [1, "a"],
        ["1", "b"],
      ]),
      '[[1,"a"],["1","b"]]',
    ],
    [[Buffer.from("hi"), Uint8Array.of(0, 104, 105).subarray(1), new ArrayBuffer(1)], '["aGk=","aGk=","AA=="]'],
    [Float64Array.of(0.5), "[0.5]"],
    [{ absent: undefined, list: [undefined] }, '{"list":[null]}'],
    [[new Point(), new URL("file:///a"), Object.create(null)], '[{"x":1},"file:///a",{}]'],
    [new RangeError("no"), '{"name":"RangeError","message":"no"}'],
  ])("has a form for %o", (value, text) => {
    expect(jsonText(value)).toBe(text);
  });

  it("refuses what has no form", () => {
    const loop: unknown[] = [];
    loop.push({ loop });
    for (const value of [() => 1, Symbol(), /x/, Promise.resolve(), new WeakMap(), loop]) {
      expect(() => written(new NdjsonFormat(), [{ value }])).toThrow(expect.objectContaining({ code: "FIX_HANDLER" }));
    }
  });

  it("is the same by the fast path as by the plain one", () => {
    const cell = fc.oneof(
      fc.integer(),
      fc.double(),
      fc.constantFrom(-0, 9, 10, 1e9, 2 ** 31, -(2 ** 31), "\ud800", "\x7f", "é".repeat(20_000), undefined),
      fc.string({ maxLength: 60, size: "max" }),
      fc.string({ unit: "binary" }),
      fc.constantFrom(0, 1, -1e15, Number.NaN).map((time) => new Date(time)),
      fc.anything({
        withBigInt: true,
        withDate: true,
        withMap: true,
        withSet: true,
        withTypedArray: true,
        maxDepth: 2,
      }),
    );
    const row = fc.dictionary(fc.constantFrom("a", "b", "7", '"é\n', "__proto__", "toJSON"), cell);
    const property = fc.property(fc.array(fc.oneof(row, row, cell)), (rows) => {
      expect(written(new NdjsonFormat(), rows)).toBe(rows.map((value) => `${jsonText(value)}\n`).join(""));
    });
    fc.assert(property, { seed: 2, numRuns: 1000 });
  });
});

describe("CSV", () => {
  it("reads back as it was written, but for a quote before what could run", () => {
    const text = fc.string({ unit: fc.constantFrom(..."ab1 ,;\"'\n\r\t=+-@é日\\") });
    const property = fc.property(fc.array(fc.record({ a: text, b: text })), (rows) => {
      const { data } = Papa.parse<string[]>(csv(rows, ["a", "b"]).slice(0, -1), { delimiter: ",", newline: "\n" });
      const expected = rows.flatMap(({ a, b }) => [a, b]);
      const cells = data.slice(1).flat();
      expect(cells.map((cell, n) => (cell === `'${expected[n]}` ? expected[n] : cell))).toEqual(expected);
      expect(cells.filter((cell) => /^\s*[=+\-@]/.test(cell) && !/^-1+$/.test(cell))).toEqual([]);
    });
    fc.assert(property, { seed: 3, numRuns: 500 });
  });

  it.each([
    ["=1+1", "'=1+1"],
    ["@SUM(A1)", "'@SUM(A1)"],
    ["+49 30", "'+49 30"],
    ["-2+3", "'-2+3"],
    [" =1", "' =1"],
    ["＝1", "'＝1"],
    ["a;=1", '"a;=1"'],
    ["a=b", "a=b"],
    ["007", "007"],
    ["-2.5", "-2.5"],
    ["", '""'],
    [-2, "-2"],
    [-1e-7, "-1e-7"],
    [-(2n ** 64n), "-18446744073709551616"],
    [new Decimal(-10n, 2), "-0.10"],
    [-1 / 0, "'-Infinity"],
    [null, ""],
    [true, "true"],
    [new Date(0), "1970-01-01T00:00:00.000Z"],
    [["a", null], '"[""a"",null]"'],
    [{ n: 1n }, '"{""n"":1}"'],
    [{ toJSON: () => "=1" }, "'=1"],
  ])("writes %o as %s", (value, cell) => {
    expect(csv([{ n: 1, value }])).toBe(`n,value\n1,${cell}\n`);
  });

  it("guards the header as it does cells", () => {
    expect(csv([{ "=x": 1, "a,b": 2 }])).toBe(`'=x,"a,b"\n1,2\n`);
  });

  it("places fields by name, and leaves a missing one empty", () => {
    expect(csv([{ b: 2, a: 1, c: undefined }, {}], ["a", "constructor", "b"])).toBe("a,constructor,b\n1,,2\n,,\n");
  });

  it("puts other values in one column, and writes no blank line", () => {
    expect(csv([1, null, [1, 2], new Date(0)])).toBe('value\n1\n""\n"[1,2]"\n1970-01-01T00:00:00.000Z\n');
  });

  it("refuses a field that the header lacks", () => {
    expect(() => csv([{ a: 1 }, { a: 2, revision: 1 }])).toThrow(/"revision".*\(a\).*`columns`/);
    expect(() => csv([{}])).toThrow(/no fields/);
  });
});

it("spells numbers as String does", () => {
  const decimal = fc.tuple(fc.maxSafeInteger(), fc.nat(15), fc.nat(6)).map(([units, cut, scale]) => {
    return Math.trunc(units / 10 ** cut) / 10 ** scale;
  });
  const edges = fc.constantFrom(-0, 1e9, 1e9 - 1, 1e9 + 1, 2 ** 53, 1 - 2 ** 53, 0.0001, 0.00001, 1e21, 0.1 + 0.2);
  const any = fc.double({ noNaN: true, noDefaultInfinity: true });
  const property = fc.property(fc.oneof(decimal, decimal, edges, any), (value) => {
    const out = new LineBuffer();
    out.number(value);
    return out.take().toString() === String(value);
  });
  fc.assert(property, { seed: 1, numRuns: 20_000 });
});
