import fc from "fast-check";
import { expect, test } from "vitest";
import { Acker } from "../../src/tracking/acker.js";
import { Ledger } from "../../src/tracking/ledger.js";
import { ackerOf, BLOCK_TREES, lowestBit, MAX_ROOTS, nthBlock, rootOf } from "../../src/tracking/tree-ids.js";
import { TupleIds } from "../../src/tracking/tuple-ids.js";

const RUNS = { seed: 6, numRuns: 100, endOnFailure: true };

function draw(ids) {
  ids.draw();
  return [ids.high, ids.low];
}

function verdictsOf(acker) {
  const [done, failed] = [[], []];
  for (const [root, verdicts] of acker.takeVerdicts()) {
    failed.push(...verdicts.failed);
    for (let at = 0; at < verdicts.done.length; at += 2) {
      const block = verdicts.done[at];
      expect(rootOf(block)).toBe(root);
      for (let rest = verdicts.done[at + 1]; rest !== 0; rest &= rest - 1)
        done.push(block * BLOCK_TREES + lowestBit(rest));
    }
  }
  return { done, failed };
}

/** Each tree has tuples that name an earlier one as their parent. A step is one tuple's acknowledgement. */
const forests = fc.record({
  trees: fc.uniqueArray(
    fc.record({
      root: fc.constantFrom(0, 1, MAX_ROOTS - 1),
      serial: fc.oneof(fc.nat(70), fc.constant(2 ** 32 - 1)),
      parents: fc.array(fc.nat(), { maxLength: 12 }),
    }),
    { minLength: 1, maxLength: 8, selector: ({ root, serial }) => `${root}/${serial}` },
  ),
  ackerCount: fc.integer({ min: 1, max: 4 }),
  choices: fc.infiniteStream(fc.noBias(fc.nat(1 << 20))),
});

function stepsOf({ root, serial, parents }, ids) {
  const tree = nthBlock(root, 255, Math.floor(serial / BLOCK_TREES)) * BLOCK_TREES + (serial % BLOCK_TREES);
  const steps = [{ tree, begins: true, ids: [] }];
  for (const parent of parents) {
    const id = draw(ids);
    steps[parent % steps.length].ids.push(id);
    steps.push({ tree, ids: [id] });
  }
  return steps;
}

function shuffled(items, choose) {
  const rest = [...items];
  return items.map(() => rest.splice(choose(rest.length), 1)[0]);
}

/** Merges the steps at random, and delivers the updates in a random order. `fate` says how often each arrives. */
function play({ trees, ackerCount, choices }, fate) {
  const choose = (count) => choices.next().value % count;
  const ids = new TupleIds([choose(1 << 20), 2, 3, 4]);
  const steps = trees.flatMap((tree) => stepsOf(tree, ids));
  const groups = Array.from({ length: 1 + choose(steps.length) }, () => []);
  for (const step of steps) groups[choose(groups.length)].push(step);
  const updates = groups.flatMap((group) => {
    const ledger = new Ledger();
    for (const step of group) {
      if (step.begins) ledger.begin(step.tree);
      for (const id of step.ids) ledger.xor(step.tree, ...id);
    }
    return [...ledger.take(ackerCount)].flatMap(([acker, bytes]) => {
      const carried = group.filter(({ tree }) => ackerOf(Math.floor(tree / BLOCK_TREES), ackerCount) === acker);
      return Array(fate(choose)).fill({ acker, bytes, carried });
    });
  });
  const ackers = Array.from({ length: ackerCount }, () => new Acker());
  const unheard = new Set(steps);
  const isComplete = (tree) => ![...unheard].some((step) => step.tree === tree);
  const rounds = shuffled(updates, choose).map(({ acker, bytes, carried }) => {
    ackers[acker].apply(bytes);
    for (const step of carried) unheard.delete(step);
    const complete = [...new Set(carried.map(({ tree }) => tree))].filter(isComplete);
    return { complete, done: verdictsOf(ackers[acker]).done };
  });
  return { rounds, ackers };
}

