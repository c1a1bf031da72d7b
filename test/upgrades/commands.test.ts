import { appendFileSync, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { freeAddresses } from "../../scripts/faults/processes.js";
import { sortedLines, whileRunning } from "../cluster/jobs.js";
import { millrace, startMillrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { counter, eventsOf, everyByteOf, pipelineFile } from "./jobs.js";

const keys = (length) => Array.from({ length }, (_, n) => `k${n}`);
const lines = (names, ...counts) =>
  names.flatMap((key) => counts.map((count) => JSON.stringify({ key, count }))).sort();
const TIMES_TEN = "version: 2, migrate(ctx, old) { ctx.state.set(old.value * 10) }";

async function succeeds(args, cwd, env) {
  const outcome = await millrace(args, { cwd, env });
  expect(outcome.status, outcome.stderr).toBe(0);
  return outcome;
}

describe("kill -9 during a migration", () => {
  const KEYS = keys(600);
  const members = `version: 2, migrate(ctx, old) {
    globalThis.calls = (globalThis.calls ?? 0) + 1;
    if (calls === Number(process.env.KILL_AT)) process.kill(process.pid, "SIGKILL");
    ctx.state.set(old.value * 10);
  }`;

  // Part of the migration is on disk by the last key: what one commit could not take, or the first shard's.
  it.each([
    ["one process", "", 16_000, ["599"]],
    ["two workers", "--workers 2", 0, ["100", "599"]],
  ])("leaves each key migrated once, on %s", async (_, flags, paddingLength, kills) => {
    const first = counter().replace(
      "ctx.produce",
      `ctx.list("padding").push("x".repeat(${paddingLength})); ctx.produce`,
    );
    const cwd = tempFolder({
      "v1.mjs": pipelineFile(first),
      "v2.mjs": pipelineFile(counter({ members })),
      "in.ndjson": eventsOf(KEYS),
    });
    await succeeds(`run v1.mjs --state s ${flags}`, cwd);
    appendFileSync(join(cwd, "in.ndjson"), eventsOf(KEYS));
    for (const calls of kills) {
      const killed = await millrace(`run v2.mjs --state s ${flags}`, { cwd, env: { KILL_AT: calls } });
      expect([killed.signal, existsSync(join(cwd, "s/millrace.upgrade"))]).toEqual(["SIGKILL", true]);
    }
    const { stderr } = await succeeds(`run v2.mjs --state s ${flags}`, cwd);
    expect(stderr).toContain('upgrade: migrate "count" from version 1 to 2: 600 keys\n');
    expect(sortedLines(cwd)).toEqual(lines(KEYS, 1, 11));
    expect(readdirSync(join(cwd, "s")).sort()).toEqual(["millrace.json", "millrace.lock", "shards"]);
  });
});

describe("run --check", () => {
  const windows = 'byKey.window(tumbling("1m")).aggregate("minutes", { count: count() })';
  const files = {
    "v1.mjs": pipelineFile(counter()),
    "v2.mjs": pipelineFile(`${counter({ members: TIMES_TEN })}; ${windows}`),
    "throws.mjs": pipelineFile(counter({ members: "version: 2, migrate(ctx, old) { old.value.no.field }" })),
    "renamed.mjs": pipelineFile(counter({ name: "tally" })),
    "in.ndjson": eventsOf(keys(3)),
  };

  it("rehearses the upgrade of a stopped job, tells by its status, and changes no byte", async () => {
    const cwd = tempFolder(files);
    expect((await succeeds("run v1.mjs --state s --check", cwd)).stdout).toContain("would start a new job");
    expect(readdirSync(cwd).sort()).toEqual(Object.keys(files).sort());
    await succeeds("run v1.mjs --state s", cwd);
    const before = everyByteOf(cwd);
    const [good, throws, renamed, wider] = await Promise.all(
      ["v2.mjs", "throws.mjs", "renamed.mjs", "v1.mjs --workers 2"].map((rest) =>
        millrace(`run ${rest} --state s --check`, { cwd }),
      ),
    );
    expect([good, throws, renamed, wider].map(({ status }) => status)).toEqual([0, 1, 1, 0]);
    expect(good.stdout).toMatch(/version 1 to 2: 3 keys\n {2}- add the computation "minutes": .*00:00:01.000Z/);
    expect(throws.stderr).toMatch(
      /migrate of "count" failed on key "k\d".*The state is as it was.*\n.*throws\.mjs:\d+/,
    );
    expect(renamed.stderr).toContain('app.rename("count", NEW_NAME)');
    expect(wider.stdout).toContain('It would reshard "main" from 1 to 2 shards.');
    expect(everyByteOf(cwd)).toEqual(before);
  });

  it("works beside the old job, which inspect tells apart", async () => {
    const live = Object.entries(files).map(([name, text]) => [name, text.replace("keepOpen", "follow")]);
    const cwd = tempFolder(Object.fromEntries(live));
    const old = startMillrace("run v1.mjs --state s", { cwd });
    await whileRunning(old, "results", () => sortedLines(cwd).length === 3);
    const [good, renamed, inspect] = await Promise.all(
      ["run v2.mjs --check", "run renamed.mjs --check", "inspect"].map((start) =>
        millrace(`${start} --state s`, { cwd }),
      ),
    );
    expect(good).toMatchObject({ status: 0, stdout: expect.stringMatching(/version 1 to 2\n.*The job is running/s) });
    expect(renamed.status).toBe(1);
    expect(inspect).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/is running.*millrace status.*millrace get/),
    });
    appendFileSync(join(cwd, "in.ndjson"), eventsOf(keys(3)));
    await whileRunning(old, "more results", () => sortedLines(cwd).length === 6);
  });
});

