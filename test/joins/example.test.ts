import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { jsonLinesOf, millrace, PROJECT_ROOT } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";

const ndjson = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");
const at = (time) => `2025-01-01T${time}Z`;

it("unpaid-orders.ts lists the orders with no payment in 15 minutes", async () => {
  const order = (id, time) => ({ id, ts: at(time), customer: "ada" });
  const payment = (id, time) => ({ order: id, ts: at(time) });
  const orders = [
    order("prompt", "10:00:00"),
    order("just in time", "10:01:00"),
    order("just too slow", "10:02:00"),
    order("delayed in the post", "10:10:00"),
    order("lost in the post", "10:11:00"),
    order("never", "11:30:00"),
  ];
  const payments = [
    payment("prompt", "10:00:05"),
    payment("just in time", "10:16:00"),
    payment("just too slow", "10:17:00.001"),
    payment("delayed in the post", "10:12:00"),
    payment("of no order", "11:00:00"),
    payment("lost in the post", "10:12:00"),
  ];
  const cwd = tempFolder({ "orders.ndjson": ndjson(orders), "payments.ndjson": ndjson(payments) });
  const outcome = await millrace(["run", join(PROJECT_ROOT, "examples", "unpaid-orders.ts"), "--state", "s"], { cwd });
  expect(outcome.status, outcome.stderr).toBe(0);
  const read = (file) => jsonLinesOf(readFileSync(join(cwd, file), "utf8"));
  expect(read("unpaid.ndjson")).toEqual([orders[2], orders[4], orders[5]]);
  expect(read("late.ndjson")).toEqual([{ input: "right", value: payments[5] }]);
});
