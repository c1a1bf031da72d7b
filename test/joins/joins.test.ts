import { computation, count, pipeline, session, sliding, tagged, tumbling } from "millrace";
import { testSource } from "millrace/testing";
import { describe, expect, it } from "vitest";
import { MAX_TIME } from "../../src/model/record.js";
import { startJoin } from "./rig.js";

const DAY = 86_400_000;

describe("an interval join", () => {
  const within = { before: 2, after: 10 };

  it("includes both bounds, and does not wait for the watermark", async () => {
    const { left, right, out, job } = await startJoin((l, r) => l.join("join", r, { within }));
    await job.send(left, "order", 100);
    for (const time of [97, 98, 110, 111]) await job.send(right, time, time);
    expect(out.values).toEqual([98, 110].map((time) => ({ left: "order", right: time })));
  });

  it("gives up on a record only once the watermark has passed its last partner's time", async () => {
    const { left, right, out, job, advanceTo } = await startJoin((l, r) => l.fullJoin("join", r, { within }));
    await job.send(left, "order", 100);
    await job.send(right, "payment", 200);
    for (const [time, results] of [
      [110, []],
      [111, [{ left: "order", right: null }]],
      [202, []],
      [203, [{ left: null, right: "payment" }]],
    ]) {
      await advanceTo(time);
      expect(out.take(), `at ${time}`).toEqual(results);
    }
  });

  it("joins a record that is behind with what is still held, and calls it late if that is nothing", async () => {
    const { left, right, out, late, job, advanceTo } = await startJoin((l, r) => l.join("join", r, { within }));
    await job.send(left, "order", 100);
    await advanceTo(110);
    await job.send(right, "behind", 101);
    await advanceTo(111);
    await job.send(right, "too far behind", 101);
    await job.finish();
    expect(out.values).toEqual([{ left: "order", right: "behind" }]);
    expect(late.values).toEqual([{ input: "right", value: "too far behind" }]);
  });

  it.each([-MAX_TIME, -1, MAX_TIME])("works at the time %d", async (time) => {
    const { left, right, out, job } = await startJoin((l, r) => l.fullJoin("join", r, { within: "36500d" }));
    await job.send(left, "a", time);
    await job.send(right, "b", time);
    await job.send(right, "far", time === -1 ? MAX_TIME : -time);
    await job.finish();
    expect(out.values).toEqual([
      { left: "a", right: "b" },
      { left: null, right: "far" },
    ]);
  });
});

describe("an as-of join", () => {
  const asOf = (l, r) => l.leftAsOfJoin("join", r, { deleted: (row) => row === "gone" });

  it("waits for the row of the record's own instant, and takes the last of those", async () => {
    const { left, right, out, job, advanceTo } = await startJoin(asOf);
    for (const time of [9, 10, 19, 20, 30, 40]) await job.send(left, time, time);
    await advanceTo(10);
    expect(out.take()).toEqual([{ left: 9, right: null }]);
    for (const [row, time] of [
      ["gone", 20],
      ["first", 10],
      ["second", 10],
      ["back", 25],
      [null, 40],
    ]) {
      await job.send(right, row, time);
    }
    await advanceTo(41);
    expect(out.take().map((pair) => pair.right)).toEqual(["second", "second", null, "back", null]);
  });

  it.each([100, 2 * DAY])("does not let a row that is %d ms behind undo a deletion", async (now) => {
    const { left, right, out, late, job, advanceTo } = await startJoin(asOf);
    await job.send(right, "gone", 20);
    await advanceTo(now);
    await job.send(right, "stale", 10);
    await job.send(left, "order", now + 1);
    await job.finish();
    expect(out.values).toEqual([{ left: "order", right: null }]);
    expect(late.values).toEqual([{ input: "right", value: "stale" }]);
  });
});

