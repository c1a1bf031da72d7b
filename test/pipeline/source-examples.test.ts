import { appendFileSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ndjson } from "../services/jobs.js";
import { jsonLinesOf, millrace, PROJECT_ROOT } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";

const minute = (number) => new Date(Date.parse("2025-01-01T00:00:00Z") + number * 60_000).toISOString();
const between = (from, until) => Array.from({ length: until - from }, (_, index) => from + index);

/** Each call appends to the input, runs the example on the same state, and gives a reader of its output. */
function exampleJob(name, ...flags) {
  const cwd = tempFolder();
  return async (appended) => {
    for (const [file, rows] of Object.entries(appended)) {
      mkdirSync(dirname(join(cwd, file)), { recursive: true });
      appendFileSync(join(cwd, file), ndjson(rows));
    }
    const outcome = await millrace(["run", join(PROJECT_ROOT, "examples", name), "--state", "state", ...flags], {
      cwd,
    });
    expect(outcome.status, outcome.stderr).toBe(0);
    return (file) => jsonLinesOf(readFileSync(join(cwd, file), "utf8"));
  };
}

test("silent-devices.ts reports a silence and its end, and takes neither disorder nor the file's end for one", async () => {
  const run = exampleJob("silent-devices.ts");
  const readings = (device, ...minutes) => minutes.map((number) => ({ at: minute(number), device }));
  let read = await run({
    "readings.ndjson": [
      ...["pump", "valve", "fan"].flatMap((device) => readings(device, 0)),
      ...readings("pump", 4, 5.5),
      ...readings("fan", 4.9),
      ...readings("", 6),
      ...readings("pump", 8),
    ],
  });
  const silent = { device: "valve", status: "silent", at: minute(5), lastHeard: minute(0) };
  expect(read("alerts.ndjson")).toEqual([silent]);
  expect(read("rejects.ndjson")).toMatchObject([{ line: 7, reason: expect.stringContaining('"device"') }]);

  read = await run({
    "readings.ndjson": [...readings("valve", -1, 9), ...readings("fan", 9), ...readings("pump", 11)],
  });
  expect(read("alerts.ndjson")).toEqual([silent, { ...silent, status: "back", at: minute(9) }]);
});

test("search-trends.ts finds a spike and a dip to zero, and takes a log that is behind for neither", async () => {
  const run = exampleJob("search-trends.ts");
  const searches = (query, number, times) => between(0, times).map((n) => ({ at: minute(number + n / 1000), query }));
  const west = (number) => [
    ...searches("Eclipse ", number, number === 7 ? 200 : 30),
    ...searches("bank", number, number === 8 ? 0 : 50),
  ];
  const east = (number) => searches("weather", number, 40);

  let read = await run({
    "searches/west.ndjson": between(0, 15).flatMap(west),
    "searches/east.ndjson": between(0, 7).flatMap(east),
  });
  expect(read("anomalies.ndjson")).toEqual([]);

  // Minute 7 comes after minute 8, too.
  read = await run({ "searches/east.ndjson": [8, 7, ...between(9, 15)].flatMap(east) });
  expect(read("anomalies.ndjson")).toEqual([
    { query: "eclipse", kind: "spike", minute: minute(7), searches: 200, expected: 30 },
    { query: "bank", kind: "dip", minute: minute(8), searches: 0, expected: 50 },
  ]);
  expect(read("late.ndjson")).toEqual([]);
});
