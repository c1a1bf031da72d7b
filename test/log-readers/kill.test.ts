import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { connectLogs } from "../../src/client/index.js";
import { jsonLinesOf, millrace, PROJECT_ROOT, startMillrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { logRig, numbered, PATIENTLY, readAll, valuesByKey } from "./rig.js";

const PREAMBLE = `
import { readFileSync } from "node:fs";
const at = () => readFileSync("logs/address", "utf8");`;

/** Numbers each key's records as they come, so that a loss, a repeat or a swap shows downstream. */
const FIRST = `${PREAMBLE}
import { computation, logSink, logSource, pipeline } from "millrace";
const app = pipeline("first");
const number = computation({
  processRecord(ctx, { value }) {
    ctx.state.set((ctx.state.get() ?? 0) + 1);
    ctx.produce([ctx.state.get(), value]);
  },
});
app.read("in", logSource(at, "raw", { keyed: true, partitions: 3 })).process("number", number).write("out", logSink(at, "mid"));
export default app;`;

const SECOND = `${PREAMBLE}
import { count, fileSink, logSource, pipeline, sum, tumbling } from "millrace";
const app = pipeline("second");
app.read("in", logSource(at, "mid")).window(tumbling(100))
  .aggregate("hundreds", { count: count(), sum: sum(([, n]) => n) }).write("out", fileSink("out.ndjson"));
export default app;`;

/** Prints each page with its lease before it checkpoints it. With "pause", it then stops itself, once. */
const CONSUMER = `${PREAMBLE}
import { writeSync } from "node:fs";
import { connectLogs } from ${JSON.stringify(pathToFileURL(join(PROJECT_ROOT, "dist/client/index.js")).href)};
const logs = connectLogs(at);
let pauses = process.argv[2] === "pause";
await logs.consume("mid", { group: "g", lease: "2s", limit: 50 }, async (shard) => {
  for await (const { records } of shard) {
    for (const { key, value } of records) writeSync(1, JSON.stringify({ key, value, lease: shard.lease }) + "\\n");
    if (pauses) process.kill(process.pid, "SIGSTOP");
    pauses = false;
    await shard.checkpoint().catch((error) => { console.error(error.status); throw error; });
  }
});
logs.close();`;

function startConsumer(cwd, ...words) {
  const child = spawn(process.execPath, ["--input-type=module", "-e", CONSUMER, "", ...words], { cwd });
  const printed = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].on("data", (text) => (printed[name] += text));
  const outcome = once(child, "close").then(([status]) => ({ status, ...printed }));
  onTestFinished(() => void child.kill("SIGKILL"));
  return { child, printed, outcome };
}

