import fc from "fast-check";
import { expect, test } from "vitest";
import { PendingTrees } from "../../src/tracking/pending-trees.js";
import { BLOCK_TREES, blockOf } from "../../src/tracking/tree-ids.js";

const POLICY = {
  timeoutMs: 1000,
  maxTries: 3,
  retryDelayMs: 100,
  maxRetryDelayMs: 300,
  minPending: 4,
  maxPending: 1e5,
};

const done = (...trees) => ({ done: trees.flatMap((tree) => [blockOf(tree), 1 << (tree % BLOCK_TREES)]), failed: [] });
const failed = (tree) => ({ done: [], failed: [[tree, "no"]] });

function rootWith(policy = {}, random = () => 0, epoch = 1) {
  const ends = [];
  const root = {
    index: 3,
    epoch,
    random,
    done: (_, index) => ends.push([index, "done"]),
    giveUp: (_, index, tries, reason) => ends.push([index, tries, reason]),
  };
  return { pending: new PendingTrees({ ...POLICY, ...policy }, root, 0), ends };
}

test.each([
  [0, [50, 100, 150, 150]],
  [0.999, [100, 200, 300, 300]],
])("the backoff doubles up to its limit, less up to half at random (%d), until the last try", (random, delays) => {
  const { pending, ends } = rootWith({ maxTries: 5 }, () => random);
  let [tree, now] = [pending.begin("batch", 7), 0];
  for (const delay of delays) {
    pending.advance(now, [failed(tree)]);
    now += delay;
    expect(pending.nextWakeTime).toBe(now);
    pending.advance(now - 1);
    expect(pending.takeReplay()).toBeUndefined();
    pending.advance(now);
    tree = pending.takeReplay().tree;
  }
  pending.advance(now + 1000);
  expect([ends, pending.size]).toEqual([[[7, 5, "not fully acknowledged within 1000 ms"]], 0]);
});

test("a verdict on an earlier try, or on an earlier run's tree, changes nothing", () => {
  const { pending, ends } = rootWith();
  const first = pending.begin("batch", 0);
  pending.advance(0, [done(rootWith({}, undefined, 0).pending.begin("batch", 0))]);
  pending.advance(1000);
  pending.advance(1100);
  const second = pending.takeReplay().tree;
  pending.advance(1100, [done(first), failed(first)]);
  expect(ends).toEqual([]);
  pending.advance(1100, [done(second), done(second)]);
  expect(ends).toEqual([[0, "done"]]);
});

test("a clock that is set back puts no timeout off, and an acker's death costs no try", () => {
  const { pending, ends } = rootWith({ maxTries: 1 });
  pending.begin("batch", 0);
  pending.abandon(() => true);
  pending.advance(50);
  expect([pending.takeReplay()?.index, ends]).toEqual([0, []]);
  pending.advance(-1e6);
  pending.advance(-1e6 + 1000);
  expect(ends).toHaveLength(1);
});

test("whatever the verdicts and the clock do, each message ends once, and the cap holds", () => {
  const steps = fc.array(fc.tuple(fc.constantFrom("begin", "done", "fail", "wait", "die"), fc.nat(1500)), {
    size: "medium",
  });
  const property = fc.property(steps, (script) => {
    const { pending, ends } = rootWith();
    const trees = [];
    let [now, begun] = [0, 0];
    for (const [step, n] of [...script, ...Array(400).fill(["wait", 1000])]) {
      const tree = trees.at(-1 - (n % 5)) ?? 0;
      if (step === "begin") while (pending.room > 0) trees.push(pending.begin("batch", begun++));
      if (step === "die") pending.abandon((block) => block % 2 === n % 2);
      if (step === "wait") now += n;
      pending.advance(now, step === "done" ? [done(tree)] : step === "fail" ? [failed(tree)] : []);
      const replays = [];
      for (let replay = pending.takeReplay(); replay; replay = pending.takeReplay()) replays.push(replay.tree);
      trees.push(...replays);
      if (replays.length > pending.cap || pending.size !== begun - ends.length) return false;
    }
    return (
      pending.size === 0 && new Set(ends.map(([index]) => index)).size === begun && new Set(trees).size === trees.length
    );
  });
  fc.assert(property, { seed: 6, numRuns: 50, endOnFailure: true });
});

/** A source that never runs dry, and a stage that takes `delayMs` for each tree and does `perStep` in 10 ms. */
function saturate({ delayMs, perStep }) {
  const { pending, ends } = rootWith({ maxTries: 1 });
  const queue = [];
  let [begun, doneLately] = [0, 0];
  for (let now = 0; now < 30_000; now += 10) {
    const ready = [];
    while (ready.length < perStep(now) && queue[0]?.at <= now) ready.push(queue.shift().tree);
    pending.advance(now, [done(...ready)]);
    if (now >= 20_000) doneLately += ready.length;
    while (pending.room > 0) queue.push({ tree: pending.begin("batch", begun++), at: now + delayMs });
  }
  return { timeouts: ends.filter(([, end]) => end !== "done").length, use: doneLately / (1000 * perStep(30_000)) };
}

test.each([
  ["a quick stage", { delayMs: 10, perStep: () => 20 }],
  ["a stage whose work takes most of the timeout", { delayMs: 700, perStep: () => 5 }],
  ["a stage that slows to a quarter", { delayMs: 10, perStep: (now) => (now < 10_000 ? 20 : 5) }],
])("the cap keeps %s busy, and nothing times out in its queue", (_, stage) => {
  const { timeouts, use } = saturate(stage);
  expect(timeouts).toBe(0);
  expect(use).toBeGreaterThan(0.95);
});
