import { expect, onTestFinished, test } from "vitest";
import { FAMILIES } from "./families/index.js";
import { MOVE_BUGS } from "./planted-bugs.js";
import { STEPS } from "./resharder.js";
import { replayCommand, simulate } from "./simulate.js";

const SEEDS_OF_FAMILY = 15;
const MOVES = 4;

test("jobs of every family that are split, merged and scaled in a storm give the batch model's answer", {
  timeout: 300_000,
}, async () => {
  const totals = {};
  for (const [index, family] of Object.keys(FAMILIES).entries()) {
    for (let seed = index * SEEDS_OF_FAMILY; seed < (index + 1) * SEEDS_OF_FAMILY; seed++) {
      const { failure, counts } = await simulate(seed, { family, moves: MOVES });
      expect(failure, replayCommand(seed, family, MOVES)).toBeUndefined();
      for (const [what, count] of Object.entries(counts)) totals[what] = (totals[what] ?? 0) + count;
      await new Promise(setImmediate);
    }
  }
  for (const what of [
    ...STEPS.map((step) => `move crashes ${step}`),
    ...["split", "merge", "scale"].flatMap((kind) => [`move: ${kind}, running`, `move: ${kind}, stopped`]),
    "move is finished after a crash",
    "move is undone after a crash",
    "move is given up",
    "backlog is taken",
    "bundle is sent on to a child",
    "merge leaves a floor",
  ]) {
    expect(totals[what], what).toBeGreaterThan(1);
  }
});

// With two nodes or more, and no storm, bundles are under way at most moves and seeds are quick.
const CALM = { faults: [], shards: 2, placement: "scattered", stormMs: 300 };

test.each([
  ["new input overtakes a backlog", "moves", /wrong answer: (faults|lines)/],
  ["a merge leaves no floors", "moves", /saw the watermark go back/],
  ["a parent's last commits are not followed", "core", /wrong answer|hangs|is missing/],
  ["a run is given to the children with what has been taken of it", "core", /wrong answer|invariant/],
])("the simulator notices when %s", { timeout: 300_000 }, async (bug, family, symptom) => {
  const options = { family, moves: MOVES, fixed: CALM };
  const undo = MOVE_BUGS[bug]();
  onTestFinished(undo);
  let [seed, failure] = [-1, ""];
  while (!symptom.test(failure) && ++seed < 100) failure = (await simulate(seed, options)).failure ?? "";
  expect(failure).toMatch(symptom);
  undo();
  expect((await simulate(seed, options)).failure).toBeUndefined();
});
