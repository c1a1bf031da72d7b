import { expect, test } from "vitest";
import { Conventions } from "../../../src/formats/input/conventions.js";
import { NumberReader } from "../../../src/formats/input/numbers.js";
import { Decimal } from "../../../src/model/decimal.js";

function read(...texts) {
  const conventions = new Conventions();
  const reader = new NumberReader("n", { mark: undefined, commasUsual: false }, conventions);
  try {
    const values = texts.map((text) => reader.read(text));
    return conventions.doubts.length > 0 ? "in doubt" : values.at(-1);
  } catch (fault) {
    return fault.reason;
  }
}

test.each([
  ["010", 10],
  [" +1.50 ", 1.5],
  ["-0", 0],
  ["", null],
  ["1.234", 1.234],
  ["1,5E3", 1500],
  ["0,123", 0.123],
  ["1,234,567", 1234567],
  ["1.234.567", 1234567],
  ["12,34,567.5", 1234567.5],
  ["1'234.5", 1234.5],
  ["1\u00a0234,5", 1234.5],
  ["0.30000000000000004", 0.30000000000000004],
  ["2.50000000000000000000", 2.5],
  ["9007199254740993", 9007199254740993n],
  ["0.1000000000000000001", new Decimal(1000000000000000001n, 19)],
  ["1,234", "in doubt"],
])("%j is %s", (text, value) => expect(read(text)).toEqual(value));

test.each(["NaN", "Infinity", "0x10", "1,23,4", "1.2.3", "12 34", "$5", "5%", "(5)", "5-", "-", ".", ","])(
  "%j is not a number",
  (text) => expect(read(text)).toMatch(/is not a number/),
);

test("a field keeps the decimal mark that it first shows", () => {
  expect(read("0,5", "1.234")).toBe(1234);
  expect(read("0.5", "1,234")).toBe(1234);
  expect(read("0.5", "1,5")).toMatch(/"\." as its decimal mark/);
});
