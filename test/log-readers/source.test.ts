import { readdirSync, readFileSync, statSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { fileSink, logSink, logSource, pipeline } from "../../src/index.js";
import { fillThroughLineage, logRig, numbered, PATIENTLY, readAll, smallLog, valuesByKey } from "./rig.js";

test.for([1, 3])("%i partitions give each key's records in order, through splits and merges", async (partitions) => {
  const { logs, address, lines, copying } = await logRig();
  await fillThroughLineage(logs, "a");
  await copying(logSource(address, "a", { keyed: true, partitions }), "out").run();
  expect(valuesByKey(lines("out"))).toEqual(valuesByKey(numbered(0, 400)));
  expect(lines("out").filter(({ value, timestamp, due }) => timestamp !== value || due !== value)).toEqual([]);
});

test("many partitions share a connection without Node's warning of a leak", async () => {
  const { logs, address, start, copying } = await logRig();
  await logs.create("a", { producers: ["p"] });
  await logs.append("a", numbered(0, 7), { producer: "p", watermark: 7 });
  const warn = vi.spyOn(process, "emitWarning");
  onTestFinished(() => warn.mockRestore());
  const job = start(copying(logSource(address, "a", { partitions: 16 }), "out"));
  await expect.poll(() => job.report?.stages.in.watermark, PATIENTLY).toBe(7);
  expect(warn.mock.calls.filter(([{ name }]) => name === "MaxListenersExceededWarning")).toEqual([]);
});

test("a new job starts at the newest record or at a time, and a resumed one where it stood", async () => {
  const { logs, address, start, lines, copying } = await logRig();
  await logs.create("a", { producers: ["p"] });
  await logs.append("a", numbered(0, 3), { producer: "p", watermark: 0 });
  const newest = () => start(copying(logSource(address, "a", { from: "newest" }), "newest"), "state");
  const first = newest();
  await expect.poll(() => first.report?.stages.in.watermark, PATIENTLY).toBe(0);
  expect((await first.stop()).status).toBe("stopped");

  await logs.append("a", numbered(3, 5), { producer: "p", end: true });
  await newest().done;
  const time = new Date((await readAll(logs, "a"))[3].appendTime);
  await copying(logSource(address, "a", { from: { time } }), "timed").run();
  for (const out of ["newest", "timed"]) expect(lines(out).map(({ value }) => value)).toEqual([3, 4]);
});

test.for([1, 4])("maxDelay goes by earlier appends alone, with %i partitions", async (partitions) => {
  const { logs, address, path, lines, copying } = await logRig();
  await logs.create("a", { shards: 4, producers: ["p"] });
  // One block, which lists its records by shard, and takes more than a page.
  await logs.append("a", numbered(0, 5000));
  await logs.append("a", [{ key: "k1", value: "ahead", timestamp: Date.now() + 2 * 86_400_000 }]);
  await logs.append("a", [{ key: "k0", value: "behind", timestamp: 7 }], { producer: "p", end: true });
  const app = copying(logSource(address, "a", { keyed: true, maxDelay: 10, partitions }), "out");
  app.stream.rejects.write("rejects", fileSink(path("rejects")));
  await app.run();
  expect(lines("out")).toHaveLength(5001);
  expect(lines("out").filter(({ timestamp, due }) => due > timestamp)).toEqual([
    { key: "k0", value: "behind", timestamp: 7, due: 4989 },
  ]);
  expect(lines("rejects")).toMatchObject([{ text: '"ahead"', reason: expect.stringContaining("maxAhead") }]);
});

test("a record that is not JSON, or fails the schema, is a bad record", async () => {
  const { logs, address, path, lines, copying } = await logRig();
  await logs.create("a", { producers: ["p"] });
  const records = ['{"n":"1"}', "{", '{"n":2}', Buffer.of(0x22, 0xff, 0x22)].map((data) => ({ key: "k", data }));
  await logs.append("a", records, { producer: "p", end: true });
  const app = () => copying(logSource(address, "a", { schema: z.object({ n: z.string().transform(Number) }) }), "out");
  await expect(app().run()).rejects.toThrow(/^log "a", shard 1:2: not valid JSON/);

  const tolerant = app();
  tolerant.stream.rejects.write("rejects", fileSink(path("rejects")));
  await tolerant.run();
  expect(lines("out").map(({ value }) => value)).toEqual([{ n: 1 }]);
  expect(lines("rejects")).toMatchObject([
    { line: 2, text: "{" },
    { line: 3, reason: expect.stringContaining('the field "n" fails the schema') },
    { line: 4, reason: "it is not UTF-8" },
  ]);
});

test("a job that retention has overtaken stops with what it missed, and the way out works", async () => {
  const { logs, address, start, lines, copying } = await logRig();
  const overtake = await smallLog(logs);
  const app = (name) => copying(logSource(address, "small"), "out", name);
  await logs.append("small", numbered(0, 2));
  const first = start(app("in"), "state");
  await expect.poll(() => lines("out"), PATIENTLY).toHaveLength(2);
  await first.stop();
  await overtake();
  await expect(start(app("in"), "state").done).rejects.toThrow(/missed 3 records \(3 to 5\)\. .*new name.*app\.drop/);

  const renamed = app("again");
  renamed.drop("in");
  start(renamed, "state");
  await expect.poll(() => lines("out"), PATIENTLY).toHaveLength(3);
});

test("a log that was deleted and made again, or never made, stops the job", async () => {
  const { logs, address, start, lines, copying } = await logRig();
  const run = () => start(copying(logSource(address, "a"), "out"), "state");
  await expect(run().done).rejects.toThrow(/there is no log "a".*millrace log create/);
  await logs.create("a");
  await logs.append("a", numbered(0, 1));
  const job = run();
  await expect.poll(() => lines("out"), PATIENTLY).toHaveLength(1);
  await job.stop();
  await logs.delete("a");
  await logs.create("a");
  await logs.append("a", numbered(1, 5));
  await expect(run().done).rejects.toThrow(/deleted and made again.*new name/);
  expect(lines("out")).toHaveLength(1);
});

test("a server that is down makes no source idle", async () => {
  const { logs, address, up, down, start, copying } = await logRig();
  await logs.create("a");
  await logs.append("a", numbered(0, 1), { producer: "p", watermark: 5 });
  const job = start(copying(logSource(address, "a", { idle: "1s" }), "out"));
  const watermark = () => job.report?.stages.in.watermark;
  await expect.poll(watermark, PATIENTLY).toBeGreaterThan(5);
  await down();
  // The warning comes later than `idle` would.
  await expect.poll(() => job.warnings, PATIENTLY).toEqual(['waiting for the server of the log "a": it is down']);
  const [held, report] = [watermark(), job.report];
  await expect.poll(() => job.report !== report, PATIENTLY).toBe(true);
  expect(watermark()).toBe(held);
  await up();
  await expect.poll(watermark, PATIENTLY).toBeGreaterThan(held);
});

test("a token is needed, and is in no message and no stored state", async () => {
  const security = { token: "right-s3cret" };
  const { logs, address, path, start } = await logRig(security);
  await fillThroughLineage(logs, "a");
  await logs.create("b");
  const app = (reading, writing) => {
    const built = pipeline("relay");
    built
      .read("in", logSource(address, "a", { security: reading }))
      .write("out", logSink(address, "b", { security: writing }));
    return built;
  };
  const wrong = { token: "wrong-s3cret" };
  for (const refused of [app(wrong, security), app(security, wrong)]) {
    const { message } = await start(refused, "state").done.catch((error) => error);
    expect(message).toMatch(/refused the call.*`security`/);
    expect(message).not.toContain("s3cret");
  }
  await start(app(security, security), "state").done;
  expect(await readAll(logs, "b")).toHaveLength(400);
  const files = readdirSync(path(""), { recursive: true }).filter((name) => statSync(path(name)).isFile());
  expect(files).toContain("state/millrace.json");
  expect(files.filter((name) => readFileSync(path(name)).includes("s3cret"))).toEqual([]);
});

test.for([
  [() => logSource("clicks"), "name the server and then the log"],
  [() => logSource("nowhere", "a"), "is not an address"],
  [() => logSource("127.0.0.1:1", "a", { time: "ts" }), 'there is no option "time"'],
  [() => logSource("127.0.0.1:1", "a", { from: "yesterday" }), "`from` must be"],
  [() => logSource("127.0.0.1:1", "a", { partitions: 0 }), "`partitions` must be"],
  [() => logSource("127.0.0.1:1", "a", { keyed: "yes" }), "`keyed` must be true or false"],
  [() => logSource("127.0.0.1:1", "a", { finite: true, idle: "1s" }), "takes no `idle`"],
  [() => logSink("127.0.0.1:1", "a", { producer: "~me" }), "may forget"],
])("a wrong option is refused before anything runs (%#)", ([make, message]) => {
  expect(make).toThrow(message);
});
