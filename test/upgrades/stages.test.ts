import { computation, count, pipeline, sum, tumbling } from "millrace";
import { testJob, testSink, testSource } from "millrace/testing";
import { describe, expect, it } from "vitest";

function appOf(build) {
  const app = pipeline("job");
  build(app);
  return app;
}

const KEYS = ["a", "b", "c", "d", "e", "f"];
const records = (timestamp) => KEYS.map((value) => ({ value, timestamp }));
const self = (value) => value;
const counted = (stream, name, size = 100) => stream.keyBy(self).window(tumbling(size)).aggregate(name, { n: count() });
/** The sum of the counts, by the start of their window. */
function totals(sink) {
  const sums = {};
  for (const { start, n } of sink.values) sums[+start] = (sums[+start] ?? 0) + n;
  return sums;
}

/** in > sums > out, with one window closed and one open, at the watermark 150. */
async function running(shards) {
  const [source, sink] = [testSource(), testSink()];
  const base = (app) => {
    const input = app.read("in", source);
    counted(input, "sums").write("out", sink);
    return input;
  };
  const job = await testJob(appOf(base), { shards });
  await job.sendAll(source, [...records(10), ...records(140)]);
  await job.advanceWatermark(source, 150);
  return { source, sink, base, job, upgrade: (build) => job.upgrade(appOf(build)) };
}

describe.each([1, 3])("on %i shards", (shards) => {
  it("a new stage starts at its input's watermark, and is told that its first window is partial", async () => {
    const { source, sink, base, job, upgrade } = await running(shards);
    const more = testSink();
    expect(await upgrade((app) => counted(base(app), "more").write("more-out", more))).toEqual([
      expect.stringMatching(/^add the computation "more": .*watermark 1970-01-01T00:00:00.150Z.* are partial$/),
      'add the sink "more-out": it gets what is produced from now on',
    ]);
    await job.sendAll(source, [...records(20), ...records(160)]);
    const { stages } = await job.finish();
    expect([totals(sink), totals(more)]).toEqual([{ 0: 6, 100: 12 }, { 100: 6 }]);
    expect(stages.more.produced.late).toBe(6);
  });

  it("a new stage hears the watermark of an input that does not move again", async () => {
    const { base, job, upgrade } = await running(shards);
    await job.finish();
    const account = await upgrade((app) => counted(base(app), "more"));
    expect(account).toEqual(['add the computation "more": its input has ended, so it gets no records']);
    expect((await job.finish()).stages.more.watermark).toBe(Number.POSITIVE_INFINITY);
  });

  it("invariant 5: a new source reopens no window, and holds its reader until it has caught up", async () => {
    const { source, sink, job, upgrade } = await running(shards);
    const history = testSource();
    const both = (app) =>
      counted(app.read("in", source).union(app.read("history", history)), "sums").write("out", sink);
    expect((await upgrade(both))[0]).toMatch(/^connect "history" to "sums": "sums" stays at .*00.150Z until "history"/);
    await job.advanceWatermark(source, 300);
    await job.restart();
    await job.sendAll(history, [...records(10), ...records(110)]);
    expect(totals(sink)).toEqual({ 0: 6 });
    const { stages } = await job.finish();
    expect([totals(sink), stages.sums.produced.late]).toEqual([{ 0: 6, 100: 12 }, 6]);
  });

  it("a stage can be put between two others, and taken out again", async () => {
    const { source, sink, base, job, upgrade } = await running(shards);
    await upgrade((app) => counted(app.read("in", source).dedup("once", self), "sums").write("out", sink));
    await job.sendAll(source, [...records(160), ...records(160)]);
    const account = await upgrade((app) => {
      base(app);
      app.drop("once");
    });
    expect(account[0]).toMatch(/^drop the computation "once": 6 keys and 0 waiting records are deleted/);
    await job.sendAll(source, records(170));
    await job.finish();
    expect(totals(sink)).toEqual({ 0: 6, 100: 18 });
  });

  it("a source, a stage and a sink keep everything under new names, however often that is deployed", async () => {
    const { source, sink, job, upgrade } = await running(shards);
    const renamed = (app, name) => {
      counted(app.read("input", source), name).write("output", sink);
      app.rename("in", "input");
      app.rename("sums", "sums/2");
      app.rename("out", "output");
    };
    expect(await upgrade((app) => renamed(app, "sums/2"))).toHaveLength(3);
    expect(await upgrade((app) => renamed(app, "sums/2"))).toEqual([]);
    await upgrade((app) => {
      renamed(app, "third");
      app.rename("sums/2", "third");
    });
    await job.sendAll(source, records(160));
    const { stages } = await job.finish();
    expect([totals(sink), stages.input.received, stages.third.received]).toEqual([{ 0: 6, 100: 12 }, 18, 18]);
  });

  it("a stage that is dropped and added again is empty, and one whose name starts alike is untouched", async () => {
    const { source, sink, base, job, upgrade } = await running(shards);
    const other = testSink();
    const withOther = (input) => counted(input, "sums/keys").write("other", other);
    await upgrade((app) => withOther(base(app)));
    await job.sendAll(source, records(160));
    await upgrade((app) => {
      withOther(app.read("in", source));
      app.drop("sums");
      app.drop("out");
    });
    await upgrade((app) => withOther(base(app)));
    await job.sendAll(source, records(170));
    await job.finish();
    expect([totals(sink), totals(other)]).toEqual([{ 0: 6, 100: 6 }, { 100: 12 }]);
  });

  it("a stage keeps its broadcast table under a new name, and may not lose it", async () => {
    const [orders, rates, sink] = [testSource(), testSource(), testSink()];
    const lookUp = computation({ processRecord: (ctx) => ctx.produce(ctx.broadcast("rates").size) });
    const version = (name, table) => (app) => {
      const broadcast = { [table]: app.read("rates", rates).keyBy(self) };
      app.read("orders", orders).keyBy(self).process(name, lookUp, { broadcast }).write("out", sink);
      if (name !== "price") app.rename("price", name);
    };
    const job = await testJob(appOf(version("price", "rates")), { shards });
    await job.send(rates, "EUR", 0);
    await expect(job.upgrade(appOf(version("price", "fees")))).rejects.toThrow('table "rates" of "price" is gone');
    await job.upgrade(appOf(version("cost", "rates")));
    await job.send(rates, "USD", 0);
    await job.sendAll(orders, records(1));
    expect(sink.values).toEqual(KEYS.map(() => 2));
  });
});

