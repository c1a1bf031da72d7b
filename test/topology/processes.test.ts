import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ndjson } from "../services/jobs.js";
import { jsonLinesOf, millrace, PROJECT_ROOT } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";

async function run(file, files, env = {}) {
  const cwd = tempFolder(files);
  const outcome = await millrace(["run", join(PROJECT_ROOT, file), "--state", "state"], { cwd, env });
  expect(outcome.status, outcome.stderr).toBe(0);
  return (name) => jsonLinesOf(readFileSync(join(cwd, name), "utf8"));
}

test("kill -9 of the spout's, the bolt's and an acker's process loses nothing", async () => {
  const read = await run("test/topology/killed.mjs", {});
  expect(new Set(["spout", "bolt", "acker"].flatMap((role) => read(`${role}.died`))).size).toBe(3);
  const halves = read("halves.ndjson").map(({ n, half }) => 2 * n + half);
  expect([new Set(halves).size, Math.min(...halves), Math.max(...halves)]).toEqual([12_000, 2, 12_001]);
  // Only what was pending is sent again.
  expect(halves.length).toBeLessThan(24_000);
});

test("word-count.ts counts words", async () => {
  const lines = ndjson([{ text: "The cow jumped over the moon" }, { text: "" }, { text: "Über the cow!" }]);
  const read = await run("examples/topologies/word-count.ts", { "lines.ndjson": lines });
  const latest = Object.fromEntries(read("counts.ndjson").map(({ word, count }) => [word, count]));
  expect(latest).toEqual({ the: 3, cow: 2, jumped: 1, over: 1, moon: 1, über: 1 });
});

test("paid-orders.ts filters and joins two spouts, and sets aside what has no partner", async () => {
  const orders = ["a", "b", "c", "d"].map((id) => ({ id, customer: id.toUpperCase(), test: id === "b" }));
  const payment = (orderId, cents, status = "settled") => ({ orderId, cents, status });
  const payments = [payment("d", 4), payment("c", 3, "declined"), payment("x", 9), payment("a", 1)];
  const files = { "orders.ndjson": ndjson(orders), "payments.ndjson": ndjson(payments) };
  const read = await run("examples/topologies/paid-orders.ts", files, { JOIN_TIMEOUT_MS: "1000" });
  expect(new Set(read("paid.ndjson").map((row) => Object.values(row).join()))).toEqual(new Set(["a,A,1", "d,D,4"]));
  expect(read("unmatched-orders.ndjson")).toContainEqual(expect.objectContaining({ value: orders[2], tries: 3 }));
  expect(read("unmatched-payments.ndjson")).toContainEqual(expect.objectContaining({ value: payments[2], tries: 3 }));
});
