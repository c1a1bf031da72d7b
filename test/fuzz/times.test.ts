import fc from "fast-check";
import { Temporal } from "temporal-polyfill";
import { expect, test } from "vitest";
import { Conventions } from "../../src/formats/input/conventions.js";
import { Fault } from "../../src/formats/input/fault.js";
import { timeFormat } from "../../src/formats/input/time/time-format.js";
import { TimeReader } from "../../src/formats/input/time/time-reader.js";
import { durationMs } from "../../src/model/duration.js";
import { isTime } from "../../src/model/record.js";
import { timeZone } from "../../src/model/time-zone.js";
import { fuzz, garbledText, REFUSED, unlessRefused } from "./fuzz.js";

const isFault = (error) => error instanceof Fault;
const isMisuse = (error) => error.code === "FIX_USAGE";

function read(text, { format, zone = "UTC", order } = {}) {
  const style = { format, zone: timeZone(zone, "zone") };
  const conventions = new Conventions(order && { "date order": order });
  return unlessRefused(isFault, () => new TimeReader(style, conventions, Number.NaN).read(text));
}

const MONTHS = "January February March April May June July August September October November December".split(" ");
const pad = (number, digits = 2) => String(number).padStart(digits, "0");
const between = (min, max) => fc.integer({ min, max });

/** Some of these days are in no calendar. */
const civil = fc.record({
  year: fc.oneof(between(1969, 2068), between(1000, 9999)),
  month: between(1, 12),
  day: between(1, 31),
  hour: between(0, 23),
  minute: between(0, 59),
  second: between(0, 59),
  nanos: between(0, 999_999_999),
  offset: between(-56, 56).map((quarters) => 15 * quarters),
  zone: fc.constantFrom("UTC", "Europe/Berlin", "America/St_Johns", "Australia/Lord_Howe", "Pacific/Apia"),
});

function spell(format, { year, month, day, hour, minute, second, nanos, offset }) {
  const zone = [(offset < 0 ? "-" : "+") + pad(Math.floor(Math.abs(offset) / 60)), pad(Math.abs(offset) % 60)];
  const parts = {
    ...{ Y: year, m: pad(month), "-m": month, b: MONTHS[month - 1].slice(0, 3), B: MONTHS[month - 1] },
    ...{ d: pad(day), "-d": day, H: pad(hour), "-H": hour, "-I": hour % 12 || 12, p: hour < 12 ? "AM" : "pm" },
    ...{ M: pad(minute), S: pad(second), f: pad(nanos, 9), z: zone.join(""), ":z": zone.join(":") },
  };
  return format.replace(/%([-:]?\w)/g, (_, name) => parts[name]);
}

function instantOf(format, { nanos, offset, zone, ...time }) {
  const fields = { ...time, second: format.includes("%S") ? time.second : 0 };
  const millisecond = format.includes("%f") ? Math.floor(nanos / 1e6) : 0;
  const plain = unlessRefused(
    (error) => error instanceof RangeError,
    () => Temporal.PlainDateTime.from({ ...fields, millisecond }, { overflow: "reject" }),
  );
  if (plain === REFUSED) return REFUSED;
  if (format.endsWith("z")) return plain.toZonedDateTime("UTC").epochMilliseconds - offset * 60_000;
  return plain.toZonedDateTime(zone).epochMilliseconds;
}

const DATES = ["%Y-%m-%d", "%Y/%-m/%-d", "%d.%m.%Y", "%-m/%-d/%Y", "%-d %B %Y", "%d/%b/%Y", "%b %-d, %Y"];
const CLOCKS = [" %H:%M", "T%H:%M:%S", " %-H:%M:%S.%f", ":%H:%M:%S,%f", ", %-I:%M:%S %p", " %H%M%S"];
const spelling = fc
  .tuple(fc.constantFrom(...DATES), fc.constantFrom(...CLOCKS), fc.constantFrom("", "%z", " %:z"))
  .map((parts) => parts.join(""));
const TIME_PIECES = [..."0139 -+/.:,TZe\n\u00a0\u0663", "24", "60", "pm", "UTC", "Feb", "99999999999", "\ud800"];