describe("is refused with the way out:", () => {
  const keyed = (app, source, options) => app.read("in", source).keyBy(self, options);
  it.each([
    [
      /"sums" is gone\. .*app\.rename\("sums", NEW_NAME\).*app\.drop\("sums"\)/,
      (app, source, sink) => counted(app.read("in", source), "totals").write("out", sink),
    ],
    [/the sink "out" is gone/, (app, source) => counted(app.read("in", source), "sums")],
    [/the source "in" is gone/, (app, source, sink) => counted(app.read("new", source), "sums").write("out", sink)],
    [
      /window of "sums" was "tumbling 100ms" and is now "tumbling 200ms".*new name.*app\.drop\("sums"\)/,
      (app, source, sink) => counted(app.read("in", source), "sums", 200).write("out", sink),
    ],
    [
      /aggregates of "sums" was .*new name/,
      (app, source, sink) =>
        keyed(app, source)
          .window(tumbling(100))
          .aggregate("sums", { n: count(), s: sum(() => 1) })
          .write("out", sink),
    ],
    [
      /key version of "sums" was 1 and is now 2/,
      (app, source, sink) =>
        keyed(app, source, { version: 2 }).window(tumbling(100)).aggregate("sums", { n: count() }).write("out", sink),
    ],
    [
      /key version of "sums" was 1 and is now 2/,
      (app, source, sink) =>
        keyed(app, source, { version: 2 })
          .dedup("once", self)
          .window(tumbling(100))
          .aggregate("sums", { n: count() })
          .write("out", sink),
    ],
    [
      /key version of "sums" was 1 and is now none/,
      (app, source, sink) =>
        app.read("in", source).window(tumbling(100)).aggregate("sums", { n: count() }).write("out", sink),
    ],
    [
      /has "out" on main\.0, but this run on far\.0\. .*\{ node: "main" \}/,
      (app, source, sink) => counted(app.read("in", source), "sums").write("out", sink, { node: "far" }),
    ],
  ])("%s", async (problem, build) => {
    const { source, sink, job, upgrade } = await running(1);
    await expect(upgrade((app) => build(app, source, sink))).rejects.toMatchObject({
      code: "USE_OTHER_STATE",
      message: expect.stringMatching(problem),
    });
    await job.finish();
    expect(totals(sink)).toEqual({ 0: 6, 100: 6 });
  });

  it.each([
    [/cannot drop "sums" while the pipeline has a stage of that name/, (app) => app.drop("sums")],
    [/cannot rename "old" to "typo": the pipeline has no such stage/, (app) => app.rename("old", "typo")],
    [/"x" is dropped or renamed twice/, (app) => [app.drop("x"), app.rename("x", "sums")]],
    [/cannot rename "x"/, (app) => [app.rename("x", "y"), app.rename("y", "x")]],
    [/undelivered is "refuse" or "discard"/, (app) => app.drop("x", { undelivered: true })],
  ])("%s", (problem, retire) => {
    const app = appOf((app) => counted(app.read("in", testSource()), "sums"));
    expect(() => [retire(app), app.topology()]).toThrow(problem);
  });

  it("a rename onto a stage that has state", async () => {
    const { source, sink, base, upgrade } = await running(1);
    await upgrade((app) => counted(base(app), "more"));
    const merged = (app) => [counted(app.read("in", source), "more").write("out", sink), app.rename("sums", "more")];
    await expect(upgrade(merged)).rejects.toThrow('"sums" and "more" both have state');
  });

  it("a new input for a stage that has ended", async () => {
    const { source, sink, job, upgrade } = await running(1);
    await job.finish();
    const both = (app) => counted(app.read("in", source).union(app.read("b", testSource())), "sums").write("out", sink);
    await expect(upgrade(both)).rejects.toThrow('the input of "sums" has ended');
  });
});

