import { Temporal } from "temporal-polyfill";
import { describe, expect, it } from "vitest";
import { MAX_TIME } from "../../src/model/record.js";
import { timeZone } from "../../src/model/time-zone.js";

const at = (text) => Date.parse(`${text}Z`);
const berlin = timeZone("Europe/Berlin", "zone");

describe("timeZone", () => {
  it("gives a skipped time no instant, and moves it forward by the gap", () => {
    expect(berlin.instantsAt(at("2025-03-30T02:30"))).toEqual([]);
    expect(berlin.resolve(at("2025-03-30T02:30"))).toBe(at("2025-03-30T01:30"));
  });

  it("gives a repeated time two instants, and resolves to the earlier", () => {
    expect(berlin.instantsAt(at("2025-10-26T02:30"))).toEqual([at("2025-10-26T00:30"), at("2025-10-26T01:30")]);
    expect(berlin.resolve(at("2025-10-26T02:30"))).toBe(at("2025-10-26T00:30"));
  });

  it.each(["America/Havana", "Australia/Lord_Howe", "Pacific/Apia", "Africa/Monrovia", "Africa/Casablanca"])(
    "agrees with Temporal around each transition of %s",
    (name) => {
      const zone = timeZone(name, "zone");
      const zoned = (instant) => Temporal.Instant.fromEpochMilliseconds(instant).toZonedDateTimeISO(name);
      let change = zoned(0).getTimeZoneTransition("next");
      expect(change).not.toBeNull();
      for (; change && change.year < 2026; change = change.getTimeZoneTransition("next")) {
        for (const instant of [change.epochMilliseconds - 1, change.epochMilliseconds]) {
          expect(zone.offsetMsAt(instant)).toBe(zoned(instant).offsetNanoseconds / 1e6);
          for (const stepMs of [-600_000, 0, 600_000]) {
            const localMs = instant + zone.offsetMsAt(instant) + stepMs;
            const plain = Temporal.PlainDateTime.from(new Date(localMs).toISOString().slice(0, -1));
            expect(zone.resolve(localMs)).toBe(plain.toZonedDateTime(name).epochMilliseconds);
          }
        }
      }
    },
  );

  it("answers at both ends of time", () => {
    const tokyo = timeZone("Asia/Tokyo", "zone");
    expect([tokyo.offsetMsAt(-MAX_TIME), tokyo.offsetMsAt(MAX_TIME)]).toEqual([33_539_000, 32_400_000]);
  });

  it("has one name for every spelling", () => {
    expect(timeZone("europe/berlin", "zone").name).toBe("Europe/Berlin");
    expect(timeZone("Etc/UTC", "zone").name).toBe("UTC");
  });

  it("refuses an unknown zone, naming the setting", () => {
    expect(() => timeZone("Berlin", "--time-zone")).toThrow(/--time-zone: "Berlin" is not a time zone; use an IANA/);
  });
});