test("a time is read as Temporal reads it, whether its spelling is stated or detected", () => {
  const property = fc.property(spelling, civil, (format, time) => {
    const [text, { zone }] = [spell(format, time), time];
    const order = format.startsWith("%-m") ? "month" : "day";
    const expected = instantOf(format, time);
    expect([read(text, { zone, order }), read(text, { zone, format: timeFormat(format) })]).toEqual([
      expected,
      expected,
    ]);
  });
  fuzz(400, property);
});

test("a garbled RFC 3339 time is refused, or read as Temporal reads it", () => {
  let compared = 0;
  const whole = civil.map((time) => spell("%Y-%m-%dT%H:%M:%S.%f%:z", time));
  const property = fc.property(garbledText(whole, TIME_PIECES), (text) => {
    const found = read(text);
    const expected = unlessRefused(Boolean, () => Temporal.Instant.from(text).epochMilliseconds);
    // Temporal takes a leap second for the second before it.
    if (found === REFUSED || expected === REFUSED || /:60/.test(text)) return;
    compared++;
    expect(found).toBe(expected);
  });
  fuzz(2000, property);
  expect(compared).toBeGreaterThan(50);
});

test("any text, under any format, gives a time or a clear refusal", () => {
  const property = fc.property(
    fc.tuple(spelling, civil).chain(([format, time]) => {
      const formats = garbledText(fc.constant(format), [..."%()[]\\*+?|^$-: 年", "%a", "%y", "%%", "%T"]);
      const texts = fc.oneof(fc.constant(spell(format, time)), fc.double().map(String), fc.bigInt().map(String));
      return fc.tuple(
        fc.oneof(fc.constantFrom(undefined, format, "s", "ns"), formats),
        garbledText(texts, TIME_PIECES),
      );
    }),
    ([stated, text]) => {
      const format = stated === undefined ? undefined : unlessRefused(isMisuse, () => timeFormat(stated));
      const found = format === REFUSED ? REFUSED : read(text, { format, zone: "Europe/Berlin" });
      return found === REFUSED || isTime(found);
    },
  );
  fuzz(3000, property);
});

test("a million characters are refused without a search", () => {
  for (const piece of ["1", " 1", "a", "1e", "1:", "9."]) {
    for (const format of [undefined, timeFormat("ms"), timeFormat("%e %k %a %Y %m")]) {
      expect(read(`${piece.repeat(1e6)}x`, { format })).toBe(REFUSED);
    }
  }
});

test("a duration is exactly what it spells, or is refused", () => {
  const UNITS = { ms: 1n, s: 1000n, m: 60_000n, h: 3_600_000n, d: 86_400_000n };
  function exactMs(text) {
    const [, whole, fraction = "", unit] = /^([0-9]+)(?:\.([0-9]{1,9}))?(ms|[smhd])$/.exec(text) ?? [];
    if (!unit) return REFUSED;
    const [scaled, scale] = [BigInt(whole + fraction) * UNITS[unit], 10n ** BigInt(fraction.length)];
    return scaled % scale === 0n && scaled / scale <= 36_525n * UNITS.d ? Number(scaled / scale) : REFUSED;
  }
  const fraction = fc.constantFrom("", "", ".5", ".001", ".125", ".00001", ".000000001", ".999999999");
  const whole = fc
    .tuple(fc.oneof(fc.nat(40_000), between(0, 4e12)), fraction, fc.constantFrom(...Object.keys(UNITS)))
    .map((parts) => parts.join(""));
  const property = fc.property(fc.oneof(whole, garbledText(whole, [..."09.-e msS\n"])), (text) => {
    expect(unlessRefused(isMisuse, () => durationMs(text, "idle"))).toBe(exactMs(text));
  });
  fuzz(2000, property);
});

test("whatever else is given for a duration is refused by name", () => {
  const other = fc.oneof(fc.anything({ withBigInt: true, withNullPrototype: true }), fc.constant(["10s"]));
  const property = fc.property(other, (value) => {
    fc.pre(typeof value !== "string" && !(Number.isInteger(value) && value >= 0));
    expect(() => durationMs(value, "idle")).toThrow(/^idle: /);
  });
  fuzz(300, property);
});
