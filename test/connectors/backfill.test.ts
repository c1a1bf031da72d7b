import { appendFileSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/client/index.js";
import { backfill, count, fileSink, fileSource, grpcSource, pipeline, tumbling } from "../../src/index.js";
import { testJob, testSink, testSource } from "../../src/testing/index.js";
import { ndjson } from "../services/jobs.js";
import { numbers, serve } from "../services/served.js";
import { jsonLinesOf, type RunningCommand, startMillrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";

const CUTOVER = 105;
const at = (...times) => times.map((timestamp) => ({ value: timestamp, timestamp }));

describe.each([1, 3])("on %i shards, restarted after every commit", (shards) => {
  async function start(historyOptions, liveOptions) {
    const history = testSource({ maxDelay: 0, ...historyOptions });
    const live = testSource({ maxDelay: 0, live: true, ...liveOptions });
    const [out, late, overlap] = [testSink(), testSink(), testSink()];
    const app = pipeline("test");
    const events = app.read("events", backfill(history, live, { cutover: CUTOVER }));
    const windows = events.window(tumbling(10)).aggregate("windows", { n: count() });
    windows.map(({ start, n }) => `${Number(start)}: ${n}`).write("out", out);
    windows.late.write("late", late);
    events.overlap.write("overlap", overlap);
    const job = await testJob(app, { shards, restartAfterEveryCommit: true });
    const endHistory = () => {
      history.ended = true;
      return job.sendAll(history, []);
    };
    return { job, history, live, out, late, overlap, endHistory };
  }

  test("the window that holds the cutover counts each record once, and the rest are accounted for", async () => {
    const { job, history, live, out, late, overlap } = await start();
    await job.sendAll(history, at(91, 100, 104, 105, 112));
    await job.sendAll(live, at(100, 104, 105, 112, 120));
    const { stages } = await job.finish();
    expect(out.values).toEqual(["90: 1", "100: 3", "110: 1"]);
    expect(overlap.values).toEqual([105, 112, 100, 104]);
    expect(late.values).toEqual([]);
    expect(stages["events/history"]).toMatchObject({ received: 5, produced: { main: 3, overlap: 2 } });
    expect(stages.events).toMatchObject({ received: 5, produced: { main: 3, overlap: 2 } });
  });

  test("history's windows close before the live side has spoken, and its end closes none past the cutover", async () => {
    const { job, history, live, out, endHistory } = await start();
    await job.sendAll(history, at(5, 15, 95));
    expect(out.take()).toEqual(["0: 1", "10: 1"]);
    await job.sendAll(history, at(96, 101));
    await endHistory();
    expect(out.take()).toEqual(["90: 2"]);
    await job.sendAll(live, at(109, 110));
    expect(out.take()).toEqual(["100: 2"]);
  });

  test("history is made late neither by live records nor by its own from past the cutover", async () => {
    const { job, history, live, out, late, endHistory } = await start();
    await job.sendAll(live, at(106, 5000));
    await job.sendAll(history, at(9000, 1, 2));
    await job.advanceWatermark(history, 9000);
    expect(out.take()).toEqual(["0: 2"]);
    await endHistory();
    expect([out.take(), late.values]).toEqual([["100: 1"], []]);
  });

  test("an idle live side waits at the cutover until it has begun", async () => {
    const { job, live, out, late, endHistory } = await start({}, { idle: 50 });
    await endHistory();
    for (const _ of numbers(3)) await job.advanceClock(1000);
    await job.sendAll(live, at(106));
    for (const _ of numbers(3)) await job.advanceClock(1000);
    expect([out.values, late.values]).toEqual([["100: 1"], []]);
  });
});

describe("a backfill is refused", () => {
  const [history, live] = [fileSource("old", { time: "ts" }), grpcSource({ time: "ts" })];
  test.each([
    [live, history, 0, /history source must end/],
    [fileSource("old"), live, 0, /the history source needs `time`/],
    [history, grpcSource(), 0, /the live source needs `time`/],
    [fileSource("old", { time: "ts", idle: "1s" }), live, 0, /takes no `idle`/],
    ["old", live, 0, /history must be a source/],
    [history, live, undefined, /`cutover` must be a Date, .* not undefined/],
    [history, live, "2025-03-01T00:00", /with an offset .* not "2025-03-01T00:00"/],
    [history, live, "2025-02-30T00:00Z", /`cutover` must be/],
    [history, live, new Date(Number.NaN), /`cutover` must be/],
  ])("with arguments that cannot work (%#)", (first, second, cutover, message) => {
    expect(() => backfill(first, second, { cutover })).toThrow(message);
  });

  test("with a cutover in the future", async () => {
    const app = pipeline("test");
    app
      .read("in", backfill(testSource(), testSource(), { cutover: "2025-01-01T01:00+01:00" }))
      .write("out", testSink());
    await expect(testJob(app, { now: 0 })).rejects.toThrow(/"in", 2025-01-01T00:00:00.000Z, is in the future/);
  });
});

const START = Date.parse("2025-01-01T00:00:00Z");
const event = (second) => ({ id: `e${second}`, user: `u${second % 5}`, ts: START + second * 1000 });

describe("from files", () => {
  function app(folder, cutoverSecond = 2) {
    const sides = [{}, { keepOpen: true }].map((mode, side) =>
      fileSource(join(folder, `${side}.ndjson`), { time: "ts", ...mode }),
    );
    const built = pipeline("test");
    const events = built.read("events", backfill(...sides, { cutover: START + cutoverSecond * 1000 }));
    events.map(({ id }) => id).write("out", fileSink(join(folder, "out.ndjson")));
    events.rejects.write("rejects", fileSink(join(folder, "rejects.ndjson")));
    return built;
  }
  const files = { "0.ndjson": `${ndjson([0, 1, 2].map(event))}{\n`, "1.ndjson": `${ndjson([1, 2].map(event))}{\n` };

  test.each([
    ["grown", (path) => appendFileSync(path, ndjson([event(0)]))],
    ["gone", (path) => rmSync(path)],
  ])("the live side goes on when history has ended and is %s", async (what, change) => {
    const folder = tempFolder(files);
    const written = (name) => jsonLinesOf(readFileSync(join(folder, name), "utf8"));
    const warnings = [];
    const options = { state: join(folder, "state"), onWarning: (message) => warnings.push(message) };
    await app(folder).run(options);
    change(join(folder, "0.ndjson"));
    appendFileSync(join(folder, "1.ndjson"), ndjson([event(3)]));
    expect(await app(folder).run(options)).toMatchObject({ status: "paused" });
    expect(written("out.ndjson").sort()).toEqual(["e0", "e1", "e2", "e3"]);
    expect(
      written("rejects.ndjson")
        .map(({ line }) => line)
        .sort(),
    ).toEqual([3, 4]);
    if (what === "grown")
      expect(warnings).toEqual([expect.stringMatching(/"events\/history" has changed .* not read again/)]);
  });

  test("the cutover cannot be moved over existing state", async () => {
    const folder = tempFolder(files);
    const state = join(folder, "state");
    await app(folder).run({ state });
    await expect(app(folder, 1).run({ state })).rejects.toThrow(/cutover/);
  });
});

test("a record sent from before the cutover reaches the overlap as it was sent", async () => {
  const folder = tempFolder({ "old.ndjson": ndjson([event(0)]) });
  const app = pipeline("test");
  const history = fileSource(join(folder, "old.ndjson"), { time: "ts" });
  const events = app.read("events", backfill(history, grpcSource({ time: "ts" }), { cutover: event(1).ts }));
  const [out, overlap] = [testSink(), testSink()];
  events.map((value) => Object.assign(value, { id: "changed" }).ts).write("out", out);
  events.overlap.write("overlap", overlap);
  const job = await serve(app);
  expect(await job.client.send([0, 1].map((second) => ({ value: event(second) })))).toMatchObject({ accepted: 2 });
  await expect.poll(() => [out.values.toSorted(), overlap.values]).toEqual([[event(0).ts, event(1).ts], [event(0)]]);
});

test("two workers take requests while history is still open, and count each record once across a kill", async () => {
  const [SECONDS, SEAM, MARGIN] = [10_000, 4500, 500];
  const history = numbers(SEAM + MARGIN).map(event);
  const cwd = tempFolder({
    "a.ndjson": ndjson(history.filter((_, index) => index % 2 === 0)),
    "b.ndjson": ndjson(history.filter((_, index) => index % 2 === 1)),
    "job.mjs": `
      import { backfill, count, fileSink, fileSource, grpcSource, pipeline, tumbling } from "millrace";
      const options = { time: "ts", maxDelay: 0 };
      const history = fileSource(["-", "a.ndjson", "b.ndjson"], options);
      const app = pipeline("backfill");
      const events = app.read("events", backfill(history, grpcSource(options), { cutover: ${event(SEAM).ts} }));
      events.keyBy((event) => event.user).window(tumbling("1000s")).aggregate("windows", { n: count() }).write("out", fileSink("out.ndjson"));
      events.overlap.write("overlap", fileSink("overlap.ndjson"));
      export default app;`,
  });
  let job: RunningCommand;
  const start = async () => {
    job = startMillrace(["run", "job.mjs", "--state", "state", "--workers", "2"], { cwd });
    await expect.poll(() => job.printed.stderr, { timeout: 45_000 }).toMatch(/listening on \S+\n/);
  };
  const client = connect(() => /listening on (\S+)/.exec(job.printed.stderr)?.[1]);
  onTestFinished(() => client.close());
  const send = (from, until) => client.send(numbers(until - from, from).map((n) => ({ id: `e${n}`, value: event(n) })));
  const written = (name) => jsonLinesOf(readFileSync(join(cwd, name), "utf8"));

  await start();
  await send(SEAM - MARGIN, SEAM + 2000);
  expect(written("out.ndjson")).toEqual([]);
  job.child.kill("SIGKILL");
  await job.outcome;
  await start();
  job.child.stdin.end();
  await send(SEAM - MARGIN, SECONDS);
  await send(2 * SECONDS, 2 * SECONDS + 1);
  await expect.poll(() => written("out.ndjson").reduce((sum, { n }) => sum + n, 0), { timeout: 30_000 }).toBe(SECONDS);
  expect(
    written("overlap.ndjson")
      .map(({ ts }) => ts)
      .sort(),
  ).toEqual(numbers(2 * MARGIN, SEAM - MARGIN).map((n) => event(n).ts));
});
