import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { underGuarantee } from "../../src/cli/runnable.js";
import { computation, count, fileSink, fileSource, grpcSource, pipeline, tumbling } from "../../src/index.js";
import { testJob, testSink, testSource } from "../../src/testing/index.js";
import { tempFolder } from "../support/temp-folder.js";

const WEAKER = ["at-least-once", "at-most-once"];
const pass = computation({ processRecord: (ctx, record) => ctx.produce(record.value) });
const refusal = (code, message) => expect.objectContaining({ code, message: expect.stringMatching(message) });

function keyed(guarantee, source = testSource()) {
  const app = pipeline("job", { guarantee });
  return { app, events: app.read("events", source).keyBy(String) };
}

test("a guarantee or an option that does not exist is refused", () => {
  expect(() => pipeline("job", { guarantee: "twice" })).toThrow(refusal("FIX_USAGE", /"twice".*"at-most-once"/));
  expect(() => pipeline("job", { garantee: "at-most-once" })).toThrow(refusal("FIX_USAGE", /no option "garantee"/));
});

describe("what no replay would mend is refused under at-least-once alone", () => {
  test.each([
    ["a window", (events) => events.window(tumbling("1s")).aggregate("it", { n: count() })],
    ["a total", (events) => events.aggregate("it", { n: count() })],
    ["dedup", (events) => events.dedup("it", String)],
    ["a join", (events) => events.join("it", events, { within: "1s" })],
    ["a timer", (events) => events.process("it", { ...pass, processTimer() {} })],
    ["ordered", (events) => events.process("it", { ...pass, ordered: true })],
    ["mapAsync", (events) => events.mapAsync("it", async (value) => value)],
    ["a broadcast table", (events) => events.process("it", pass, { broadcast: { table: events } })],
    ["stdin", (_, app) => app.read("it", fileSource("-"))],
    ["a gRPC source", (_, app) => app.read("it", grpcSource())],
  ])("%s", (_, add) => {
    const built = (guarantee) => {
      const { app, events } = keyed(guarantee);
      add(events, app);
      return app;
    };
    const refused = refusal("FIX_USAGE", /^"it" cannot run at-least-once: .*Use "exactly-once"/);
    expect(() => built("at-least-once").topology()).toThrow(refused);
    expect(() => underGuarantee(built("exactly-once"), "at-least-once")).toThrow(refused);
    expect(built("at-most-once").topology().guarantee).toBe("at-most-once");
  });
});

test.each(WEAKER)("with no crash, %s gives each record once, also to a sink that stores", async (guarantee) => {
  const [source, sink] = [testSource(), testSink()];
  const { app, events } = keyed(guarantee, source);
  events.process("pass", pass).write("out", sink);
  const job = await testJob(app, { shards: 3, turnRecords: 4 });
  const values = Array.from({ length: 40 }, (_, value) => value);
  for (const value of values) {
    await job.send(source, value, value);
    if (value === 20) await job.restart();
  }
  await job.finish();
  expect(sink.values.toSorted((a, b) => a - b)).toEqual(values);
});

test("with no crash, windows are right under at-most-once", async () => {
  const [source, sink] = [testSource(), testSink()];
  const { app, events } = keyed("at-most-once", source);
  events.window(tumbling("1s")).aggregate("windows", { n: count() }).write("out", sink);
  const job = await testJob(app, { shards: 2 });
  await job.sendAll(
    source,
    [0, 1, 1500].map((timestamp) => ({ value: "a", timestamp })),
  );
  await job.finish();
  expect(sink.values.map(({ n }) => n)).toEqual([2, 1]);
});

test.each(WEAKER)("a state folder keeps %s, and a finished job changes nothing", async (guarantee) => {
  const folder = tempFolder({ "in.ndjson": '{"a":1}\nbad\n{"a":2}\n' });
  const run = (chosen) => {
    const app = pipeline("job", { guarantee: chosen });
    const rows = app.read("rows", fileSource(join(folder, "in.ndjson")));
    rows.write("out", fileSink(join(folder, "out.csv")));
    rows.rejects.map(({ text }) => text).write("rejects", fileSink(join(folder, "rejects.ndjson")));
    return app.run({ state: join(folder, "state") });
  };
  await run(guarantee);
  await expect(run("exactly-once")).rejects.toThrow(refusal("USE_OTHER_STATE", `--guarantee ${guarantee}`));
  await run(guarantee);
  const outputs = ["out.csv", "rejects.ndjson"].map((name) => readFileSync(join(folder, name), "utf8"));
  expect(outputs).toEqual(["a\n1\n2\n", '"bad"\n']);
});
