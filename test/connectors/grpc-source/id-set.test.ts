import fc from "fast-check";
import { expect, test } from "vitest";
import { digestInto } from "../../../src/connectors/grpc-source/id-set/digest.js";
import { IdSet } from "../../../src/connectors/grpc-source/id-set/id-set.js";
import { Texts } from "../../../src/formats/input/texts.js";
import { DurableCache } from "../../state/durable-cache.js";

const TINY = { tableIds: 32, cellIds: 2, fanIn: 2 };

/** An id set over the real cache and journal, with a count of what it reads and writes. */
class Rig {
  disk = new DurableCache(1 << 20);
  cells = new Set();
  reads = 0;
  writes = 0;

  constructor(options) {
    this.options = { horizonMs: 1e9, filterBytes: 1 << 20, shape: TINY, ...options };
    this.restart();
  }

  restart() {
    this.disk.crash();
    const state = this.disk.cache.shardState("own");
    const get = (id) => {
      this.reads++;
      return state.get(id);
    };
    const set = (id, value) => {
      this.writes++;
      this.cells[value === undefined ? "delete" : "add"](id);
      state.set(id, value);
    };
    this.ids = new IdSet({ get, set }, this.options);
  }

  /** Commits ids `from` up to `to`, and returns how many were new. */
  addRange(from, to, nowMs = 0, batch = 16) {
    let fresh = 0;
    for (let start = from; start < to; start += batch) {
      const ids = Array.from({ length: Math.min(batch, to - start) }, (_, index) => `id-${start + index}`);
      fresh += this.ids.addAll(Texts.of(ids), 0, nowMs).length;
      this.disk.commit();
    }
    return fresh;
  }
}

test("it agrees with a Map of first arrivals, across commits, crashes and expiry", () => {
  const step = fc.record({
    ids: fc.array(fc.nat(1500), { maxLength: 32, size: "max" }),
    elapsedMs: fc.oneof({ arbitrary: fc.nat(10), weight: 30 }, fc.nat(1200)),
    after: fc.constantFrom("commit", "commit", "commit", "go on", "restart", "crash"),
  });
  const steps = fc.array(step, { maxLength: 150, size: "max" });
  const budgets = fc.constantFrom(0, 100, 1 << 20);
  const property = fc.property(steps, budgets, fc.constantFrom(1000, 1e9), (script, filterBytes, horizonMs) => {
    const rig = new Rig({ horizonMs, filterBytes });
    let [takenAt, committed, nowMs] = [new Map(), new Map(), 0];
    for (const { ids, elapsedMs, after } of script) {
      nowMs += elapsedMs;
      const fresh = new Set(rig.ids.addAll(Texts.of(ids.map(String)), 0, nowMs));
      ids.forEach((id, index) => {
        const ageMs = nowMs - (takenAt.get(id) ?? Number.NEGATIVE_INFINITY);
        if (fresh.has(index) ? ageMs <= horizonMs : ageMs > 1.5 * horizonMs) throw new Error(`${id} at age ${ageMs}`);
        if (fresh.has(index)) takenAt.set(id, nowMs);
      });
      if (after === "commit" || after === "restart") {
        rig.disk.commit();
        committed = new Map(takenAt);
      }
      if (after === "restart" || after === "crash") {
        rig.restart();
        takenAt = new Map(committed);
      }
    }
  });
  fc.assert(property, { seed: 1, numRuns: 40, endOnFailure: true });
});

test("records with no id, and those before `first`, leave no trace", () => {
  const { ids } = new Rig();
  expect(ids.addAll(Texts.of(["a", "", "b", "", "b"]), 1, 0)).toEqual([1, 2, 3]);
  expect(ids.addAll(Texts.of(["a", "b", ""]), 0, 0)).toEqual([0, 2]);
});

test("no batch stalls, a restart reads little, and a new id costs few reads even with no filter in memory", () => {
  const rig = new Rig({ filterBytes: 0 });
  let mostWrites = 0;
  for (let start = 0; start < 8000; start += 8) {
    rig.writes = 0;
    expect(rig.addRange(start, start + 8)).toBe(8);
    mostWrites = Math.max(mostWrites, rig.writes);
  }
  expect(mostWrites).toBeLessThan(400);
  expect(rig.cells.size).toBeLessThan(9000);
  rig.reads = 0;
  rig.restart();
  expect(rig.reads).toBeLessThanOrEqual(1 + 2 * TINY.tableIds);
  rig.reads = 0;
  expect(rig.addRange(0, 8000)).toBe(0);
  // There have been 250 tables.
  expect(rig.reads / 8000).toBeLessThan(20);
});

test("filters in memory spare nearly every new id a read", () => {
  const rig = new Rig({ shape: { tableIds: 4096, cellIds: 32, fanIn: 8 } });
  rig.addRange(0, 20_000, 0, 1000);
  rig.addRange(20_000, 21_000, 0, 1000);
  rig.addRange(21_000, 22_000, 0, 1000);
  rig.addRange(22_000, 23_000, 0, 1000);
  rig.reads = 0;
  expect(rig.addRange(23_000, 24_000, 0, 1000)).toBe(1000);
  expect(rig.reads).toBeLessThan(40);
});

test("expired ids leave the disk", () => {
  const rig = new Rig({ horizonMs: 1000 });
  for (let second = 0; second < 40; second++) rig.addRange(200 * second, 200 * (second + 1), 1000 * second);
  expect(rig.cells.size).toBeLessThan(600);
});

function digestOf(id, before = "", after = "") {
  const [digest, bytes] = [new Int32Array(4), new TextEncoder().encode(before + id + after)];
  const [start, end] = [before.length, bytes.length - after.length];
  digestInto(digest, 0, new DataView(bytes.buffer), start, end, Int32Array.of(1, 2, 3, 4));
  return digest;
}

test("a digest does not depend on what lies around its id", () => {
  for (let length = 1; length < 40; length++) {
    expect(digestOf("a".repeat(length), "xyz", "later bytes of the request")).toEqual(digestOf("a".repeat(length)));
  }
});

test("a table keeps its ids as it grows, and through a restart", () => {
  const rig = new Rig({ shape: { tableIds: 1 << 14, cellIds: 256, fanIn: 8 } });
  for (const count of [1, 3, 60, 1000, 10_000]) {
    rig.addRange(0, count, 0, 500);
    expect(rig.addRange(0, count, 0, 500)).toBe(0);
  }
  rig.restart();
  expect(rig.addRange(0, 10_001, 0, 500)).toBe(1);
});

test("ids that differ only slightly have different digests", () => {
  const ids = ["\0", "\0\0", "\u{10000}", "\u{10001}", "a".repeat(12), `${"a".repeat(12)}\0`];
  for (let at = 0; at < 40; at++)
    for (const other of "bc\u0161") ids.push("a".repeat(at) + other + "a".repeat(39 - at));
  const digests = new Int32Array(4 * ids.length);
  for (const [index, id] of ids.entries()) digests.set(digestOf(id), 4 * index);
  expect(new Set(digests).size).toBe(digests.length);
});