test("kill -9 of each party, with splits, merges and rescaling in mid-stream, loses and doubles nothing", {
  timeout: 240_000,
}, async () => {
  const cwd = tempFolder({ "first.ts": FIRST, "second.ts": SECOND });
  const lines = (name) => jsonLinesOf(readFileSync(join(cwd, name), "utf8"));
  const consumers = [];
  const workers = [1, 2];
  const starts = {
    server: () => startMillrace("log serve --state logs", { cwd }),
    first: () => startMillrace(`run first.ts --state first --workers ${workers.shift()}`, { cwd }),
    second: () => startMillrace("run second.ts --state second", { cwd }),
    archiver: () => startMillrace("log archive mid archive --follow --roll-age 100ms --state logs", { cwd }),
    consumer: () => consumers[consumers.push(startConsumer(cwd)) - 1],
  };
  const running = { server: starts.server() };
  const logs = connectLogs(() => readFile(join(cwd, "logs/address"), "utf8"));
  onTestFinished(() => logs.close());
  await logs.create("raw", { producers: ["p"] });
  await logs.create("mid");
  for (const party of ["first", "second", "archiver", "consumer"]) running[party] = starts[party]();

  let sent = 0;
  let isSending = true;
  const sending = (async () => {
    while (isSending) {
      sent += 20;
      await logs.append("raw", numbered(sent - 20, sent), { producer: "p", watermark: sent });
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
    await logs.append("raw", [], { producer: "p", end: true });
  })();
  sending.catch(() => {}); // It is awaited below, unless the test fails first.
  const progress = {
    first: async () => (await logs.describe("mid")).records,
    second: () => (existsSync(join(cwd, "out.ndjson")) ? readFileSync(join(cwd, "out.ndjson")).length : 0),
    archiver: () => (existsSync(join(cwd, "archive/segments")) ? readdirSync(join(cwd, "archive/segments")).length : 0),
    consumer: () => running.consumer.printed.stdout.length,
  };
  const moves = async (party) => {
    const before = await progress[party]();
    const hasMoved = async () => running[party].child.exitCode !== null || (await progress[party]()) > before;
    await expect.poll(hasMoved, PATIENTLY).toBe(true);
    expect(running[party].child.exitCode, running[party].printed.stderr).toBeNull();
  };
  const steps = {
    second: () => logs.split("raw", 1),
    archiver: () => logs.split("mid", 1),
    consumer: () => logs.split("raw", 3),
    first: () => logs.merge("raw", 2, 4),
    server: () => logs.merge("mid", 2, 3),
  };
  for (const [party, reshard] of Object.entries(steps)) {
    await moves(party === "server" ? "first" : party);
    await reshard();
    running[party].child.kill("SIGKILL");
    await running[party].outcome;
    running[party] = starts[party]();
  }
  for (const shards of [3, 1]) {
    await moves("first");
    const scaling = millrace(`scale ${shards} --state first`, { cwd });
    if (shards === 3) await logs.split("raw", 5);
    const { status, stderr } = await scaling;
    expect(status, stderr).toBe(0);
  }
  await moves("first");
  isSending = false;
  await sending;
  for (const party of Object.keys(progress)) {
    const { status, stderr } = await running[party].outcome;
    expect(status, stderr).toBe(0);
  }

  const expected = valuesByKey(
    numbered(0, sent).map(({ key, value }) => ({ key, value: [Math.floor(value / 7) + 1, value] })),
  );
  expect(valuesByKey(await readAll(logs, "mid"))).toEqual(expected);
  const hundreds = Array.from({ length: Math.ceil(sent / 100) }, (_, n) => {
    const count = Math.min(100, sent - 100 * n);
    return { count, sum: 100 * n * count + (count * (count - 1)) / 2 };
  });
  expect(lines("out.ndjson")).toMatchObject(hundreds);
  const files = readdirSync(join(cwd, "archive"), { recursive: true }).filter((name) => name.endsWith(".ndjson"));
  expect(valuesByKey(files.sort().flatMap((name) => lines(`archive/${name}`)))).toEqual(expected);
  // A consumer is given again what it had not checkpointed: at most a page of each shard that it held.
  const consumed = consumers.flatMap(({ printed }) => jsonLinesOf(printed.stdout));
  const firstTimes = [...new Map(consumed.map((record) => [record.value[1], record])).values()];
  expect(valuesByKey(firstTimes)).toEqual(expected);
  const leases = new Set(consumed.map(({ lease }) => lease));
  expect(consumed.length - sent).toBeLessThanOrEqual(50 * leases.size);
});

test("a consumer that is paused past its lease cannot checkpoint", async () => {
  const { logs, path } = await logRig();
  await logs.create("mid", { producers: ["p"] });
  await logs.append("mid", numbered(0, 10));
  const paused = startConsumer(path(""), "pause");
  await expect.poll(() => paused.printed.stdout.split("\n"), PATIENTLY).toHaveLength(11);

  const leaving = new AbortController();
  const seen = [];
  const successor = logs.consume("mid", { group: "g", signal: leaving.signal }, async (shard) => {
    for await (const { records } of shard) seen.push(...records);
  });
  await expect.poll(() => seen, PATIENTLY).toHaveLength(10);
  paused.child.kill("SIGCONT");
  await expect.poll(() => paused.printed.stderr, PATIENTLY).toBe("ABORTED\n");
  expect((await logs.describe("mid")).groups[0].lag).toBe(10);

  leaving.abort();
  await successor;
  await logs.append("mid", [], { producer: "p", end: true });
  expect(await paused.outcome).toMatchObject({ status: 0 });
});

test("one archiver runs on a folder, and goes on after SIGTERM", async () => {
  const { logs, path, address, lines } = await logRig();
  await logs.create("a");
  await logs.append("a", [{ key: "k", value: "x".repeat(2000) }]);
  const words = `log archive a archive --address ${address()} --roll-size 1KB`;
  const { child, outcome } = startMillrace(`${words} --follow`, { cwd: path("") });
  await expect.poll(() => existsSync(path("archive/segments")), PATIENTLY).toBe(true);
  await logs.append("a", numbered(0, 2));
  const second = await millrace(words, { cwd: path("") });
  expect(second).toMatchObject({ status: 1, stderr: expect.stringContaining("another process is archiving") });
  child.kill("SIGTERM");
  expect(await outcome).toMatchObject({ status: 0, stderr: expect.stringMatching(/^Archived \d records? in archive/) });
  expect(await millrace(words, { cwd: path("") })).toMatchObject({ status: 0 });
  expect(lines("archive/shard-000001/0000000000000002.ndjson")).toHaveLength(2);
});