it("--isolate: stages come, go and are renamed along with their shards", async () => {
  const extra = (name) => `input.write("${name}", fileSink("${name}.ndjson"))`;
  const renamed = counter({ name: "tally", members: TIMES_TEN, options: '{ node: "count" }' });
  const cwd = tempFolder({
    "v1.mjs": pipelineFile(`${counter()}; ${extra("old")}`),
    "v2.mjs": pipelineFile(`${renamed}; ${extra("new")}; app.drop("old"); app.rename("count", "tally")`),
    "in.ndjson": eventsOf(keys(3)),
  });
  await succeeds("run v1.mjs --state s --isolate", cwd);
  appendFileSync(join(cwd, "in.ndjson"), eventsOf(keys(3)));
  await succeeds("run v2.mjs --state s --isolate", cwd);
  expect([sortedLines(cwd), sortedLines(cwd, "new.ndjson").length]).toEqual([lines(keys(3), 1, 11), 3]);
  expect(readdirSync(join(cwd, "s/shards")).filter((name) => !name.endsWith(".witness"))).toEqual([
    "count.0",
    "in.0",
    "new.0",
    "out.0",
  ]);
});

it("millrace node: each node migrates its own state, and the records that it holds for another", async () => {
  const options = '{ node: "far" }';
  const members = `${TIMES_TEN}, migrateRecord: (value) => ({ id: value.key }),
    processRecord: (ctx, { value }) => ctx.produce({ key: value.id, count: ctx.state.get() + 1 })`;
  const [main, far] = await freeAddresses(2);
  const cwd = tempFolder({
    "v1.mjs": pipelineFile(counter({ options })),
    "v2.mjs": pipelineFile(counter({ options, members })),
    "nodes.json": JSON.stringify({ nodes: { main, far } }),
    "in.ndjson": eventsOf(keys(3)),
  });
  const node = (file, name) => `node ${file} --config nodes.json --name ${name} --state ${name}`;
  await Promise.all(["main", "far"].map((name) => succeeds(node("v1.mjs", name), cwd)));
  appendFileSync(join(cwd, "in.ndjson"), eventsOf(keys(3)));
  const alone = startMillrace(node("v1.mjs", "main"), { cwd });
  await whileRunning(alone, "its address", () => alone.printed.stderr.includes("listening"));
  await expect
    .poll(async () => (await millrace("status --state main --json", { cwd })).stdout, { timeout: 30_000 })
    .toContain('"received":6');
  alone.child.kill("SIGKILL");
  await alone.outcome;
  const [sender] = await Promise.all(["main", "far"].map((name) => succeeds(node("v2.mjs", name), cwd)));
  expect(sender.stderr).toContain("3 waiting records also migrated");
  expect(sortedLines(cwd)).toEqual(lines(keys(3), 1, 11));
});

it("aggregate is refused other flags without being told to edit code", async () => {
  const cwd = tempFolder({ "in.ndjson": eventsOf(keys(3)) });
  const command = "aggregate in.ndjson --time ts --keep-open --out o.ndjson --state s --window";
  await succeeds(`${command} 1m`, cwd);
  const { status, stderr } = await millrace(`${command} 2m`, { cwd });
  expect([status, stderr]).toEqual([1, expect.stringMatching(/"tumbling 2m"\. Run the job as it was, or start over/)]);
});
