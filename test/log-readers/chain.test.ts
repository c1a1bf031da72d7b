import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  computation,
  count,
  fileSink,
  fileSource,
  logSink,
  logSource,
  pipeline,
  sum,
  tumbling,
} from "../../src/index.js";
import { Random } from "../simulation/random.js";
import { millrace, PROJECT_ROOT } from "../support/command.js";
import { logRig } from "./rig.js";

const ndjson = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");
const sorted = (rows) => rows.map((row) => JSON.stringify(row)).sort();

/** Sees the order of its records, ties included, and how long a timer that renews itself goes on. */
const TRAIL = computation({
  ordered: true,
  processRecord(ctx, { value, timestamp, due }) {
    if (ctx.state.get() === undefined) ctx.setTimer("tick", due + 5000);
    ctx.state.set((ctx.state.get() ?? 0) + 1);
    ctx.produce({ key: ctx.key, nth: ctx.state.get(), n: value.n, timestamp, due });
  },
  processTimer(ctx, { time }) {
    ctx.produce({ key: ctx.key, tick: time });
    ctx.setTimer("tick", time + 5000);
  },
});

const CUTS = {
  "records that are tied, behind and late": {
    first: (events) => events.filter(({ at }) => at < 50_000),
    options: {},
    second(stream, write) {
      // Each of these keys has ties from several of the log's shards.
      write("trail", stream.keyBy(({ n }) => n % 3).process("follow", TRAIL));
      const windows = stream.window(tumbling("2s"), { allowedLateness: "1s" }).aggregate("windows", { count: count() });
      write("revisions", windows);
      write("late", windows.late);
    },
  },
  "final results that wait for stragglers": {
    first: (events) =>
      events.window(tumbling("1s"), { allowedLateness: "3s" }).aggregate("seconds", { n: count() }).final,
    options: { lag: "3s", finite: true },
    second(stream, write) {
      write("tens", stream.window(tumbling("10s")).aggregate("per-ten", { n: sum(({ n }) => n) }));
      write("totals", stream.aggregate("in-all", { n: sum(({ n }) => n) }));
    },
  },
};

test.for(Object.keys(CUTS))("two pipelines answer as one does, for %s", async (name) => {
  const { first, options, second } = CUTS[name];
  const { logs, address, path, start, lines } = await logRig();
  const random = new Random(7);
  const files = ["a.ndjson", "b.ndjson"].map(path);
  for (const [side, file] of files.entries()) {
    const event = (_, n) => {
      const at = 100 * Math.floor(n / 2 + 60 - (random.chance(0.1) ? 60 : 5) * random.fraction());
      return { n: 2 * n + side, user: `u${Math.floor(5 * random.fraction())}`, at };
    };
    writeFileSync(file, ndjson(Array.from({ length: 1200 }, event)));
  }
  const begin = (app) =>
    first(
      app.read("in", fileSource(files, { time: "at", timeFormat: "ms", maxDelay: "1s" })).keyBy(({ user }) => user),
    );
  const outputs = new Set();
  const writeAs = (prefix) => (output, stream) => {
    outputs.add(output);
    stream.write(output, fileSink(path(`${prefix}-${output}`)));
  };
  const whole = pipeline("whole");
  second(begin(whole), writeAs("whole"));
  await whole.run();

  await logs.create("between", { shards: 3 });
  const upstream = pipeline("up");
  // On a node of its own, the sink gets its records and watermarks by a channel.
  begin(upstream).write("out", logSink(address, "between"), { node: "writer" });
  const downstream = (prefix, partitions) => {
    const app = pipeline("down");
    second(app.read("in", logSource(address, "between", { keyed: true, partitions, ...options })), writeAs(prefix));
    return start(app).done;
  };
  const [live] = await Promise.all([downstream("live", 1), upstream.run()]);
  const replay = await downstream("replay", 5);

  expect([live.status, replay.status]).toEqual(["finished", "finished"]);
  for (const output of outputs) {
    const expected = sorted(lines(`whole-${output}`));
    expect(expected.length, output).toBeGreaterThan(4);
    expect(sorted(lines(`live-${output}`)), output).toEqual(expected);
    expect(sorted(lines(`replay-${output}`)), output).toEqual(expected);
  }
});

test("the examples chain", async () => {
  const { logs, address, path, lines } = await logRig();
  await logs.create("minutes", { shards: 2 });
  const click = (time, user, bytes) => ({ ts: `2025-01-01T${time}Z`, user, bytes });
  const clicks = [click("00:00:10", "ada", 1), click("00:00:20", "ada", 2), click("00:59:59", "ada", 2)];
  writeFileSync(path("clicks.ndjson"), ndjson([...clicks, click("01:00:00", "bob", 5)]));
  const run = (name) =>
    millrace(["run", join(PROJECT_ROOT, "examples/chained", `${name}.ts`), "--state", name], {
      cwd: path(""),
      env: { LOGS: address() },
    });
  for (const { status, stderr } of await Promise.all([run("peaks"), run("minutes")])) expect(status, stderr).toBe(0);
  expect(lines("peaks.ndjson")).toEqual([
    { key: "ada", start: "2025-01-01T00:00:00.000Z", end: "2025-01-01T01:00:00.000Z", minutes: 2, peak: 3 },
    { key: "bob", start: "2025-01-01T01:00:00.000Z", end: "2025-01-01T02:00:00.000Z", minutes: 1, peak: 5 },
  ]);
});
