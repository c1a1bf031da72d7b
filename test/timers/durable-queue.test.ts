import fc from "fast-check";
import { expect, test } from "vitest";
import { DurableQueue } from "../../src/timers/durable-queue.js";
import { DurableCache } from "../state/durable-cache.js";

const ORDER = { compare: (a, b) => a[0] - b[0] || a[1] - b[1], width: 2 };
const open = (durable) => new DurableQueue(durable.cache, "q", ORDER);

test("pops each committed entry once, in order, through merges and crashes", () => {
  const turn = fc.record({
    times: fc.array(fc.nat(200), { maxLength: 30 }),
    pops: fc.oneof(fc.nat(2), fc.nat(2), fc.nat(20)),
    end: fc.constantFrom(...Array(30).fill("commit"), "commit, then crash", "crash"),
  });
  const turns = fc.array(turn, { maxLength: 250, size: "max" });
  fc.assert(
    fc.property(fc.constantFrom(1, 1 << 24), fc.constantFrom(0, 5000), turns, (budget, padding, turns) => {
      const durable = new DurableCache(budget);
      let queue = open(durable);
      let committed = [];
      let serial = 0;
      for (const { times, pops, end } of turns) {
        const model = [...committed];
        for (const time of times) {
          model.push([time, ++serial]);
          queue.push([time, serial, "x".repeat(padding)]);
        }
        model.sort(ORDER.compare);
        for (const expected of model.splice(0, pops)) expect(queue.pop().slice(0, 2)).toEqual(expected);
        expect(queue.nextTime).toBe(model[0]?.[0] ?? Number.POSITIVE_INFINITY);
        if (end !== "crash") {
          queue.flush();
          durable.commit();
          committed = model;
        }
        if (end !== "commit") {
          durable.crash();
          queue = open(durable);
        }
      }
      expect(committed.map(() => queue.pop().slice(0, 2))).toEqual(committed);
    }),
    { seed: 5, numRuns: 25 },
  );
});

test("an entry that is popped in the turn that pushed it is never stored", () => {
  const durable = new DurableCache(1);
  const queue = open(durable);
  queue.push([1, 1]);
  queue.pop();
  queue.flush();
  expect(durable.commit()).toEqual([]);
});

test("entries that come one a commit are merged into few rows", () => {
  const durable = new DurableCache(1);
  const queue = open(durable);
  for (let serial = 0; serial < 5000; serial++) {
    queue.push([(serial * 7919) % 5000, serial]);
    queue.flush();
    durable.commit();
  }
  expect(durable.store.rows.size).toBeLessThan(150);
});

test("300,000 entries that have come and gone leave nothing to read past", () => {
  const durable = new DurableCache(1);
  const queue = open(durable);
  const written = new Set();
  for (let round = 0; round < 100; round++) {
    for (let i = 0; i < 3000; i++) queue.push([round, i]);
    queue.flush();
    for (const { key } of durable.commit()) if (key[0] === 0xf0) written.add(Buffer.from(key).toString());
    for (let i = 0; i < 3000; i++) queue.pop();
  }
  // The same few rows were used again and again, so LevelDB has no run of deleted ones.
  expect(written.size).toBeLessThan(10);
});
