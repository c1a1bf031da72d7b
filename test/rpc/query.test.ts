import { status } from "@grpc/grpc-js";
import { Decimal } from "millrace";
import { describe, expect, test, vi } from "vitest";
import { fromProtoValue } from "../../src/rpc/json-value.js";
import { getKey, listKeys } from "../../src/rpc/query/client.js";
import { GET, LIST, MAX_PAGE_BYTES } from "../../src/rpc/query/protocol.js";
import { slotOf } from "../../src/state/slots.js";
import { ownerIndex } from "../support/owner-index.js";
import { keepLast, numbered, servedJob } from "./served-jobs.js";
import { calling, serving } from "./servers.js";

const keyOn = (index, shards) => numbered(100).find(([key]) => ownerIndex(key, shards) === index)[0];
const sorted = (entries) => entries.toSorted(([a], [b]) => (a < b ? -1 : 1));

async function pagesOf(address, pageSize, betweenPages = async () => {}) {
  const connections = calling();
  const pages = [];
  let pageToken: string | undefined;
  do {
    const page = await listKeys(connections, address, { pageSize, pageToken });
    pages.push(page.entries.map(({ key, value }) => [key, value]));
    pageToken = page.nextPageToken;
    await betweenPages(pages.length);
  } while (pageToken !== undefined);
  return pages;
}

