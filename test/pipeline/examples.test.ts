import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { jsonLinesOf, linesOf, millrace, PROJECT_ROOT } from "../support/command.js";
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

  it("invoices.ts bills each charge once, in its Berlin month", async () => {
    const charge = (id, time, product, amount) => ({ id, ts: `2025-${time}:00Z`, customer: "ada", product, amount });
    const first = charge("a", "03-10T12:00", "disk", 0.1);
    const charges = [first, charge("b", "03-31T22:30", "cpu", 5), first, charge("c", "03-31T21:30", "cpu", 0.2)];
    const read = await runExample("invoices.ts", { "charges.ndjson": ndjson(...charges) });
    expect(linesOf(read("invoices.csv")).map((line) => line.trim())).toEqual([
      "key,start,end,charges,amount,products",
      "ada,2025-02-28T23:00:00.000Z,2025-03-31T22:00:00.000Z,2,0.3,cpu disk",
      "ada,2025-03-31T22:00:00.000Z,2025-04-30T22:00:00.000Z,1,5,cpu",
    ]);
  });
});
