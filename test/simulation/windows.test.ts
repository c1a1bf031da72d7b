import { expect, test } from "vitest";
import { WINDOWS } from "./families/windows.js";
import { runStorms, seedsOfEach } from "./storms.js";

test("storms over each kind of window end in the batch model's answer", { timeout: 300_000 }, async () => {
  const seedsWith = await runStorms("windows", seedsOfEach("windows", 11));
  for (const name of Object.keys(WINDOWS)) expect(seedsWith.get(`pipeline: ${name}`), name).toBeGreaterThan(10);
});
