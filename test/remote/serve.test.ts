import { Decimal, remote, serve } from "millrace";
import { describe, expect, test } from "vitest";
import { scripted, WAYS } from "../engine/scripted.js";
import { served, total } from "./served.js";

describe.each(WAYS)("a served computation, %s", (_, way) => {
  test("takes unordered records in the order of their arrival", async () => {
    const { job, input, out } = await scripted(await served(total), way);
    await job.sendAll(
      input,
      [1, 10, 100].map((n) => ({ value: { n }, timestamp: 1000 - n })),
    );
    expect(out.values.map(([, sum]) => sum)).toEqual([1, 11, 111]);
  });

  test("fires wall timers by the job's clock, and at the end of the input", async () => {
    const stage = await served({
      processRecord: (ctx, { value }) => ctx.setTimer(value, ctx.now + 1000, { domain: "wall" }),
      processTimer: (ctx, timer) => ctx.produce(timer),
    });
    const { job, send, out } = await scripted(stage, { ...way, now: 5000 });
    await send("first");
    await job.advanceClock(999);
    await send("second");
    expect(out.take()).toEqual([]);
    await job.advanceClock(1);
    expect(out.take()).toEqual([{ tag: "first", time: 6000, domain: "wall" }]);
    await job.finish();
    expect(out.take()).toEqual([{ tag: "second", time: 6999, domain: "wall" }]);
  });
});

test("state comes back exactly, maps of many pages included", async () => {
  const value = { big: 2n ** 70n, zero: -0, when: new Date(5), set: new Set([undefined]), text: "\ud800" };
  const seen = [];
  const stage = await served({
    processRecord(ctx, record) {
      const squares = ctx.map("squares");
      seen.push([ctx.state.get(), [...squares]]);
      ctx.state.set(value);
      if (record.value.fill) for (let n = 0; n < 2000; n++) squares.set(n, n * n);
      else for (let n = 3; n < 2000; n++) squares.delete(n);
    },
  });
  const { job, send } = await scripted(stage, { cacheBytes: 1 });
  await send({ fill: true });
  await job.restart();
  await send({});
  await send({});
  await send({ key: "other" });
  const squares = Array.from({ length: 2000 }, (_, n) => [n, n * n]);
  expect(seen).toStrictEqual([
    [undefined, []],
    [value, squares],
    [value, squares.slice(0, 3)],
    [undefined, []],
  ]);
});

test("values cross as JSON, with every digit", async () => {
  const { send, out } = await scripted(await served({ processRecord: (ctx, { value }) => ctx.produce(value) }));
  const exact = { id: 2n ** 64n, price: Decimal.parse("12345678901234567.89"), ratio: 0.1 + 0.2, text: "日本\ud800" };
  await send({ ...exact, when: new Date(0) });
  expect(out.values).toEqual([{ ...exact, when: "1970-01-01T00:00:00.000Z" }]);
});

describe("a handler that throws", () => {
  const picky = {
    processRecord(ctx, record) {
      total.processRecord(ctx, record);
      if (record.value.n === 13) throw new Error("unlucky");
    },
  };
  const records = [1, 13, 2].map((n) => ({ value: { key: "ada", n }, timestamp: n }));

  test("stops the run with stage, key, record and the service's stack", async () => {
    const { job, input, out } = await scripted(await served(picky));
    const error = await job.sendAll(input, records).catch((thrown) => thrown);
    expect(error.code).toBe("FIX_HANDLER");
    expect(error.message).toMatch(/^stage "stage" failed on key "ada", record .*n: 13.*: unlucky\n/);
    expect(error.message).toMatch(/at .*processRecord .*serve\.test\.ts/);
    expect(out.values).toEqual([]);
  });

  test("makes a dead letter, and the key's other records in the call count", async () => {
    const { job, input, out, letters } = await scripted(await served(picky), { deadLetters: true });
    await job.sendAll(input, records);
    expect(out.values.map(([, sum]) => sum)).toEqual([1, 3]);
    const stack = expect.stringContaining("serve.test.ts");
    expect(letters.values).toEqual([{ stage: "stage", key: "ada", ...records[1], error: "unlucky", stack }]);
  });
});

test("a record that cannot be sent is a dead letter", async () => {
  const { send, out, letters } = await scripted(await served(total), { deadLetters: true });
  await send({ n: 1, padding: "x".repeat(1 << 20) });
  await send({ n: 2, key: "\ud800" });
  await send({ n: 4 });
  expect(out.values).toEqual([["k", 4]]);
  expect(letters.values.map(({ error }) => error)).toEqual([
    expect.stringContaining("a service is sent at most 1048576"),
    expect.stringContaining("lone surrogate"),
  ]);
});

test("records and states just under their limits fit the service's 4 MiB", async () => {
  const stage = await served({
    processRecord(ctx, { value }) {
      ctx.state.set(value.text);
      ctx.produce(value.text.length);
    },
    view: () => null,
  });
  const { job, input, out } = await scripted(stage);
  const value = (n) => ({ key: n % 4, text: "x".repeat(1_048_000) });
  await job.sendAll(
    input,
    Array.from({ length: 8 }, (_, n) => ({ value: value(n), timestamp: 0 })),
  );
  expect(out.values).toEqual(Array(8).fill(1_048_000));
});

test("timers that only tidy up can be discarded at the end", async () => {
  const stage = await served({
    timersAtEnd: "discard",
    processRecord: (ctx, { timestamp }) => ctx.setTimer("tidy", timestamp + 10),
    processTimer: (ctx, { time }) => ctx.produce(time),
  });
  const { job, send, watermark, out } = await scripted(stage);
  await send("a", 0);
  await watermark(10);
  await send("b", 20);
  await job.finish();
  expect(out.values).toEqual([10]);
});

test("a token is required when the service has one", async () => {
  const stage = await served(total, { security: { token: "open-sesame" } });
  const allowed = await scripted(stage);
  await allowed.send({ n: 1 });
  expect(allowed.out.values).toEqual([["k", 1]]);
  const refused = await scripted(remote(stage.remoteService.address));
  await expect(refused.send({ n: 1 })).rejects.toThrow(/the service at 127.0.0.1:\d+ failed a call: UNAUTHENTICATED/);
});

test.each([
  [{ ordered: true }, "remote(address, { ordered: true })"],
  [{ timersAtEnd: "discard" }, 'remote(address, { timersAtEnd: "discard" })'],
])("a stage that lacks its computation's %j is refused", async (option, advice) => {
  const { send } = await scripted(await served({ ...total, ...option }, { ordered: false, timersAtEnd: "fire" }));
  await expect(send({ n: 1 })).rejects.toThrow(advice);
});

test("what cannot work is refused at once", async () => {
  await expect(serve({ ...total, ordered: () => true })).rejects.toThrow("use ordered: true");
  await expect(serve({})).rejects.toThrow("processRecord");
  await expect(serve(remote("127.0.0.1:1"))).rejects.toThrow("already remote");
  expect(() => remote("http://127.0.0.1:1")).toThrow("HOST:PORT");
  expect(() => remote("127.0.0.1:0")).toThrow("not 0");
  expect(() => remote("127.0.0.1:1", { order: true })).toThrow(/no option "order"; the options are .*ordered/);
  expect(() => remote("127.0.0.1:1", { timeout: 0 })).toThrow("from 1ms to 1d");
  expect(() => remote("127.0.0.1:1", { ordered: () => true })).toThrow("true or false");
});