test("a tree is done just when its last update arrives, however they are merged and ordered", () => {
  const property = fc.property(forests, (forest) => {
    const { rounds, ackers } = play(forest, () => 1);
    for (const { complete, done } of rounds) expect(done.toSorted()).toEqual(complete.toSorted());
    expect(rounds.flatMap(({ done }) => done)).toHaveLength(forest.trees.length);
    expect(ackers.map((acker) => acker.blockCount)).toEqual(ackers.map(() => 0));
  });
  fc.assert(property, RUNS);
});

test("updates that are lost or repeated never make a tree done too soon, and what they leave expires", () => {
  const property = fc.property(forests, (forest) => {
    const { rounds, ackers } = play(forest, (choose) => [0, 2, 1, 1, 1][choose(5)]);
    for (const { complete, done } of rounds) expect(complete).toEqual(expect.arrayContaining(done));
    for (const acker of [...ackers, ...ackers]) acker.expire();
    expect(ackers.map((acker) => acker.blockCount)).toEqual(ackers.map(() => 0));
  });
  fc.assert(property, RUNS);
});

test("a tree of a million tuples takes one block, and its updates do not grow with it", () => {
  const [acker, ledger, tree] = [new Acker(), new Ledger(), 12_345];
  const [created, acknowledged] = [new TupleIds([1, 2, 3, 4]), new TupleIds([1, 2, 3, 4])];
  const sizes = new Set();
  const send = (ids, count) => {
    for (let tuple = 0; tuple < count; tuple++) ledger.xor(tree, ...draw(ids));
    const update = ledger.take(1).get(0);
    sizes.add(update.length);
    acker.apply(update);
    return [acker.blockCount, verdictsOf(acker).done];
  };
  ledger.begin(tree);
  expect(send(created, 1_000_000)).toEqual([1, []]);
  for (const count of [1, 999, 499_000, 499_999]) expect(send(acknowledged, count)).toEqual([1, []]);
  expect(send(acknowledged, 1)).toEqual([0, [tree]]);
  expect(sizes.size).toBe(1);
  expect([...sizes][0]).toBeLessThan(64);
});

test("a failure is passed on at once, even before the tree has begun, with the first reason", () => {
  const [acker, ledger] = [new Acker(), new Ledger()];
  ledger.fail(7, "x".repeat(5000));
  ledger.fail(7, "later");
  acker.apply(ledger.take(1).get(0));
  expect(verdictsOf(acker)).toEqual({ done: [], failed: [[7, "x".repeat(1000)]] });
  expect(ledger.isEmpty).toBe(true);
});

test("a tree outlives any number of expiries while it has an update between each two", () => {
  const [acker, ledger] = [new Acker(), new Ledger()];
  ledger.begin(3);
  for (const half of [1, 2, 4, 7]) {
    expect(verdictsOf(acker).done).toEqual([]);
    acker.expire();
    ledger.xor(3, 0, half);
    acker.apply(ledger.take(1).get(0));
  }
  expect(verdictsOf(acker).done).toEqual([3]);
});

test("ackers get even shares of a root's trees", () => {
  for (const ackerCount of [2, 3, 16]) {
    const shares = Array(ackerCount).fill(0);
    for (let nth = 0; nth < 1000 * ackerCount; nth++) shares[ackerOf(nthBlock(5, 1, nth), ackerCount)]++;
    for (const share of shares) expect(Math.abs(share - 1000)).toBeLessThan(120);
  }
});

test("ids do not repeat, and each of their 64 bits is set in half of them", () => {
  const ids = new TupleIds(new TupleIds([0, 0, 0, 0]).drawSeed());
  const drawn = Array.from({ length: 10_000 }, () => draw(ids));
  expect(new Set(drawn.map(String)).size).toBe(10_000);
  for (let bit = 0; bit < 64; bit++) {
    expect(Math.abs(drawn.filter((id) => (id[bit >> 5] >>> (bit & 31)) & 1).length - 5000)).toBeLessThan(200);
  }
});
