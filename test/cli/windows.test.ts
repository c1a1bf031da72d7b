import { describe, expect, test } from "vitest";
import { eventsAt, folderWith, iso, text, window } from "./notation.js";

describe("window bounds", () => {
  test.each([
    ["a slide need not divide the size", [5, 8, 10], "--window 10s --slide 7s", [window(0, 10, 2), window(7, 17, 2)]],
    [
      "times before the epoch round down",
      ["1969-12-31T23:58:30Z"],
      "--window 1m",
      [window("1969-12-31T23:58Z", "1969-12-31T23:59Z", 1)],
    ],
    [
      "a batch may hold future dates",
      ["2099-05-01T10:00Z", 1],
      "--window 1d",
      [window("2099-05-01", "2099-05-02", 1), window(0, 86400, 1)],
    ],
    [
      "a local day has 23 or 25 hours when the clocks change",
      ["2025-03-30T12:00Z", "2025-10-26T12:00Z"],
      "--window 1d --time-zone Europe/Berlin",
      [window("2025-03-29T23:00Z", "2025-03-30T22:00Z", 1), window("2025-10-25T22:00Z", "2025-10-26T23:00Z", 1)],
    ],
    ["a week starts on Monday", [0], "--window 1w", [window("2025-12-29", "2026-01-05", 1)]],
    [
      "a record at a session's end starts the next",
      [0, 10, 19.999],
      "--session 10s",
      [window(0, 10, 1), window(10, 29.999, 2)],
    ],
  ])("%s", async (_, times, flags, rows) => {
    await folderWith({ "a.ndjson": eventsAt(...times) }).expectRows(`a.ndjson --time ts ${flags}`, rows);
  });

  test("--input-zone reads local times and leaves the windows in UTC; --time-zone does both", async () => {
    const folder = folderWith({ "a.csv": text("ts,n", "2024-02-29 18:59:59,1", "2024-02-29 19:00:00,1") });
    await folder.expectRows("a.csv --time ts --window 1mo --input-zone America/New_York", [
      window("2024-02-01", "2024-03-01", 1),
      window("2024-03-01", "2024-04-01", 1),
    ]);
    await folder.expectRows("a.csv --time ts --window 1h --time-zone America/New_York", [
      window("2024-02-29T23:00Z", "2024-03-01T00:00Z", 1),
      window("2024-03-01T00:00Z", "2024-03-01T01:00Z", 1),
    ]);
  });

  test("a session is bridged by a record of another file", async () => {
    const folder = folderWith({ "a.ndjson": eventsAt(0, 16), "b.ndjson": eventsAt(8) });
    await folder.expectRows("a.ndjson b.ndjson --time ts --session 10s --max-delay 0s", [window(0, 26, 3)]);
  });
});

describe("lateness", () => {
  test.each([
    {
      name: "without --max-delay, no disorder is too much",
      times: [86400, 1, 43200, 2],
      flags: "--window 1h",
      rows: [window(0, 3600, 2), window(43200, 46800, 1), window(86400, 90000, 1)],
      late: [],
    },
    {
      name: "a record that is behind counts in those of its windows that are still open",
      times: [21, 17, 3],
      flags: "--window 10s --slide 5s --max-delay 0s",
      rows: [window(15, 25, 2), window(20, 30, 1)],
      late: [3],
    },
    {
      name: "a window is revised until its allowed lateness is over",
      times: [1, 12, 2, 100, 3],
      flags: "--window 10s --max-delay 0s --allowed-lateness 1m",
      rows: [window(0, 10, 1), window(0, 10, { count: 2, revision: 1 }), window(10, 20, 1), window(100, 110, 1)],
      late: [3],
    },
    {
      name: "an open session grows backwards",
      times: [0, 30, 30, 25, 12],
      flags: "--session 10s --max-delay 0s",
      rows: [window(0, 10, 1), window(25, 40, 3)],
      late: [12],
    },
  ])("$name", async ({ times, flags, rows, late }) => {
    const folder = folderWith({ "a.ndjson": eventsAt(...times) });
    await folder.expectRows(`a.ndjson --time ts ${flags} --late late`, rows);
    expect(folder.read("late")).toBe(eventsAt(...late));
  });

  test("printed sessions that merge are retracted", async () => {
    const folder = folderWith({ "a.ndjson": eventsAt(0, 16, 40, 8) });
    await folder.expectRows("a.ndjson --time ts --session 10s --max-delay 0s --allowed-lateness 1m", [
      window(0, 10, 1),
      window(16, 26, 1),
      window(0, 10, { count: 1, retract: true }),
      window(16, 26, { count: 1, retract: true }),
      window(0, 26, 3),
      window(40, 50, 1),
    ]);
  });

  test("each file has its own watermark", async () => {
    const folder = folderWith({ "a.ndjson": eventsAt(100, 1), "b.ndjson": eventsAt(2, 101) });
    await folder.expectRows("a.ndjson b.ndjson --time ts --window 10s --max-delay 0s --late late", [
      window(0, 10, 1),
      window(100, 110, 2),
    ]);
    expect(folder.read("late")).toBe(eventsAt(1));
  });

  test("a time in the far future is rejected, and closes no window", async () => {
    const folder = folderWith({ "a.ndjson": eventsAt(1, "9999-01-01", 2) });
    await folder.expectRows("a.ndjson --time ts --window 10s --max-delay 0s --rejects bad", [window(0, 10, 2)]);
    expect(folder.rowsIn("bad")).toMatchObject([{ file: "a.ndjson", line: 2 }]);
  });

  test("--late holds the whole record, with fields that are not in use and every digit", async () => {
    const late = `{"ts":"${iso(1)}","id":"b","n":9007199254740993,"note":{"x":[1]}}`;
    const folder = folderWith({ "a.ndjson": text({ ts: iso(60), id: "a" }, late) });
    await folder.expectRows("a.ndjson --time ts --id id --window 10s --max-delay 0s --late late", [window(60, 70, 1)]);
    expect(folder.read("late")).toBe(text(late));
  });
});