describe("output that is committed and not delivered", () => {
  it("keeps its sink from being dropped, unless it is given up", async () => {
    const [source, sink] = [testSource(), testSink()];
    const write = () => Promise.reject(new Error("it is down"));
    const broken = { settings: {}, open: async (context) => Object.assign(await sink.open(context), { write }) };
    const job = await testJob(appOf((app) => app.read("in", source).write("out", broken)));
    await expect(job.send(source, "a", 0)).rejects.toThrow("it is down");
    const without = (options) => appOf((app) => [app.read("in", source), app.drop("out", options)]);
    await expect(job.upgrade(without())).rejects.toThrow(
      /[\d,]+ bytes of output .* would be lost.*undelivered: "discard"/,
    );
    expect((await job.upgrade(without({ undelivered: "discard" })))[1]).toMatch(/^discard [\d,]+ bytes of output/);
  });

  it("keeps an input from being cut off until it has arrived", async () => {
    const [a, b, sink] = [testSource(), testSource(), testSink()];
    const version = (inputOf, processRecord = (ctx, { value }) => ctx.produce(value)) =>
      appOf((app) => inputOf(app).process("c", computation({ processRecord }), { node: "far" }).write("out", sink));
    const both = (app) => app.read("a", a).union(app.read("b", b));
    const job = await testJob(version(both, () => JSON.parse("{")));
    await expect(job.sendAll(a, records(0))).rejects.toThrow('stage "c" failed');

    const rewired = (app) => [app.read("a", a), app.read("b", b)][1];
    const dropped = (app) => [app.drop("a"), app.read("b", b)][1];
    const lost = '6 records on the way from "a" to "c" would be lost';
    await expect(job.upgrade(version(rewired))).rejects.toThrow(new RegExp(`${lost}.*filter\\(\\(\\) => false\\)`));
    await expect(job.upgrade(version(dropped))).rejects.toThrow(new RegExp(`${lost}.*drop\\("a", \\{ undelivered`));
    await job.upgrade(
      version((app) =>
        app
          .read("a", a)
          .filter(() => false)
          .union(app.read("b", b)),
      ),
    );
    expect(await job.upgrade(version(rewired))).toEqual(['disconnect "a" from "c"']);
    await job.upgrade(version(both));
    await job.send(a, "again", 0);
    expect(sink.values).toEqual([...KEYS, "again"]);
  });
});
