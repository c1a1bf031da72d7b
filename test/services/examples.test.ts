import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/client/index.js";
import { jsonLinesOf, PROJECT_ROOT } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { examplePath, ndjson, startExample } from "./jobs.js";
import { numbers } from "./served.js";

test("counter.ts counts each increment once, although it is killed under load and all is sent again", async () => {
  const cwd = tempFolder();
  let job = await startExample("counter.ts", cwd);
  const client = connect(() => job.address);
  onTestFinished(() => client.close());
  const increments = numbers(40_000).map((n) => ({ id: `i${n}`, name: `counter-${n % 4}`, by: 2 }));
  const sender = client.sender();
  for (const [index, increment] of increments.entries()) {
    sender.add({ value: increment, id: increment.id });
    if (index !== 20_000) continue;
    await expect.poll(() => sender.receipt.accepted, { interval: 1, timeout: 30_000 }).toBeGreaterThan(0);
    await job.kill();
    job = await startExample("counter.ts", cwd);
  }
  await sender.close();
  expect((await job.call("send --id id", ndjson(increments))).stderr).toContain("(0 new, 40,000 duplicate)");
  for (const n of numbers(4)) expect(await client.get(`counter-${n}`)).toMatchObject({ value: 20_000 });
});

test("metering.ts bills an hour once both regions have reported it, and a retried event once", async () => {
  const usage = (id, time, tokens) => ({ id, at: `2025-01-01T${time}:00Z`, customer: "ada", tokens });
  const eu = [usage("a", "10:05", 1), usage("b", "11:30", 2), usage("a", "10:05", 1)];
  const us = [usage("c", "10:59", 4), eu[0]];
  const cwd = tempFolder({ eu: ndjson(eu), us: ndjson(us) });
  let job = await startExample("metering.ts", cwd, "--workers", "2");
  const report = async (region) => {
    const jiti = join(PROJECT_ROOT, "node_modules/jiti/lib/jiti-cli.mjs");
    const words = [jiti, examplePath("metering-gateway.ts"), job.address, region, region, "2025-01-01T12:00:00Z"];
    return JSON.parse((await promisify(execFile)(process.execPath, words, { cwd })).stdout);
  };
  expect(await report("eu")).toEqual({ accepted: 2, duplicates: 1 });
  await job.kill();
  job = await startExample("metering.ts", cwd, "--workers", "2");
  expect(await report("eu")).toEqual({ accepted: 0, duplicates: 3 });
  expect(await report("us")).toEqual({ accepted: 1, duplicates: 1 });
  expect(jsonLinesOf((await job.call("tail --limit 2")).stdout)).toEqual([
    { key: "ada", start: "2025-01-01T10:00:00.000Z", end: "2025-01-01T11:00:00.000Z", requests: 2, tokens: 5 },
    { key: "ada", start: "2025-01-01T11:00:00.000Z", end: "2025-01-01T12:00:00.000Z", requests: 1, tokens: 2 },
  ]);
  await job.call("send --id id --producer us", ndjson([usage("d", "10:00", 8)]));
  await expect.poll(() => readFileSync(join(cwd, "unbilled.ndjson"), "utf8")).toContain('"tokens":8');
});

test("three-nodes.ts takes transfers and gives their outcomes at one address", async () => {
  const job = await startExample("three-nodes.ts", tempFolder());
  const transfers = [700, -500, -500].map((cents, n) => ({ id: `t${n}`, account: "ada", cents }));
  expect((await job.call("send --id id", ndjson([...transfers, transfers[0]]))).status).toBe(0);
  expect(jsonLinesOf((await job.call("tail --limit 3")).stdout)).toEqual([
    { id: "t0", accepted: true, balance: 700 },
    { id: "t1", accepted: true, balance: 200 },
    { id: "t2", accepted: false, balance: 200 },
  ]);
  expect((await job.call("get ada")).stdout).toBe("200\n");
});