it.each([
  ["interval", "join", { within: "1s" }, { left: 2, right: 2 }, 1000, 2000, undefined],
  [
    "one-sided",
    "join",
    { within: { before: 0, after: "forever" } },
    { left: 2, right: 2 },
    20,
    1000,
    { left: 2, right: 0 },
  ],
  ["window", "join", { window: sliding(100, 50) }, { left: 2, right: 2 }, 99, 100, undefined],
  ["as-of", "asOfJoin", {}, { left: 1, right: 1 }, 20, 21, { left: 0, right: 1 }],
])("the watermark frees the state of a %s join", async (_, method, options, held, keptAt, freedAt, left) => {
  const rig = await startJoin((l, r) => l[method]("join", r, options));
  for (const time of [10, 20]) for (const side of [rig.left, rig.right]) await rig.job.send(side, "x", time);
  await rig.advanceTo(keptAt);
  expect(rig.seen.held).toEqual(held);
  await rig.advanceTo(freedAt);
  expect(rig.seen.held).toEqual(left);
  if (left === undefined) expect(rig.seen.state).toBeUndefined();
});

it("an as-of join forgets a deleted key after a day", async () => {
  const { right, job, advanceTo, seen } = await startJoin((l, r) => l.asOfJoin("join", r));
  await job.send(right, "row", -5);
  await job.send(right, null, 0);
  await advanceTo(DAY);
  expect(seen.held).toEqual({ left: 0, right: 1 });
  await advanceTo(DAY + 1);
  expect(seen.held).toBeUndefined();
});

it.each([
  ["interval", { within: 10 }],
  ["window", { window: tumbling(10) }],
])("an ordered stage after a %s join sees one order, whichever side is read first", async (_, options) => {
  const relay = computation({ ordered: true, processRecord: (ctx, { value }) => ctx.produce(value) });
  const orders = [];
  for (const sides of [
    ["left", "right"],
    ["right", "left"],
  ]) {
    const rig = await startJoin((l, r) => l.union(r).join("join", r.union(l), options).process("relay", relay));
    for (const side of sides) for (const n of [1, 2]) await rig.job.send(rig[side], `${side}${n}`, 5);
    await rig.job.finish();
    orders.push(rig.out.values);
  }
  expect(orders[0]).toHaveLength(16);
  expect(orders[1]).toEqual(orders[0]);
});

describe("a mistake is refused with the way out", () => {
  const streams = () => {
    const plain = pipeline("test").read("in", testSource());
    return { plain, keyed: plain.keyBy(String) };
  };
  const revised = (keyed) => keyed.window(sliding(2, 1), { allowedLateness: 1 }).aggregate("w", { n: count() });

  it.each([
    [({ plain, keyed }) => plain.join("j", keyed, { within: 1 }), /left side has no key; call keyBy/],
    [({ plain, keyed }) => keyed.asOfJoin("j", plain), /right side has no key/],
    [({ keyed }) => keyed.join("j", streams().keyed, { within: 1 }), /of the same pipeline/],
    [({ keyed }) => keyed.join(keyed, { within: 1 }), /a join has no name/],
    [({ keyed }) => keyed.join("j", keyed), /either \{ within/],
    [({ keyed }) => keyed.join("j", keyed, { within: 1, window: tumbling(1) }), /either \{ within/],
    [({ keyed }) => keyed.join("j", keyed, { within: { after: 1 } }), /within.before of "j": undefined is not a/],
    [({ keyed }) => keyed.join("j", keyed, { within: Infinity }), /"forever"/],
    [({ keyed }) => keyed.join("j", keyed, { within: -1 }), /within of "j": -1 is not a duration/],
    [({ keyed }) => keyed.join("j", keyed, { window: session(1) }), /tumbling, sliding or calendar/],
    [({ keyed }) => keyed.join("j", keyed, { window: null }), /tumbling, sliding or calendar/],
    [({ keyed }) => keyed.leftJoin("j", keyed, { within: "forever" }), /never known to have no partner/],
    [({ keyed }) => keyed.join("j", revised(keyed), { within: 1 }), /"w" may revise.*\.final/],
    [({ keyed }) => keyed.asOfJoin("j", keyed.aggregate("t", { n: count() })), /running totals/],
    [({ keyed }) => keyed.asOfJoin("j", keyed, { deleted: "gone" }), /deleted/],
    [() => tagged({}), /named streams of one pipeline/],
    [({ keyed }) => tagged([keyed]), /named streams of one pipeline/],
    [({ keyed }) => tagged({ keyed, other: streams().keyed }), /named streams of one pipeline/],
  ])("mistake %#", (build, message) => {
    expect(() => build(streams())).toThrow(message);
  });
});
