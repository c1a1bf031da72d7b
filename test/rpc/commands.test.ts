import { appendFileSync } from "node:fs";
import { Decimal } from "millrace";
import { expect, test } from "vitest";
import { jsonLinesOf, millrace, startMillrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { numbered, servedJob } from "./served-jobs.js";

test("get prints a key exactly, and lists all keys", async () => {
  const job = await servedJob({ shards: 2 });
  await job.put([["ada", { owed: Decimal.parse("12345678901234567.80") }], ...numbered(2500)]);
  const get = (words) => millrace(`get ${words} --address ${job.address}`);
  const [plain, staged, missing, unknown, twice, listed] = await Promise.all(
    ["ada", "last ada", "bob", "first ada", "last ada --stage last", "--stage last"].map(get),
  );
  for (const found of [plain, staged]) {
    expect(found).toMatchObject({ status: 0, stdout: '{"owed":12345678901234567.80}\n', stderr: "" });
  }
  expect(missing).toMatchObject({ status: 1, stdout: "", stderr: 'millrace: last has no state for the key "bob"\n' });
  expect(unknown).toMatchObject({ status: 2, stderr: 'millrace: no computation is named "first"; the job has last\n' });
  expect(twice).toMatchObject({ status: 2, stderr: expect.stringContaining("named twice") });
  const lines = jsonLinesOf(listed.stdout);
  expect([lines.length, new Set(lines.map(({ key }) => key)).size]).toEqual([2501, 2501]);
  expect(lines).toContainEqual({ key: "key2499", value: 2499 });
});

test("status prints tables, or JSON", async () => {
  const job = await servedJob({ shards: 2, security: { token: "sesame" } });
  await job.put(numbered(1200), Date.UTC(2026, 0, 1));
  await job.nodes.get("main.1").crash();
  const status = (words, env = {}) => millrace(`status --address ${job.address} ${words}`, { env });
  const [tables, json, refused] = await Promise.all([
    status("--token sesame"),
    status("--json", { MILLRACE_TOKEN: "sesame" }),
    status(""),
  ]);
  expect(tables.stdout).toMatch(/^keys: 1 of 2 shards up\n\nSHARD +ADDRESS +STATE +EPOCH +COMMIT +BACKLOG\n/);
  expect(tables.stdout).toMatch(/^main\.1 +127\.0\.0\.1:\d+ +down +- +- +- +nothing is listening/m);
  expect(tables.stdout).toMatch(/^in +source +1,200 +1,200 +2026-01-01T00:00:00.000Z +not all shards counted$/m);
  expect(JSON.parse(json.stdout)).toMatchObject({
    shards: [{ name: "main.0", up: true, epoch: 1 }, { up: false }],
    stages: [{ name: "in", received: 1200, watermark: Date.UTC(2026, 0, 1) }, { name: "last" }],
  });
  expect(refused).toMatchObject({ status: 1, stderr: expect.stringContaining("needs its token: --token") });
});

test("a running aggregate is found by its state folder, and one that is not running is said to be so", async () => {
  const cwd = tempFolder({ "usage.csv": "id,user,n\n1,ada,2\n1,ada,2\n2,ada,3\n" });
  const get = () => millrace("get ada --state state", { cwd });
  expect(await get()).toMatchObject({ status: 1, stderr: expect.stringContaining("no job is listening on the state") });
  expect(await millrace("status")).toMatchObject({ status: 2, stderr: expect.stringContaining("say which job") });

  const flags = "--key user --id id --sum n --follow --state state --listen 127.0.0.1:0";
  const { child, printed, outcome } = startMillrace(`aggregate usage.csv ${flags}`, { cwd });
  appendFileSync(`${cwd}/usage.csv`, "3,ada,5\n");
  await expect.poll(() => printed.stdout, { timeout: 30_000 }).toContain('"sum_n":10');
  expect(JSON.parse((await get()).stdout)).toMatchObject({ sum_n: 10 });

  child.kill("SIGKILL");
  await outcome;
  expect(await get()).toMatchObject({ status: 1, stderr: expect.stringContaining("the job is not running") });
});
