import { count, pipeline, sliding, sum, tumbling } from "millrace";
import { testJob, testSink, testSource } from "millrace/testing";
import { describe, expect, it } from "vitest";
import { parseWindow } from "../../src/operators/parse-window.js";

async function start(build, sourceOptions = {}) {
  const app = pipeline("test");
  const input = testSource(sourceOptions);
  const out = testSink();
  build(app.read("in", input)).write("out", out);
  return { input, out, job: await testJob(app) };
}

describe("dedup", () => {
  const byId = (values) => values.dedup("once", (id) => id, { horizon: "1m" });

  it.each([
    ["watermark", "clock"],
    ["clock", "watermark"],
  ])("forgets an id only once the %s and then the %s have moved on", async (...order) => {
    const { input, out, job } = await start(byId);
    const move = { watermark: () => job.advanceWatermark(input, 60_000), clock: () => job.advanceClock("1m") };
    await job.send(input, 7, 0);
    await move[order[0]]();
    await job.send(input, "7", 60_000);
    await move[order[1]]();
    await job.send(input, 7n, 60_000);
    expect(out.values).toEqual([7, 7n]);
  });

  it("keeps a partition's first record, even if a later one is due sooner", async () => {
    const { input, out, job } = await start((rows) => rows.dedup("once", (row) => row[0]), { maxDelay: 5 });
    const records = [
      [["x"], 20],
      [["id", "first"], 1],
      [["id", "second"], 15],
    ];
    await job.sendAll(
      input,
      records.map(([value, timestamp]) => ({ value, timestamp })),
    );
    await job.finish();
    expect(out.values).toEqual([["x"], ["id", "first"]]);
  });

  it.each([undefined, "", 2 ** 53, {}])("refuses the id %j", async (id) => {
    const { input, job } = await start((rows) => rows.dedup("once", (row) => row.id));
    await expect(job.send(input, { id }, 0)).rejects.toThrow(/dedup cannot take/);
  });
});

describe("live running totals", () => {
  it("come once a turn as they change, with no key when unkeyed", async () => {
    const { input, out, job } = await start((values) => values.aggregate("totals", { sum: sum((n) => n) }), {
      live: true,
    });
    await job.sendAll(
      input,
      [0.1, 0.2].map((value) => ({ value, timestamp: 0 })),
    );
    await job.restart();
    await job.send(input, 1, 0);
    expect(out.values).toEqual([{ sum: 0.3 }, { sum: 1.3 }]);
  });
});

describe("windows", () => {
  it.each([
    ["1h", "Asia/Kolkata", "2025-01-01T10:00Z", ["2025-01-01T09:30Z", "2025-01-01T10:30Z"]],
    ["6h", "Europe/Berlin", "2025-10-26T01:30Z", ["2025-10-25T22:00Z", "2025-10-26T05:00Z"]],
    ["2h", "Europe/Berlin", "2025-03-30T01:30Z", ["2025-03-30T01:00Z", "2025-03-30T02:00Z"]],
    ["1d", "America/Havana", "2025-03-09T12:00Z", ["2025-03-09T05:00Z", "2025-03-10T04:00Z"]],
    ["3mo", "America/New_York", "2025-04-01T03:00Z", ["2025-01-01T05:00Z", "2025-04-01T04:00Z"]],
  ])("of %s follow the clock of %s", async (size, timeZone, time, [from, to]) => {
    const { input, out, job } = await start((all) =>
      all.window(tumbling(size, { timeZone })).aggregate("w", { n: count() }),
    );
    await job.send(input, 1, Date.parse(time));
    await job.finish();
    expect(out.values).toEqual([{ start: new Date(from), end: new Date(to), n: 1 }]);
  });

  it("cost one update a record, however much they overlap", async () => {
    let adds = 0;
    const counted = { ...count(), add: (total) => ++adds && total + 1 };
    const { input, out, job } = await start((all) => all.window(sliding(500, 1)).aggregate("w", { counted }));
    await job.send(input, 1, 0);
    await job.finish();
    expect([adds, out.values.length]).toEqual([1, 500]);
  });

  it("refuse a record whose window no Date can hold", async () => {
    const { input, job } = await start((all) => all.window(tumbling("1mo")).aggregate("w", { n: count() }));
    await expect(job.send(input, 1, 8.64e15)).rejects.toThrow(/outside the range of dates/);
  });

  it("have one stored spelling", () => {
    expect(parseWindow("60s", { slide: "1m", timeZone: "Etc/UTC" }).description).toBe("tumbling 1m");
  });

  it.each([
    ["0s", {}, /--window: must be at least 1ms/],
    ["1.5w", {}, /whole number/],
    ["1y", {}, /--window: "1y" is not a duration/],
    ["1d", { slide: "1ms" }, /86400000 windows, and the limit is 20000/],
    ["1m", { slide: "2m" }, /count nowhere/],
    ["1mo", { slide: "1d" }, /both in months/],
    ["1d", { timeZone: "Mars" }, /--time-zone: "Mars"/],
  ])("refuse %s %j", (size, options, message) => {
    expect(() => parseWindow(size, options)).toThrow(message);
  });
});
