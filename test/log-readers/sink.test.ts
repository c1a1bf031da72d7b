import { appendFileSync, cpSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { fileSource, logSink, pipeline } from "../../src/index.js";
import { millrace } from "../support/command.js";
import { logRig, PATIENTLY, readAll } from "./rig.js";

const upTo = (end, from = 0) => Array.from({ length: end - from }, (_, n) => from + n);

/** A job that copies a growing file of numbers to the log "a". */
async function sinkRig() {
  const rig = await logRig();
  await rig.logs.create("a");
  let fed = 0;
  const feed = (count) => {
    appendFileSync(
      rig.path("in.ndjson"),
      upTo(fed + count, fed)
        .map((n) => `{"n":${n}}\n`)
        .join(""),
    );
    fed += count;
  };
  const run = ({ state = "state", log = "a", source = { keepOpen: true }, make = ({ n }) => n, ...options } = {}) => {
    const app = pipeline("copy");
    app
      .read("in", fileSource(rig.path("in.ndjson"), { time: "n", timeFormat: "ms", ...source }))
      .map(make)
      .write("out", logSink(rig.address, log, options));
    return rig.start(app, state);
  };
  const values = async (log = "a") => (await readAll(rig.logs, log)).map(({ value }) => value);
  return { ...rig, feed, run, values };
}

test("output waits for a server that is down, does not hold up a stop, and is then stored once", async () => {
  const { up, down, feed, run, values } = await sinkRig();
  feed(3);
  const job = run({ source: { follow: true } });
  await expect.poll(values, PATIENTLY).toEqual(upTo(3));
  await down();
  feed(25_000);
  await expect.poll(() => job.report?.stages.out.received, PATIENTLY).toBe(25_003);
  expect((await job.stop()).status).toBe("stopped");
  expect(job.warnings).toContain('some output has not reached the log "a"; the state keeps it');

  feed(2);
  const resumed = run();
  await up();
  await resumed.done;
  expect(await values()).toEqual(upTo(25_005));
});

test("a new job does not write again what an earlier one has", async () => {
  const { feed, run, values } = await sinkRig();
  feed(3);
  await run().done;
  await expect(run({ state: "other" }).done).rejects.toThrow(/already has 3 records from the producer "copy\/out"/);
  await expect(run({ producer: "renamed" }).done).rejects.toThrow(/knows this job as the producer "copy\/out"/);
  expect(await values()).toEqual(upTo(3));
});

test("a restored job goes on if the log is as it was, is refused if it is ahead, and can move to a new log", async () => {
  const { logs, path, feed, run, values } = await sinkRig();
  const command = async (words) => expect(await millrace(words, { cwd: path("") })).toMatchObject({ status: 0 });
  feed(3);
  await run().done;
  await command("backup --state state copy.backup");
  await Promise.all([
    command("restore copy.backup --state level"),
    command("restore copy.backup --state behind --new-outputs"),
  ]);
  feed(2);
  await run({ state: "level" }).done;
  await expect(run({ state: "behind" }).done).rejects.toThrow(
    /ahead of this job's state: it has 5 records.*has made 3/,
  );
  expect(await values()).toEqual(upTo(5));

  await logs.create("b");
  await expect(run({ state: "level", log: "b" }).done).rejects.toThrow(/another log, or was deleted and made again/);
  await run({ state: "behind", log: "b" }).done;
  feed(1);
  await run({ state: "behind", log: "b" }).done;
  expect(await values("b")).toEqual([3, 4, 5]);
});

test("a log that has lost what it acknowledged is refused", async () => {
  const { up, down, path, feed, run } = await sinkRig();
  await down();
  cpSync(path("logs"), path("old"), { recursive: true });
  await up();
  feed(3);
  await run().done;
  await down();
  rmSync(path("logs"), { recursive: true });
  cpSync(path("old"), path("logs"), { recursive: true });
  await up();
  await expect(run().done).rejects.toThrow(/has 0 records .* and had acknowledged 3/);
});

test("of two copies of one job, the second to write is stopped", async () => {
  const { logs, path, start, address, values } = await sinkRig();
  const jobs = ["one", "two"].map((name) => {
    appendFileSync(path(name), "");
    const app = pipeline("twin");
    const source = fileSource(path(name), { format: "ndjson", follow: true, time: "n", timeFormat: "ms" });
    app.read("in", source).write("out", logSink(address, "a"));
    return start(app);
  });
  await expect.poll(async () => (await logs.describe("a")).producers, PATIENTLY).toHaveLength(1);
  appendFileSync(path("one"), '{"n":1}\n');
  await expect.poll(values, PATIENTLY).toHaveLength(1);
  appendFileSync(path("two"), '{"n":1}\n');
  await expect(jobs[1].done).rejects.toThrow(/being used by another process|already has 1 record/);
});

test("the end of the input ends a log that is the job's own, and no other", async () => {
  const { logs, feed, run } = await sinkRig();
  const watermark = async (log) => (await logs.describe(log)).watermark;
  feed(3);
  await run({ source: {}, state: "first", endsLog: false }).done;
  const second = run({ source: {}, state: "second", producer: "second" });
  await second.done;
  expect(second.warnings).toEqual(['the log "a" stays open, since "second" is not declared in it']);
  expect(await watermark("a")).toBe(2);

  await logs.create("own");
  for (let round = 0; round < 2; round++) await run({ source: {}, log: "own" }).done;
  expect(await watermark("own")).toBe(Number.POSITIVE_INFINITY);
  expect(await readAll(logs, "own")).toHaveLength(3);
  await expect(run({ state: "late", log: "own", producer: "late" }).done).rejects.toThrow(/"own" has ended/);
});

test("a value that no log takes stops the job before it is committed", async () => {
  const { feed, run, values } = await sinkRig();
  feed(1);
  await expect(run({ make: () => "x".repeat(1 << 20) }).done).rejects.toThrow(/limit of 1 MiB/);
  await run({ make: () => "x".repeat(1_000_000) }).done;
  feed(9);
  await run({ make: () => "x".repeat(1_000_000) }).done;
  expect(await values()).toHaveLength(10);
});
