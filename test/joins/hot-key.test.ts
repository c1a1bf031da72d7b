import { tumbling } from "millrace";
import { describe, expect, it } from "vitest";
import { childBranch, timerBranch } from "../../src/engine/stamp.js";
import { STEP_RECORDS } from "../../src/operators/joins/step.js";
import { placeBefore, placeOf, timestampAt } from "../../src/operators/joins/timeline.js";
import { numbered, startJoin } from "./rig.js";

const MANY = 2 * STEP_RECORDS + 1;
const HARSH = { restartAfterEveryCommit: true, turnRecords: 200, cacheBytes: 1 };

const spelled = (pairs) => pairs.map(({ left, right }) => `${left} ${right}`).sort();
const product = (lefts, rights) => spelled(lefts.flatMap((left) => rights.map((right) => ({ left, right }))));
const range = (count) => Array.from({ length: count }, (_, index) => index);

describe.each([
  ["one timestamp", () => 5],
  ["falling timestamps", (index) => 5000 - (index >> 3)],
])("a key with many records of %s", (_, timestampOf) => {
  it.each([
    ["join", { within: "1m" }, 3, [0, 1, 2]],
    ["join", { within: "forever" }, 3, [0, 1, 2]],
    ["join", { window: tumbling("1m") }, 3, [0, 1, 2]],
    ["leftJoin", { within: "1m" }, 0, [null]],
    ["fullJoin", { window: tumbling("1m") }, 0, [null]],
    ["asOfJoin", {}, 3, [2]],
  ])(
    "%#: %s gives each pair once, in bounded steps, through crashes",
    async (method, options, rightCount, partners) => {
      const { left, right, out, job, seen } = await startJoin((l, r) => l[method]("join", r, options), HARSH);
      await job.sendAll(left, numbered(MANY, timestampOf));
      await job.sendAll(
        right,
        numbered(rightCount, () => 0),
      );
      await job.finish();
      expect(spelled(out.values)).toEqual(product(range(MANY), partners));
      expect(seen.mostProduced).toBeLessThanOrEqual(STEP_RECORDS);
    },
  );
});

it("a window's pairs go on where they left off, in the middle of a row", async () => {
  const { left, right, out, job, seen } = await startJoin((l, r) => l.join("join", r, { window: tumbling(9) }), HARSH);
  await job.sendAll(
    left,
    numbered(3, () => 0),
  );
  await job.sendAll(
    right,
    numbered(MANY, () => 8),
  );
  await job.finish();
  expect(spelled(out.values)).toEqual(product(range(3), range(MANY)));
  expect(seen.mostProduced).toBe(STEP_RECORDS);
});

// The engine seldom lets input in between two steps, so the join is asked what it would do with some.
it("a partner that arrives between the steps of a search waits, or it would be paired twice", async () => {
  const { left, right, job, seen } = await startJoin((l, r) => l.join("join", r, { within: "forever" }));
  await job.sendAll(
    left,
    numbered(MANY, () => 0),
  );
  await job.send(right, "searcher", 0);
  const newcomer = { key: "key", value: { input: "left", value: "newcomer" }, timestamp: 9, due: 9, behind: false };
  const waits = [];
  seen.afterCall = (join, ctx) => waits.push(join.ordered(ctx, newcomer));
  await job.finish();
  expect(waits).toEqual([true, true, false]);
});

it("places sort by timestamp and then by serial number, and give their timestamps back", () => {
  const times = [-8.7e15, -(2 ** 28) - 1, -(2 ** 28), -1, 0, 127, 128, 2 ** 28 - 1, 2 ** 28, 1.8e12, 8.7e15];
  const serials = [1, 127, 128, 2 ** 28 - 1, 2 ** 28, 2 ** 32 + 5, 2 ** 48];
  const inner = times.flatMap((time) => [placeBefore(time), ...serials.map((serial) => placeOf(time, serial))]);
  const places = [placeBefore(-Infinity), ...inner, placeBefore(Infinity)];
  expect([...new Set(places)].sort()).toEqual(places);
  expect(times.map((time) => timestampAt(placeOf(time, 9)))).toEqual(times);
});

it("the rounds of a timer keep their order, and their origins do not grow", () => {
  const branches = [];
  for (let round = 0, branch = "\x01"; round < 2000; round++) {
    branch = timerBranch(branch, "key", "search");
    branches.push(childBranch(branch, 0), childBranch(branch, 255));
  }
  expect([...new Set(branches)].sort()).toEqual(branches);
  expect(branches.at(-1).length).toBe(branches[3].length);
});
