import { expect } from "vitest";
import { FAMILIES, type FamilyName } from "./families/index.js";
import { Random } from "./random.js";
import { drawPipeline } from "./scenario.js";
import { replayCommand, simulate } from "./simulate.js";

/** The first `count` seeds that draw each of a family's pipelines. */
export function seedsOfEach(family: FamilyName, count: number): number[] {
  return Object.keys(FAMILIES[family]).flatMap((pipeline) => {
    const seeds: number[] = [];
    for (let seed = 0; seeds.length < count; seed++) {
      if (drawPipeline(new Random(seed), FAMILIES[family]) === pipeline) seeds.push(seed);
    }
    return seeds;
  });
}

/** Expects every seed to pass. Returns how many of them met each notable thing. */
export async function runStorms(family: FamilyName, seeds: Iterable<number>, note = ""): Promise<Map<string, number>> {
  const seedsWith = new Map<string, number>();
  for (const seed of seeds) {
    const { failure, counts } = await simulate(seed, { family });
    expect(failure, replayCommand(seed, family) + note).toBeUndefined();
    for (const what of Object.keys(counts)) seedsWith.set(what, (seedsWith.get(what) ?? 0) + 1);
    // A simulation never leaves the promise queue, and the test runner has to get a word in.
    await new Promise(setImmediate);
  }
  return seedsWith;
}
