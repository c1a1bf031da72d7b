import { expect, test, vi } from "vitest";
import { JOINS } from "./families/joins.js";
import { replayCommand, simulate } from "./simulate.js";

// The simulator's keys have a few records each. With steps of two, crashes fall between the steps of one search.
vi.mock("../../src/operators/joins/step.js", () => ({ STEP_RECORDS: 2 }));

const SEEDS = 340;

test(`${SEEDS} storms over joins each end in the batch model's answer`, { timeout: 300_000 }, async () => {
  const seedsWith = new Map();
  for (let seed = 0; seed < SEEDS; seed++) {
    const { failure, counts } = await simulate(seed, { family: "joins" });
    expect(failure, `${replayCommand(seed, "joins")}, with STEP_RECORDS set to 2`).toBeUndefined();
    for (const what of Object.keys(counts)) seedsWith.set(what, (seedsWith.get(what) ?? 0) + 1);
    await new Promise(setImmediate);
  }
  for (const name of Object.keys(JOINS)) expect(seedsWith.get(`pipeline: ${name}`), name).toBeGreaterThan(10);
});