describe("Get", () => {
  test("any process answers for any key, and passes the token on", async () => {
    const security = { token: "sesame" };
    const job = await servedJob({ shards: 3, security });
    const entries = [...numbered(12), ["", null], ["日本", false]];
    await job.put(entries);
    const connections = calling(security);
    for (const address of job.addresses.values()) {
      for (const [key, value] of entries) expect(await getKey(connections, address, { key })).toBe(value);
      expect(await getKey(connections, address, { key: "nobody" })).toBeUndefined();
    }
  });

  test("numbers are exact for programs, and readable for people", async () => {
    const job = await servedJob();
    const value = { big: 2n ** 70n, cents: Decimal.parse("12345678901234567.89"), at: new Date(0), list: [0, 1.5] };
    await job.put([["k", value]]);
    const at = "1970-01-01T00:00:00.000Z";
    expect(await getKey(calling(), job.address, { key: "k" })).toEqual({ ...value, at });
    const answer = await calling().call(job.address, GET, { key: "k" }, 10_000);
    expect(answer.json).toBe(`{"big":1180591620717411303424,"cents":12345678901234567.89,"at":"${at}","list":[0,1.5]}`);
    const readable = { big: "1180591620717411303424", cents: "12345678901234567.89", at, list: [0, 1.5] };
    expect(fromProtoValue(answer.value)).toEqual(readable);
  });

  test("a value too deep for protobuf comes as JSON alone", async () => {
    const job = await servedJob();
    const nested = (depth) => (depth === 0 ? 1 : { a: nested(depth - 1) });
    await job.put([30, 31].map((depth) => [String(depth), nested(depth)]));
    const { entries } = await calling().call(job.address, LIST, {}, 10_000);
    const seen = entries.map(({ key, json, value }) => [key, JSON.parse(json), fromProtoValue(value)]);
    expect(sorted(seen)).toEqual([
      ["30", nested(30), nested(30)],
      ["31", nested(31), null],
    ]);
  });

  test("nothing is shown before its commit is synced", async () => {
    let holding = false;
    const held = [];
    const wrapStore = (store) => ({
      get: (key) => store.get(key),
      keys: (...range) => store.keys(...range),
      async commit(changes) {
        if (holding) await new Promise((resolve, reject) => held.push({ resolve, reject }));
        await store.commit(changes);
      },
    });
    const job = await servedJob({ wrapStore });
    await job.put([["k", "old"]]);
    holding = true;
    job.send([
      ["k", "new"],
      ["added", "new"],
    ]);
    // The read shares the turn that changes the key, and the calls come while it is being written.
    const { group, crash } = job.nodes.get("main.0");
    const reads = [group.readKeys("main.0", "last", ["k"])];
    await expect.poll(() => held.length).toBe(1);
    const connections = calling();
    const calls = [getKey(connections, job.address, { key: "k" }), listKeys(connections, job.address)];
    const outcomes = Promise.allSettled([...reads, ...calls]);
    // Once a later call is answered, they have arrived.
    await expect(listKeys(connections, job.address, { stage: "none" })).rejects.toThrow("no computation");
    holding = false;
    held[0].reject(new Error("the power failed"));
    await crash();
    const down = { status: "rejected", reason: { code: status.UNAVAILABLE } };
    expect(await outcomes).toMatchObject([{ status: "rejected" }, down, down]);
  });

  test("a call that was passed on to a process that hangs ends once the shard is elsewhere", async () => {
    const job = await servedJob({ shards: 2 });
    const owner = job.addresses.get("main.1");
    const asked = vi.fn();
    const hanging = await serving([{ definition: { get: GET }, implementation: { get: asked } }]);
    job.addresses.set("main.1", hanging.address);
    const answer = getKey(calling(), job.address, { key: keyOn(1, 2) });
    await expect.poll(() => asked.mock.calls.length, { timeout: 10_000 }).toBe(1);
    job.addresses.set("main.1", owner);
    await expect(answer).rejects.toMatchObject({ code: status.UNAVAILABLE, details: expect.stringContaining("moved") });
  });

  test("a shard that is down is UNAVAILABLE, and the others answer", async () => {
    const job = await servedJob({ shards: 2 });
    const [near, far] = [keyOn(0, 2), keyOn(1, 2)];
    await job.put([
      [near, 1],
      [far, 2],
    ]);
    await job.nodes.get("main.1").crash();
    const connections = calling();
    // It may be at its old address, at none, or, by a stale directory, at one that would forward it again.
    for (const address of [job.addresses.get("main.1"), undefined, job.address]) {
      job.addresses.set("main.1", address);
      const failure = { code: status.UNAVAILABLE, details: expect.stringContaining("shard main.1 is down") };
      await expect(getKey(connections, job.address, { key: far })).rejects.toMatchObject(failure);
      await expect(listKeys(connections, job.address)).rejects.toMatchObject(failure);
      expect(await getKey(connections, job.address, { key: near })).toBe(1);
    }
    await job.start("main.1");
    expect(await getKey(connections, job.address, { key: far })).toBe(2);
  });

  test("a view that throws fails that call alone", async () => {
    const view = (ctx) => ({ length: ctx.state.get().text.length });
    const job = await servedJob({ shards: 2, build: (keyed) => keyed.process("last", { ...keepLast, view }) });
    await job.put([
      ["good", { text: "abc" }],
      ["bad", {}],
    ]);
    for (const address of job.addresses.values()) {
      const failure = { code: status.INTERNAL, details: expect.stringContaining('view of last threw for key "bad"') };
      await expect(getKey(calling(), address, { key: "bad" })).rejects.toMatchObject(failure);
      expect(await getKey(calling(), address, { key: "good" })).toEqual({ length: 3 });
    }
  });

  test("the stage may be left out when there is one, not counting dedup", async () => {
    const one = await servedJob({
      build: (keyed) => keyed.dedup("seen", ({ value }) => value).process("last", keepLast),
    });
    await one.put([["k", "v"]]);
    await one.put([["later", "w"]], 2000);
    expect(await getKey(calling(), one.address, { key: "k" })).toBe("v");

    const two = await servedJob({ build: (keyed) => ["a", "b"].map((name) => keyed.process(name, keepLast)) });
    for (const [stage, problem] of [
      [undefined, "name a stage"],
      ["in", 'no computation is named "in"'],
    ]) {
      const failure = { code: status.NOT_FOUND, details: `${problem}; the job has a, b` };
      await expect(getKey(calling(), two.address, { stage, key: "k" })).rejects.toMatchObject(failure);
    }
  });
});

