import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { jsonLinesOf, millrace, PROJECT_ROOT } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";

const ndjson = (...rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");

async function runExample(name, files) {
  const cwd = tempFolder(files);
  const outcome = await millrace(["run", join(PROJECT_ROOT, "examples", name), "--state", "state"], { cwd });
  expect(outcome.status, outcome.stderr).toBe(0);
  return (file) => readFileSync(join(cwd, file), "utf8");
}

describe("examples", () => {
  it("clicks.ts totals each minute", async () => {
    const click = (time, bytes, bot = false) => ({ ts: `2025-01-01T00:${time}Z`, user: "ada", bytes, bot });
    const clicks = [
      click("00:10", 1),
      click("00:20", 2),
      click("00:30", 9, true),
      click("05:00", 4),
      click("00:40", 8),
    ];
    const read = await runExample("clicks.ts", { "clicks.ndjson": ndjson(...clicks) });
    expect(jsonLinesOf(read("minutes.ndjson"))).toEqual([
      { key: "ada", start: "2025-01-01T00:00:00.000Z", end: "2025-01-01T00:01:00.000Z", count: 2, bytes: 3 },
      { key: "ada", start: "2025-01-01T00:05:00.000Z", end: "2025-01-01T00:06:00.000Z", count: 1, bytes: 4 },
    ]);
    expect(jsonLinesOf(read("late.ndjson"))).toEqual([clicks[4]]);
  });
});
