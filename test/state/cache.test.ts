import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { cellKey } from "../../src/state/row-keys.js";
import { SLOT_COUNT, slotOf } from "../../src/state/slots.js";
import { DurableCache } from "./durable-cache.js";

const tableOf = (durable) => durable.cache.table("t/keys");
/** `toEqual` takes milliseconds over a block of bytes. */
const brief = (value) => (value instanceof Uint8Array ? Buffer.from(value).toString("base64") : value);

test("holds what was last committed, through evictions and crashes", () => {
  const id = fc.constantFrom("", "a", "b", "日本", "\ud800", "\ud801", "\ufffd", "a\0b");
  const bulky = fc.nat(255).map((byte) => new Uint8Array(2048).fill(byte));
  const step = fc.oneof(
    { weight: 6, arbitrary: fc.tuple(id, fc.option(fc.jsonValue({ maxDepth: 1 }), { nil: undefined })) },
    { weight: 3, arbitrary: fc.tuple(id, fc.option(bulky, { nil: undefined }), fc.constant("unread")) },
    { weight: 3, arbitrary: fc.constant("commit") },
    { weight: 1, arbitrary: fc.constant("crash") },
  );
  fc.assert(
    fc.property(
      fc.constantFrom(1, 1500, 4000, 1 << 20),
      fc.array(step, { maxLength: 80, size: "max" }),
      id,
      (budget, steps, probe) => {
        const durable = new DurableCache(budget);
        let committed = new Map();
        let current = new Map();
        for (const step of steps) {
          if (step === "commit") {
            durable.commit();
            committed = new Map(current);
          } else if (step === "crash") {
            durable.crash();
            current = new Map(committed);
          } else if (step[2] === "unread") {
            tableOf(durable).overwrite(step[0], step[1]);
            current.set(step[0], step[1]);
          } else {
            expect(brief(tableOf(durable).get(step[0]))).toEqual(brief(current.get(step[0])));
            tableOf(durable).set(...step);
            current.set(...step);
          }
          expect(brief(tableOf(durable).get(probe))).toEqual(brief(current.get(probe)));
        }
      },
    ),
    { seed: 3, numRuns: 300 },
  );
});

test("stays within its budget however many keys there are", () => {
  const durable = new DurableCache(100_000);
  for (let key = 0; key < 20_000; key++) {
    tableOf(durable).set(`key-${key}`, { total: key });
    if (!durable.cache.turnFull) continue;
    durable.commit();
    expect(durable.cache.heapBytes).toBeLessThanOrEqual(100_000);
  }
  expect(tableOf(durable).cells.size).toBeLessThan(500);
  expect(tableOf(durable).get("key-7")).toEqual({ total: 7 });
});

test("a commit of a thousand changed keys is one row", () => {
  const durable = new DurableCache(1 << 24);
  for (let key = 0; key < 1000; key++) tableOf(durable).set(`key-${key}`, key);
  expect(durable.commit()).toHaveLength(1);
});

test("a large block of bytes goes straight to its row, and what is overwritten is not read", () => {
  const durable = new DurableCache(1 << 24);
  const get = vi.spyOn(durable.store, "get");
  tableOf(durable).overwrite("a", new Uint8Array(4096));
  const large = durable.commit().filter(({ value }) => value.length > 100);
  expect(large.map(({ key }) => key)).toEqual([tableOf(durable).rowKey("a")]);
  expect(get).not.toHaveBeenCalled();
});

test("a row is not read back while the commit that writes it is in flight", () => {
  const durable = new DurableCache(1);
  tableOf(durable).set("a", 1);
  durable.cache.seal(1, []);
  durable.cache.evict();
  expect(tableOf(durable).get("a")).toBe(1);
});

test("deleted state leaves no rows behind", () => {
  const durable = new DurableCache(1);
  tableOf(durable).set("a", 1);
  durable.commit();
  expect(durable.store.rows.size).toBe(1);
  tableOf(durable).set("a", undefined);
  durable.commit();
  expect(durable.store.rows.size).toBe(0);
});

test("a lost journal segment is damage, not a shorter history", () => {
  const durable = new DurableCache(1 << 20);
  tableOf(durable).set("a", 1);
  durable.commit();
  durable.store.rows.clear();
  expect(() => durable.crash()).toThrow(/damaged: journal segment 0 is missing/);
});

test("keys spread evenly over the slots, by a hash that does not change", () => {
  const quarters = [0, 0, 0, 0];
  for (let key = 0; key < 40_000; key++) quarters[Math.floor((4 * slotOf(`user-${key}`)) / SLOT_COUNT)]++;
  for (const count of quarters) expect(Math.abs(count - 10_000)).toBeLessThan(400);
  expect(["", "ada", "東京"].map(slotOf)).toMatchInlineSnapshot(`
    [
      427,
      930,
      3674,
    ]
  `);
  expect(Buffer.from(cellKey(0x123, "t", "é")).toString("hex")).toBe("01237400c3a9");
});

test("a cell's row key is its slot and its names in UTF-8, whether they are ASCII or not", () => {
  const text = fc.oneof(fc.string(), fc.string({ unit: "binary" }), fc.constantFrom("\x7f", "\x80", "\u0100"));
  const property = fc.property(fc.nat(0xf000), text, text, (slot, table, id) => {
    const expected = Buffer.concat([Buffer.of(slot >> 8, slot), Buffer.from(`${table}\0${id}`)]);
    expect(Buffer.compare(cellKey(slot, table, id), expected)).toBe(0);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
