import fc from "fast-check";
import { expect, test } from "vitest";
import { ClaimList, ClaimReader } from "../../src/engine/tracked/claim-list.js";
import { TupleIds } from "../../src/tracking/tuple-ids.js";

const trees = fc.oneof(fc.nat(300), fc.constantFrom(2 ** 52, 2 ** 52 + 127, 2 ** 53 - 1));
/** How many records in a row have these trees. */
const runs = fc.array(fc.tuple(fc.constantFrom(1, 2, 254, 255, 256), fc.uniqueArray(trees, { maxLength: 2 })));

const chainOf = (claim) => (claim ? [claim, ...chainOf(claim.next)] : []);

test("each record is read with the trees that it was written with, and every id is released once", () => {
  const tracker = { anchors: [], release() {} };
  const list = new ClaimList(tracker, new TupleIds([1, 2, 3, 4]));
  const property = fc.property(runs, (script) => {
    const xors = new Map();
    tracker.release = (claim) => {
      for (const { tree, high, low } of chainOf(claim))
        xors.set(tree, (xors.get(tree) ?? 0) ^ high ^ Math.imul(low, 3));
    };
    const written = [];
    for (const [length, own] of script) {
      tracker.anchors = own.map((tree) => ({ tree, high: 0, low: 0, next: undefined }));
      list.cover(written.length);
      written.push(...Array(length).fill(own.toSorted().join()));
      for (const claim of tracker.anchors) tracker.release(claim);
    }
    expect([...xors.values()]).not.toContain(0);
    const reader = new ClaimReader(tracker, list.take());
    const read = written.map((_, index) => {
      reader.enter(index);
      return chainOf(tracker.anchors[0])
        .map(({ tree }) => tree)
        .sort()
        .join();
    });
    reader.leave();
    expect(read.join("|")).toBe(written.join("|"));
    expect([...xors.values()].filter((xor) => xor !== 0)).toEqual([]);
  });
  fc.assert(property, { seed: 6, numRuns: 100, endOnFailure: true });
});