describe("List", () => {
  test.each([1, 7, 40, 1000])("pages of %i are full, and cover every shard", async (pageSize) => {
    const job = await servedJob({ shards: 3 });
    await job.put(numbered(40));
    const pages = await pagesOf(job.addresses.get("main.1"), pageSize);
    expect(sorted(pages.flat())).toEqual(sorted(numbered(40)));
    expect(pages.slice(0, -1).filter((page) => page.length !== pageSize)).toEqual([]);
  });

  test("journaled, filed and deleted keys are as Get shows them, also after a restart", async () => {
    const build = (keyed) => [keyed.process("last", keepLast), keyed.dedup("last2", ({ key }) => `id ${key}`)];
    const job = await servedJob({ build, limits: { cacheBytes: 200_000 } });
    const crowded = numbered(200_000, "c").filter(([key]) => slotOf(key) === 5);
    const expected = new Map();
    const put = (entries) => {
      for (const [key, value] of entries) value === undefined ? expected.delete(key) : expected.set(key, value);
      return job.put(entries);
    };
    await put([...crowded, ["", 0], ["\0", 1], ["😀", 2], ["\uffff", 3], ...numbered(1500)]);
    await put(numbered(1500).flatMap(([key], index) => (index % 3 === 0 ? [[key, undefined]] : [])));
    await put([["key1", undefined], ["key2", "changed"], ["key3", "back"], ["fresh", 1], ...crowded.slice(0, 5)]);
    const rows = await job.nodes.get("main.0").store.keys(Buffer.from([0]), Buffer.from([0x10]), 10_000);
    const filed = rows.map((row) => Buffer.from(row).toString()).filter((row) => row.includes("last/keys"));
    expect(filed.length).toBeGreaterThan(500);
    expect(filed.filter((row) => row.endsWith("\0fresh"))).toEqual([]);

    for (const pageSize of [13, 1000]) {
      const address = job.addresses.get("main.0");
      expect(sorted((await pagesOf(address, pageSize)).flat())).toEqual(sorted([...expected]));
      for (const key of ["key0", "key1", "key2", "key3", "key4", "fresh"]) {
        expect(await getKey(calling(), address, { key })).toBe(expected.get(key));
      }
      await job.nodes.get("main.0").crash();
      await job.start("main.0");
    }
  });

  test("while keys change, one that stays is listed once, and no other twice", async () => {
    const job = await servedJob({ shards: 2, limits: { cacheBytes: 100_000 } });
    await job.put(numbered(600, "stays"));
    const churn = async (round) => {
      const dropped = numbered(60, `round${round - 2}-`).map(([key]) => [key, undefined]);
      job.send([
        ...numbered(60, `round${round}-`),
        ...dropped,
        ...numbered(600, "stays").slice(round * 20, round * 20 + 50),
      ]);
    };
    const keys = (await pagesOf(job.address, 25, churn)).flat().map(([key]) => key);
    expect(new Set(keys).size).toBe(keys.length);
    expect(keys.filter((key) => key.startsWith("stays")).length).toBe(600);
    expect(keys.length).toBeGreaterThan(600);
  });

  test("a page of large values ends early", async () => {
    const job = await servedJob({ shards: 2 });
    const entries = numbered(12).map(([key], index) => [key, "x".repeat(index === 3 ? 5 << 20 : 300_000)]);
    await job.put(entries);
    const pages = await pagesOf(job.address, 100);
    const lengths = (page) => page.map(([key, value]) => [key, value.length]);
    expect(sorted(lengths(pages.flat()))).toEqual(sorted(lengths(entries)));
    expect(pages.filter((page) => page.length > 1 && JSON.stringify(page).length > MAX_PAGE_BYTES).length).toBe(0);
  });

  test("text that is not Unicode spoils no page", async () => {
    const job = await servedJob({ shards: 2 });
    await job.put([
      ["a\ud800", { "\udc00": "\ud800" }],
      ["b\ud800", 2],
    ]);
    expect((await calling().call(job.address, LIST, {}, 10_000)).entries.length).toBe(2);
    expect(sorted((await pagesOf(job.address, 1)).flat())).toEqual([
      ["a\ufffd", { "\udc00": "\ud800" }],
      ["b\ufffd", 2],
    ]);
  });

  test("a token holds when the shards have changed", async () => {
    const jobs = [await servedJob({ shards: 3 }), await servedJob({ shards: 1 }), await servedJob({ shards: 4 })];
    for (const job of jobs) await job.put(numbered(40));
    const connections = calling();
    const listed = [];
    for (let [turn, pageToken] = [0, undefined]; turn === 0 || pageToken !== undefined; turn++) {
      const page = await listKeys(connections, jobs[turn % jobs.length].address, { pageSize: 3, pageToken });
      listed.push(...page.entries.map(({ key, value }) => [key, value]));
      pageToken = page.nextPageToken;
    }
    expect(sorted(listed)).toEqual(sorted(numbered(40)));
  });

  test("a page size past the limit, and a foreign token, are refused", async () => {
    const job = await servedJob({ build: (keyed) => ["a", "b"].map((name) => keyed.process(name, keepLast)) });
    await job.put(numbered(3));
    const connections = calling();
    const { nextPageToken } = await listKeys(connections, job.address, { stage: "a", pageSize: 1 });
    const tokens = [nextPageToken, "nonsense", Buffer.from("null").toString("base64url")];
    for (const request of [{ pageSize: 1001 }, ...tokens.map((pageToken) => ({ pageToken }))]) {
      const listing = listKeys(connections, job.address, { stage: "b", ...request });
      await expect(listing).rejects.toMatchObject({ code: status.INVALID_ARGUMENT });
    }
  });
});
