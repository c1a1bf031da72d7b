import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Conventions } from "../../../src/formats/input/conventions.js";
import { blankCivilTime, localMsOf } from "../../../src/formats/input/time/civil-time.js";
import { epochIntegerMs, epochTextMs } from "../../../src/formats/input/time/epoch-time.js";
import { readIsoTime } from "../../../src/formats/input/time/iso-time.js";
import { readSpelledTime } from "../../../src/formats/input/time/spelled-time.js";
import { timeFormat } from "../../../src/formats/input/time/time-format.js";
import { TimeReader } from "../../../src/formats/input/time/time-reader.js";
import { timeZone } from "../../../src/model/time-zone.js";

function read(text, { format, zone = "UTC", previous = Number.NaN } = {}) {
  const style = { format: format && timeFormat(format), zone: timeZone(zone, "zone") };
  try {
    return new Date(new TimeReader(style, new Conventions(), previous).read(text)).toISOString();
  } catch (fault) {
    return fault.reason;
  }
}

describe("spellings", () => {
  test.each([
    "2026-01-31T21:30:00Z",
    " 2026-01-31t21:30z ",
    "2026-01-31 21:30:00,0009",
    "2026-02-01T03:00:00+05:30",
    "2026-01-31 16:30:00-05",
    "2026-01-31 22:30:00 +0100 CET",
    "2026-01-31T22:30:00+01:00[Europe/Berlin]",
    "2026/1/31 21:30 UTC",
    "20260131T213000Z",
    "20260131213000",
    "31.01.2026, 21:30",
    "1/31/2026 9:30:00\u202fPM",
    "31/Jan/2026:21:30:00 +0000",
    "31-Jan-26 21:30",
    "Sat, 31 Jan 2026 21:30:00 GMT",
    "Sat Jan 31 21:30:00 UTC 2026",
    "Sat Jan 31 2026 22:30:00 GMT+0100 (Central European Standard Time)",
    "January 31st, 2026 at 9:30 p.m.",
    "1769895000",
    "1769895000.0009",
    "1.769895e12",
    "1769895000000999",
    "1769895000000999999",
  ])("%s", (text) => expect(read(text)).toBe("2026-01-31T21:30:00.000Z"));

  test.each([
    ["03/04/26 12:05 am", "%d/%m/%y %I:%M %p", "2026-04-03T00:05:00.000Z"],
    ["2026-04-03T01:02:03.4+0100", "%FT%T.%f%z", "2026-04-03T00:02:03.400Z"],
    ["202604031030", "%Y%m%d%H%M", "2026-04-03T10:30:00.000Z"],
    ["April (2026)", "%B (%Y)", "2026-04-01T00:00:00.000Z"],
    ["-1", "us", "1969-12-31T23:59:59.999Z"],
    ["2016-12-31T23:59:60Z", undefined, "2016-12-31T23:59:59.999Z"],
    ["2026-01-31T24:00:00", undefined, "2026-02-01T00:00:00.000Z"],
    ["0026-01-01", undefined, "0026-01-01T00:00:00.000Z"],
  ])("%s as %s", (text, format, instant) => expect(read(text, { format })).toBe(instant));

  test.each([
    "2026-02-29",
    "2100-02-29T00:00:00Z",
    "2026-13-01",
    "2026-01-01T25:00:00",
    "2026-01-01T00:00:00+25:00",
    "13/13/2026",
    "1/1/2026 13:00 pm",
  ])("%s is not a date", (text) => expect(read(text)).toMatch(/is not a date/));

  test.each(["46023.5", "202601310930", "1000", "03/04/26", "2026-01-31 21:30 CST", "21:30"])(
    "%s is not guessed",
    (text) => expect(read(text)).toMatch(/--time-format/),
  );

  test.each(["%d/%m", "%Y-%M-%d %H:%M", "%F %I:%M", "yyyy-MM-dd"])("the format %s is refused", (format) => {
    expect(() => timeFormat(format)).toThrow(/--time-format/);
  });
});

test("a skipped time moves forward, and a repeated one is read nearest the previous record", () => {
  const zone = "Europe/Berlin";
  expect(read("2025-03-30 02:30", { zone })).toBe("2025-03-30T01:30:00.000Z");
  expect(read("2025-10-26 02:10", { zone })).toBe("2025-10-26T00:10:00.000Z");
  const previous = Date.parse("2025-10-26T00:55:00Z");
  expect(read("2025-10-26 02:10", { zone, previous })).toBe("2025-10-26T01:10:00.000Z");
});

test("the ISO fast path agrees with Date and with the plain path", () => {
  const date = fc.date({ min: new Date("0000-01-01"), max: new Date("9999-12-31"), noInvalidDate: true });
  const ending = fc.constantFrom("Z", "", "999Z", "+05:30", "-00:00", "+24:00");
  const property = fc.property(date, ending, fc.nat(40), fc.constantFrom(..."0369 .:-TZ"), (instant, end, at, char) => {
    expect(read(instant.toISOString())).toBe(instant.toISOString());
    const whole = instant.toISOString().replace("Z", end);
    const text = at < whole.length ? whole.slice(0, at) + char + whole.slice(at + 1) : whole;
    const fast = blankCivilTime();
    if (!readIsoTime(text, fast)) return;
    const plain = readSpelledTime(text);
    expect([localMsOf(fast), fast.offsetMs]).toEqual([localMsOf(plain), plain.offsetMs]);
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
});

test("the epoch fast path agrees with the plain path", () => {
  const property = fc.property(fc.maxSafeInteger(), fc.constantFrom("ms", "us", "ns"), (count, unit) => {
    expect(epochIntegerMs(count, unit)).toBe(epochTextMs(String(count), unit));
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
