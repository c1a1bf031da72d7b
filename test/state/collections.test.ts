import fc from "fast-check";
import { expect, test } from "vitest";
import { KeyList, KeyMap } from "../../src/state/collections.js";
import { KeyScope } from "../../src/state/key-scope.js";
import { keyIsLess } from "../../src/state/tree.js";
import { DurableCache } from "./durable-cache.js";

const NO_EXPIRY = { anyScheduled: false, schedule() {} };

/** Runs `use` as one handler call would, and commits. */
function withMap(durable, use) {
  const scope = new KeyScope(durable.cache, "stage");
  scope.enter("key");
  use(new KeyMap(scope, NO_EXPIRY, "m"));
  scope.leave();
  return durable.commit();
}

test("a map behaves as a sorted Map, across pages, evictions and crashes", () => {
  const key = fc.oneof(fc.integer({ min: -50, max: 2500 }), fc.integer({ min: 0, max: 60 }).map(String));
  const change = fc.record({
    kind: fc.constantFrom("set", "set", "delete"),
    from: key,
    length: fc.nat(1500),
    stride: fc.constantFrom(1, -1, 7),
  });
  const call = fc.record({ change, crash: fc.boolean(), low: key, high: key });
  fc.assert(
    fc.property(fc.constantFrom(1, 1 << 24), fc.array(call, { maxLength: 8 }), (budget, calls) => {
      const durable = new DurableCache(budget);
      const model = new Map();
      for (const { change, crash, low, high } of calls) {
        withMap(durable, (map) => {
          for (let i = 0; i <= change.length; i++) {
            const key = typeof change.from === "number" ? change.from + i * change.stride : `${change.from}${i % 40}`;
            if (change.kind === "set") for (const target of [map, model]) target.set(key, { i });
            else if (map.delete(key) !== model.delete(key)) throw new Error(`delete(${key}) differs`);
          }
        });
        if (crash) durable.crash();
        const sorted = [...model].sort(([a], [b]) => (keyIsLess(a, b) ? -1 : 1));
        withMap(durable, (map) => {
          expect(map.size).toBe(model.size);
          expect(JSON.stringify([...map])).toBe(JSON.stringify(sorted));
          expect([map.get(low), map.has(low)]).toEqual([model.get(low), model.has(low)]);
          expect(map.before(high)).toEqual(sorted.findLast(([key]) => keyIsLess(key, high)));
          const inRange = sorted.filter(([key]) => !keyIsLess(key, low) && keyIsLess(key, high));
          expect(JSON.stringify([...map.entries({ from: low, to: high })])).toBe(JSON.stringify(inRange));
        });
      }
    }),
    { seed: 4, numRuns: 60 },
  );
});

test("a change to one entry of a huge map writes a page, not the map", () => {
  const durable = new DurableCache(1);
  withMap(durable, (map) => {
    for (let key = 0; key < 100_000; key++) map.set(key, { hits: 0 });
  });
  const changes = withMap(durable, (map) => map.get(54_321).hits++);
  expect(changes.reduce((sum, { value }) => sum + (value?.length ?? 0), 0)).toBeLessThan(2000);
  durable.crash();
  withMap(durable, (map) => expect(map.get(54_321)).toEqual({ hits: 1 }));
});

test.each([
  ["clear", (map) => map.clear()],
  ["deleting while iterating", (map) => Array.from(map, ([key]) => map.delete(key))],
])("%s frees every row", (_, empty) => {
  const durable = new DurableCache(1);
  withMap(durable, (map) => {
    for (let key = 0; key < 5000; key++) map.set(key, key);
  });
  expect(durable.store.rows.size).toBeGreaterThan(100);
  withMap(durable, empty);
  expect(durable.store.rows.size).toBe(0);
});

test("a list is a queue", () => {
  const durable = new DurableCache(1);
  withMap(durable, (map) => {
    for (let item = 0; item < 100; item++) new KeyList(map).push(item);
  });
  durable.crash();
  withMap(durable, (map) => {
    const list = new KeyList(map);
    expect([list.shift(), list.shift(), list.size]).toEqual([0, 1, 98]);
    list.push("last");
    expect([...list].slice(-2)).toEqual([99, "last"]);
    list.clear();
    expect(list.shift()).toBeUndefined();
  });
});

test.each([
  ["text", () => "x".repeat(50_000)],
  ["bytes", () => ({ blob: new Uint8Array(50_000) })],
  ["collections", () => [new Map([["a", new Set(Array(6000).keys())]])]],
])("invariant 8: large new values fill the turn (%s)", (_, make) => {
  for (const store of [
    (scope, n) => new KeyMap(scope, NO_EXPIRY, "m").set(n, make()),
    (scope) => scope.setValue(make()),
  ]) {
    const { cache } = new DurableCache(4 << 20);
    const scope = new KeyScope(cache, "stage");
    let stored = 0;
    for (; !cache.turnFull && stored < 100; stored++) {
      scope.enter(String(stored));
      store(scope, stored);
      scope.leave();
    }
    // A turn may add a quarter of the budget.
    expect(stored).toBeGreaterThan(15);
    expect(stored).toBeLessThan(25);
  }
});
