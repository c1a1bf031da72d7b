import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { jsonLinesOf, linesOf, millrace, PROJECT_ROOT } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";

it("monthly-billing.ts bills each event once, exactly, in its customer's own month", async () => {
  const usage = (id, time, customer, amount, plan = "basic", product = "cpu") => {
    return { id, ts: `2025-${time}:00Z`, customer, plan, product, amount };
  };
  const retried = usage("a", "03-10T12:00", "berlin", "0.1", "basic", "disk");
  const tooLate = usage("h", "03-30T00:00", "berlin", "9");
  const events = [
    retried,
    usage("b", "03-31T22:30", "berlin", "5"),
    usage("c", "03-31T22:30", "boston", "1000000000000.0001"),
    retried,
    usage("d", "04-01T03:59", "boston", "0.00000001", "pro"),
    usage("e", "04-02T00:00", "unlisted", "7"),
    usage("f", "03-31T21:30", "berlin", "0.2", "pro"),
    usage("g", "04-05T00:00", "unlisted", "1"),
    tooLate,
  ];
  const cwd = tempFolder({
    "usage.ndjson": events.map((event) => `${JSON.stringify(event)}\n`).join(""),
    "zones.json": JSON.stringify({ berlin: "Europe/Berlin", boston: "America/New_York" }),
  });
  const outcome = await millrace(["run", join(PROJECT_ROOT, "examples/monthly-billing.ts"), "--state", "s"], { cwd });
  expect(outcome.status, outcome.stderr).toBe(0);

  const [header, ...invoices] = linesOf(readFileSync(join(cwd, "invoices.csv"), "utf8"));
  expect(header).toBe("key,start,end,events,amount,plan,products");
  expect(invoices.sort()).toEqual([
    "berlin,2025-02-28T23:00:00.000Z,2025-03-31T22:00:00.000Z,2,0.3,pro,cpu disk",
    "berlin,2025-03-31T22:00:00.000Z,2025-04-30T22:00:00.000Z,1,5,basic,cpu",
    "boston,2025-03-01T05:00:00.000Z,2025-04-01T04:00:00.000Z,2,1000000000000.00010001,pro,cpu",
    "unlisted,2025-04-01T00:00:00.000Z,2025-05-01T00:00:00.000Z,2,8,basic,cpu",
  ]);
  expect(jsonLinesOf(readFileSync(join(cwd, "unbilled.ndjson"), "utf8"))).toEqual([tooLate]);
});
