import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { Decimal } from "../../src/model/decimal.js";

describe("Decimal", () => {
  it.each([
    ["12.340", "12.340"],
    ["-0.05", "-0.05"],
    ["+.5", "0.5"],
    ["7.", "7"],
    ["010", "10"],
    ["-0", "0"],
    ["1.5e3", "1500"],
    ["15E-4", "0.0015"],
    ["9007199254740993.000000000000000001", "9007199254740993.000000000000000001"],
  ])("reads %s as %s", (text, plain) => {
    expect(Decimal.parse(text)?.toString()).toBe(plain);
  });

  it.each(["", ".", "-", "e5", "1e", "1,5", " 1", "0x10", "NaN", "Infinity", "1e400", "1e-401", "1e999999999"])(
    "does not read %j",
    (text) => expect(Decimal.parse(text)).toBeUndefined(),
  );

  it("holds every finite number", () => {
    const finite = fc.double({ noNaN: true, noDefaultInfinity: true });
    fc.assert(
      fc.property(finite, (value) => Decimal.parse(String(value))?.toNumber() === value),
      { seed: 1, numRuns: 2000, examples: [[Number.MAX_VALUE], [Number.MIN_VALUE]] },
    );
  });

  it("refuses a negative scale", () => {
    expect(() => new Decimal(1n, -1)).toThrow(/whole scale/);
  });
});
