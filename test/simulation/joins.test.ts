import { expect, test, vi } from "vitest";
import { JOINS } from "./families/joins.js";
import { runStorms, seedsOfEach } from "./storms.js";

// The simulator's keys have a few records each. With steps of two, crashes fall between the steps of one search.
vi.mock("../../src/operators/joins/step.js", () => ({ STEP_RECORDS: 2 }));

test("storms over each kind of join end in the batch model's answer", { timeout: 300_000 }, async () => {
  const seedsWith = await runStorms("joins", seedsOfEach("joins", 11), ", with STEP_RECORDS set to 2");
  for (const name of Object.keys(JOINS)) expect(seedsWith.get(`pipeline: ${name}`), name).toBeGreaterThan(10);
});
