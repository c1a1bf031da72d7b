import { expect, test } from "vitest";
import { WINDOWS } from "./families/windows.js";
import { replayCommand, simulate } from "./simulate.js";

const SEEDS = 220;

test(`${SEEDS} storms over windows each end in the batch model's answer`, { timeout: 300_000 }, async () => {
  const kinds = [];
  for (let seed = 0; seed < SEEDS; seed++) {
    const { failure, counts } = await simulate(seed, { family: "windows" });
    expect(failure, replayCommand(seed, "windows")).toBeUndefined();
    kinds.push(...Object.keys(counts));
    await new Promise(setImmediate);
  }
  for (const name of Object.keys(WINDOWS)) {
    expect(kinds.filter((kind) => kind === `pipeline: ${name}`).length, name).toBeGreaterThan(10);
  }
});
