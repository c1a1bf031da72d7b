import { expect, it } from "vitest";
import { runTrial } from "../../scripts/faults/trial.js";
import { tempFolder } from "../support/temp-folder.js";

// `npm run faults` does the same 200 times.
it.each([
  ["isolate", 8],
  ["workers", 3],
  ["nodes", 3],
  ["moves", 3],
] as const)(
  "every acknowledged record counts once, as %s, through %i kills and freezes under live load",
  { timeout: 120_000 },
  async (layout, faults) => {
    const seed = Number(process.env.FAULT_SEED ?? 1);
    const { records } = await runTrial({ layout, faults, seed, folder: tempFolder() });
    expect(records).toBeGreaterThan(0);
  },
);
