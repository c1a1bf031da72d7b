import { appendFileSync, existsSync, readdirSync, rmSync, statfsSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { freeAddresses } from "../../scripts/faults/processes.js";
import { connect } from "../../src/client/index.js";
import { place, placeAfter } from "../../src/cluster/placement.js";
import { equalShards } from "../../src/engine/sharding.js";
import { computation, fileSink, fileSource, pipeline } from "../../src/index.js";
import { planMerge, planScale, planSplit } from "../../src/reshard/move.js";
import { fetchBackup } from "../../src/rpc/backup/client.js";
import { shardsAt } from "../../src/rpc/shards/client.js";
import { ndjson } from "../faults/events.js";
import { FaultJob, until, WINDOWS } from "../faults/fault-job.js";
import { millrace, startMillrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { counter, eventsOf, everyByteOf, pipelineFile } from "../upgrades/jobs.js";
import { counterPipeline, counts, KEYS, ONE_OF_EACH, sortedLines, whileRunning } from "./jobs.js";

async function succeeds(args: string, cwd: string) {
  const outcome = await millrace(args, { cwd });
  expect(outcome.status, outcome.stderr).toBe(0);
  return outcome;
}

const shardsAfter = async (args: string, cwd: string) =>
  JSON.parse((await succeeds(`${args} --json`, cwd)).stdout).shards;

it("a move keeps each node's first slot in its worker, and uses as few workers as it can", () => {
  const sharding = { version: 0, nodes: [equalShards("a", 2), equalShards("b", 1)] };
  const after = (move, nodesShare) => placeAfter(move, place(sharding, nodesShare), nodesShare).map(String);
  expect(after(planSplit(sharding, "b.0"), true)).toEqual(["a.0,b.1", "a.1,b.2"]);
  expect(after(planSplit(sharding, "b.0"), false)).toEqual(["a.0", "a.1", "b.1", "b.2"]);
  expect(after(planMerge(sharding, "a.1", "a.0"), true)).toEqual(["a.2,b.0", ""]);
  expect(after(planScale(sharding, ["a", "b"], 3), true)).toEqual(["a.2,b.1", "a.4,b.2", "a.3,b.3"]);
  expect(() => after(planScale(sharding, ["a", "b"], 40), false)).toThrow(/80 shards .* --workers N/);
});

const storesIn = (shards) => readdirSync(shards).filter((name) => !name.endsWith(".witness"));

describe("a stopped job takes another --workers", () => {
  it("in the middle of its files, after kill -9", { timeout: 120_000 }, async () => {
    const files = Object.fromEntries([1, 2, 3].map((seed) => [`${seed}.ndjson`, ndjson(40_000, seed)]));
    const job = new FaultJob(files, WINDOWS);
    await job.runUndisturbed();
    for (const flags of ["", "--workers 3"]) {
      const [run, { progress }] = [job.start(flags), job];
      await until(run, () => job.progress > progress);
      run.child.kill("SIGKILL");
      expect((await run.outcome).stderr).toBe(flags && 'millrace: resharding "main" from 1 to 3 shards\n');
    }
    await job.expectToFinishAlike("--workers 2");
    expect(storesIn(join(job.cwd, "state/shards"))).toEqual(["main.4", "main.5"]);
  });

  it("in the same run as a migration, a rename and a new node, and not if the upgrade is refused", async () => {
    const members = "version: 2, migrate(ctx, old) { ctx.state.set(old.value * 10) }";
    const copy = 'byKey.write("copy", fileSink("copy.ndjson"), { node: "copying" })';
    const cwd = tempFolder({
      "in.ndjson": eventsOf(KEYS),
      "v1.mjs": pipelineFile(counter()),
      "refused.mjs": pipelineFile(counter({ name: "total" })),
      "v2.mjs": pipelineFile(`app.rename("count", "total"); ${copy}; ${counter({ name: "total", members })}`),
    });
    await succeeds("run v1.mjs --state s --workers 2", cwd);
    expect((await millrace("run refused.mjs --state s --workers 3", { cwd })).stderr).toContain("Nothing was changed");
    expect(storesIn(join(cwd, "s/shards"))).toEqual(["main.0", "main.1"]);
    appendFileSync(join(cwd, "in.ndjson"), eventsOf(KEYS, 2));
    await succeeds("run v2.mjs --state s --workers 3", cwd);
    expect(sortedLines(cwd)).toEqual(
      KEYS.flatMap((key) => [1, 11].map((count) => JSON.stringify({ key, count }))).sort(),
    );
    expect(sortedLines(cwd, "copy.ndjson")).toHaveLength(KEYS.length);
    expect(storesIn(join(cwd, "s/shards"))).toEqual(["copying.0", "main.2", "main.3", "main.4"]);
  });
});

it("a job that does not listen is scaled by its folder, and later runs keep its shards", {
  timeout: 120_000,
}, async () => {
  const file = counterPipeline({ source: "{ follow: true }" });
  const cwd = tempFolder({ "p.mjs": file, "in.ndjson": "" });
  let rounds = 0;
  const runFor = async (flags: string, work: () => Promise<unknown>) => {
    const run = startMillrace(`run p.mjs --state s ${flags}`, { cwd });
    const feed = () => {
      appendFileSync(join(cwd, "in.ndjson"), ONE_OF_EACH);
      rounds++;
      return whileRunning(run, "results", () => sortedLines(cwd).length >= rounds * KEYS.length);
    };
    await feed();
    await work();
    await feed();
    run.child.kill("SIGTERM");
    return (await run.outcome).stderr;
  };
  await runFor("", async () => {
    const { stdout, stderr } = await succeeds("shard split main.0 --at 1024 --state s", cwd);
    expect(stdout).toMatch(/^SHARD.*\nmain\.1 +main +0-1023 +25\.0% +(\d+)\nmain\.2 +main +1024-4095 +75\.0% +\1\n$/);
    expect(stderr).toContain("its shards share a core");
  });
  await runFor("", async () => {
    expect(new Set((await shardsAfter("shard list --state s", cwd)).map(({ pid }) => pid)).size).toBe(2);
  });
  await runFor("--workers 2", async () => {
    writeFileSync(join(cwd, "p.mjs"), file.replace('"count"', '"edited"'));
    expect((await millrace("scale 3 --state s", { cwd })).stderr).toContain("built a different pipeline");
    writeFileSync(join(cwd, "p.mjs"), file);
    await succeeds("scale 1 --state s", cwd);
  });
  expect(await runFor("--workers 2", async () => {})).toContain('keeps its shards; "millrace scale 2" takes it back');
  expect(sortedLines(cwd)).toEqual(counts(rounds));
  expect(await shardsAfter("shard list --state s", cwd)).toMatchObject([{ name: "main.3", pid: 0 }]);
});

it("a move that is decided and not finished can be inspected, checked, backed up and restored", async () => {
  const trap = `process.prependListener("message", ({ order }) => {
    if (order?.kind === "reassign") for (const pid of [process.ppid, process.pid]) process.kill(pid, "SIGKILL");
  });`;
  const v2 = counter({ members: "version: 2, migrate(ctx, old) { ctx.state.set(old.value) }" });
  const files = Object.entries({ "v1.mjs": `${trap} ${counter()}`, "v2.mjs": v2 });
  const cwd = tempFolder({ "in.ndjson": eventsOf(KEYS) });
  for (const [name, body] of files) writeFileSync(join(cwd, name), pipelineFile(body).replace("keepOpen", "follow"));
  const first = startMillrace("run v1.mjs --state s --workers 2", { cwd });
  await whileRunning(first, "results", () => sortedLines(cwd).length === KEYS.length);
  const split = await millrace("shard split main.0 --at 100 --state s", { cwd });
  expect([split.status, split.stderr]).toEqual([1, expect.stringContaining('"millrace shard list" shows which')]);
  await first.outcome;
  expect(existsSync(join(cwd, "s/millrace.move/main.1.handover"))).toBe(true);

  const before = everyByteOf(cwd);
  const [check, key] = await Promise.all(
    ["run v2.mjs --state s --check", "inspect --state s count k1 --json"].map((args) => succeeds(args, cwd)),
  );
  expect(check.stdout).toContain("version 1 to 2: 40 keys");
  expect(JSON.parse(key.stdout)).toMatchObject({ key: "k1", value: 1 });
  expect(everyByteOf(cwd)).toEqual(before);

  await succeeds("backup b --state s", cwd);
  await succeeds("restore b --state restored --rewind-outputs", cwd);
  expect(await shardsAfter("scale 2 --state restored", cwd)).toMatchObject([{ endSlot: 2048 }, { name: "main.1" }]);
  appendFileSync(join(cwd, "in.ndjson"), eventsOf(KEYS, 2));
  const second = startMillrace("run v2.mjs --state restored", { cwd });
  await whileRunning(second, "results", () => sortedLines(cwd).length >= 2 * KEYS.length);
  expect(sortedLines(cwd)).toEqual(counts(2));
});

describe("an embedded job", () => {
  async function embedded(valueBytes = 1) {
    const cwd = tempFolder({ "in.ndjson": ONE_OF_EACH });
    const app = pipeline("embedded");
    const keep = computation({
      processRecord(ctx) {
        ctx.state.set(ctx.key.padEnd(valueBytes));
        ctx.produce(ctx.key);
      },
    });
    const input = app.read("in", fileSource(join(cwd, "in.ndjson"), { follow: true }));
    const kept = input.keyBy(({ key }) => key).process("keep", keep);
    kept.write("out", fileSink(join(cwd, "out.ndjson")), { node: "writing" });
    const stop = new AbortController();
    let running: Promise<unknown>;
    const address = await new Promise<string>((onListening) => {
      running = app.run({
        state: join(cwd, "s"),
        listen: "127.0.0.1:0",
        signal: stop.signal,
        onListening,
        onWarning() {},
      });
    });
    const client = connect(address);
    onTestFinished(async () => {
      client.close();
      stop.abort();
      await running;
    });
    await expect.poll(() => sortedLines(cwd).length, { timeout: 30_000 }).toBe(KEYS.length);
    return { cwd, address, client, shards: shardsAt(address, {}) };
  }

  it("makes one move at a time, and answers queries all the while", async () => {
    const { cwd, client, shards } = await embedded();
    let isMoving = true;
    const moves = Promise.allSettled([4, 4].map((count) => shards.move({ kind: "scale", count }))).finally(() => {
      isMoving = false;
    });
    while (isMoving) expect(await Promise.all(KEYS.map((key) => client.get(key)))).toEqual(KEYS);
    const refused = (await moves).filter(({ status }) => status === "rejected");
    expect(refused).toMatchObject([{ reason: { message: expect.stringContaining("one move at a time") } }]);
    expect((await succeeds("status --state s", cwd)).stdout).toMatch(/5 of 5 shards up.*keep +computation +40 +40/s);
  });

  it("refuses a move while a backup is read, and a backup waits for a move", async () => {
    const { cwd, address, shards } = await embedded(1 << 20);
    const backup = fetchBackup(address, {});
    await backup.next();
    await expect(shards.move({ kind: "scale", count: 2 })).rejects.toThrow("a backup is being taken");
    for await (const _ of backup);
    const moving = shards.move({ kind: "scale", count: 2 });
    await expect.poll(() => existsSync(join(cwd, "s/millrace.move")), { interval: 1, timeout: 30_000 }).toBe(true);
    const chunks = [];
    for await (const chunk of fetchBackup(address, {})) chunks.push(chunk);
    writeFileSync(join(cwd, "b"), Buffer.concat(chunks));
    expect(JSON.stringify(await succeeds("restore b --check", cwd))).toContain("3 shards");
    expect((await moving).version).toBe(1);
  });

  it("refuses a move that the disk has no room for", async () => {
    const { cwd, shards } = await embedded();
    const { bavail, bsize } = statfsSync(cwd);
    // A file with no blocks makes the shard look larger than the free space, and fills nothing.
    const ballast = join(cwd, "s/shards/main.0/ballast");
    writeFileSync(ballast, "");
    truncateSync(ballast, 2 * bavail * bsize);
    await expect(shards.move({ kind: "scale", count: 2 })).rejects.toThrow(/as they were: the copy needs \d+ MB/);
    rmSync(ballast);
    expect((await shards.move({ kind: "scale", count: 2 })).version).toBe(1);
  });

  it("says why a move is impossible", async () => {
    const { shards } = await embedded();
    for (const [request, message] of [
      [{ kind: "split", shard: "main.9" }, /no shard "main.9"; the job has main.0, writing.0/],
      [{ kind: "split", shard: "main.0", atSlot: 4096 }, /choose from 1 to 4095/],
      [{ kind: "split", shard: "writing.0" }, /has only sinks/],
      [{ kind: "merge", shard: "main.0", neighbour: "writing.0" }, /not neighbours/],
      [{ kind: "scale", count: 0 }, /from 1 to 64/],
      [{ kind: "scale", count: 2, node: "nope" }, /no node "nope"/],
    ]) {
      await expect(shards.move(request)).rejects.toMatchObject({
        code: "FIX_USAGE",
        message: expect.stringMatching(message),
      });
    }
    expect((await shards.list()).version).toBe(0);
  });
});

describe("is refused, with the way out:", () => {
  it("a move of a job that reads stdin, or past its --autoscale, which then goes on", async () => {
    const cwd = tempFolder();
    const run = startMillrace("aggregate - --key key --follow --state s --autoscale 1:2", { cwd });
    run.child.stdin.write('{"key":"a"}\n');
    await whileRunning(run, "a result", () => run.printed.stdout.includes('"count":1'));
    expect(await millrace("scale 2 --state s", { cwd })).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/reads stdin/),
    });
    expect((await millrace("scale 3 --state s", { cwd })).stderr).toContain(
      "--autoscale 1:2; start it with other bounds",
    );
    run.child.stdin.write('{"key":"a"}\n');
    await whileRunning(run, "a result", () => run.printed.stdout.includes('"count":2'));
  });

  it("a move of a node that was started by hand, running or not", async () => {
    const [main, heavy] = await freeAddresses(2);
    const files = { "p.mjs": counterPipeline({ node: '"heavy"' }), "in.ndjson": ONE_OF_EACH };
    const cwd = tempFolder({ ...files, "nodes.json": JSON.stringify({ nodes: { main, heavy } }) });
    const run = startMillrace("node p.mjs --config nodes.json --name main --state s", { cwd });
    await whileRunning(run, "its address", () => run.printed.stderr.includes("listening"));
    const refusal = { status: 2, stderr: expect.stringMatching(/started by hand.*"millrace run"/) };
    expect(await millrace(`scale 2 --address ${main}`, { cwd })).toMatchObject(refusal);
    run.child.kill("SIGTERM");
    await run.outcome;
    expect(await millrace("scale 2 --state s", { cwd })).toMatchObject(refusal);
  });

  it.each(["--autoscale 3:2", "--autoscale 2:4 --workers 1", "--autoscale-after 5s"])("%s", async (flags) => {
    expect(await millrace(`run p.mjs ${flags}`)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("--autoscale"),
    });
  });
});
