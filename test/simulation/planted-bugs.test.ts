import { expect, onTestFinished, test } from "vitest";
import { BUGS } from "./planted-bugs.js";
import { simulate } from "./simulate.js";

const SEEDS = 100;

/**
 * The first seed that shows the symptom with the bug in place; one bug can do harm in several ways. The seed must pass
 * without it, or the bug was not the cause.
 */
async function firstFailure(bug, symptom, options) {
  const undo = BUGS[bug]();
  onTestFinished(undo);
  for (let seed = 0; seed < SEEDS; seed++) {
    const { failure } = await simulate(seed, options);
    if (failure === undefined || !symptom.test(failure)) continue;
    expect((await simulate(seed, options)).failure).toBe(failure);
    undo();
    expect((await simulate(seed, options)).failure).toBeUndefined();
    return failure;
  }
  return `none of ${SEEDS} seeds showed it`;
}

test.each([
  ["a bundle is acknowledged before its commit", /invariant 1: acknowledged bundle .* not synced/],
  ["a source is acknowledged before its commit", /invariant 1: acknowledged p\d .* not synced/],
  ["a bundle that comes twice is run twice", /wrong answer|combined records are not behind/],
  ["a watermark is sent ahead of its bundle", /invariant 5: bundle .* is due at .* was announced/],
  ["a commit is not synced", /invariant 1: .* not synced/],
  ["a full outbox holds nothing up", /invariant 8: added .* to the full outbox/],
  ["input does not fill a turn", /invariant 8: read \d+ records in one turn/],
  ["a sender does not resend", /hangs/],
  ["a sender does not reconnect", /hangs/],
])("the simulator notices when %s", async (bug, symptom) => {
  expect(await firstFailure(bug, symptom, {})).toMatch(symptom);
});

// These show that the faults are harsh enough to turn a broken invariant into harm that a user would see.
test.each([
  ["a bundle is acknowledged before its commit", /its state no longer has them/],
  ["a watermark is sent ahead of its bundle", /wrong answer|combined records are not behind/],
  ["a commit is not synced", /wrong answer|refused/],
])("with no invariant checked, it still notices when %s", async (bug, symptom) => {
  expect(await firstFailure(bug, symptom, { checksInvariants: false })).toMatch(symptom);
});
