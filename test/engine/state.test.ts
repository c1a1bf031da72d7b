import { describe, expect, test } from "vitest";
import { scripted, WAYS } from "./scripted.js";

/** Each record names a function of the context, whose result is produced. */
async function driven(actions, options, expiry = {}) {
  const processRecord = (ctx, { value }) => ctx.produce(actions[value.action](ctx));
  const { send, out, ...rest } = await scripted({ processRecord, ...expiry }, options);
  const act = async (action, timestamp = 0, key = "k") => {
    await send({ action, key }, timestamp);
    return out.take()[0];
  };
  return { act, ...rest };
}

describe.each(WAYS)("state, %s", (_, way) => {
  test("keeps Date, Map, Set, bigint and bytes as they were, key by key", async () => {
    const value = { at: new Date(5), map: new Map([[1, new Set(["a"])]]), big: 2n ** 70n, bytes: new Uint8Array([9]) };
    const { act, job } = await driven({ set: (ctx) => ctx.state.set(value), get: (ctx) => ctx.state.get() }, way);
    await act("set");
    await job.restart();
    expect(await act("get")).toStrictEqual(value);
    expect(await act("get", 0, "other")).toBeUndefined();
  });

  test("keeps a change that is made without set", async () => {
    const { act, job } = await driven(
      {
        set: (ctx) => [ctx.state.set({ n: 0 }), ctx.map("m").set("a", { n: 0 }), ctx.list("l").push({ n: 0 })],
        change: (ctx) => [ctx.state.get(), ctx.map("m").get("a"), ...ctx.list("l")].map((held) => ++held.n),
      },
      way,
    );
    await act("set");
    await act("change");
    await job.restart();
    expect(await act("change")).toEqual([2, 2, 2]);
  });

  test("does not share an object that two keys were given", async () => {
    const initial = { n: 0 };
    const actions = {
      set: (ctx) => [ctx.state.set(initial), ctx.map("m").set("a", initial)],
      change: (ctx) => [++ctx.state.get().n, ++ctx.map("m").get("a").n],
    };
    const { act } = await driven(actions, way);
    await act("set", 0, "x");
    await act("set", 0, "y");
    expect([await act("change", 0, "x"), await act("change", 0, "y")]).toEqual([
      [1, 1],
      [1, 1],
    ]);
  });

  test("expires by event time, each value from its own last write", async () => {
    const ttl = { ttl: 10 };
    const actions = {
      first: (ctx) => [
        ctx.state.set("v"),
        ctx.map("m", ttl).set(1, "old"),
        ctx.map("m", ttl).set("1", "renewed"),
        ctx.list("l", ttl).push("old"),
      ],
      second: (ctx) => [ctx.map("m", ttl).set("1", "renewed"), ctx.list("l", ttl).push("new")],
      read: (ctx) => [ctx.state.get(), [...ctx.map("m")].map(([, value]) => value), [...ctx.list("l")]],
    };
    const { act, watermark } = await driven(actions, way, ttl);
    await act("first", 0);
    await act("second", 5);
    await watermark(9);
    expect(await act("read", 9)).toEqual(["v", ["old", "renewed"], ["old", "new"]]);
    await watermark(10);
    expect(await act("read", 10)).toEqual([undefined, ["renewed"], ["new"]]);
    await watermark(15);
    expect(await act("read", 15)).toEqual([undefined, [], []]);
  });

  test("expires by wall time, unless it was written again with no ttl", async () => {
    const ttl = { ttl: "1m", ttlDomain: "wall" };
    const actions = {
      set: (ctx) => [ctx.map("m", ttl).set("a", 1), ctx.map("m", ttl).set("b", 1), ctx.map("m").set("b", 2)],
      read: (ctx) => [...ctx.map("m")],
    };
    const { act, job } = await driven(actions, way);
    await act("set");
    await job.advanceClock("1m");
    expect(await act("read")).toEqual([["b", 2]]);
  });
});
