import { expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/engine/host.js";
import { BACKLOG_RECORDS, FAST_PARTITIONS, SLOW_PARTITION, SOURCES } from "./families/sources.js";
import { simulate } from "./simulate.js";
import { runStorms, seedsOfEach } from "./storms.js";

test("several sources and backfills give the batch model's answer through storms", {
  timeout: 200_000,
}, async () => {
  const seedsWith = await runStorms("sources", seedsOfEach("sources", 13));
  for (const what of [...Object.keys(SOURCES).map((name) => `pipeline: ${name}`), "pace is told"]) {
    expect(seedsWith.get(what), what).toBeGreaterThan(12);
  }
});

/** The most records that a fast partition is ever ahead of the slow one, with no faults. */
async function greatestLead(seed, layout, turnUnits) {
  const read = new Map();
  let lead = 0;
  const print = (line) => {
    const [, partition, position] = /reads (\w+) \[\d+, (\d+)\)/.exec(line) ?? [];
    if (partition) read.set(partition, Number(position));
    for (const fast of FAST_PARTITIONS) lead = Math.max(lead, (read.get(fast) ?? 0) - (read.get(SLOW_PARTITION) ?? 0));
  };
  const weather = { latencyMs: 1, dropChance: 0, duplicateChance: 0, replyDropChance: 0 };
  const limits = { ...DEFAULT_LIMITS, turnUnits };
  const fixed = { ...layout, pipeline: "backlog", faults: [], weather, limits, batchRecords: 1, syncMs: 0.3 };
  expect((await simulate(seed, { family: "sources", fixed, print })).failure).toBeUndefined();
  return lead;
}

test.each([
  ["on one shard", { shards: 1, placement: "together" }],
  ["on two shards", { shards: 2, placement: "together" }],
  ["on nodes of their own", { shards: 2, placement: "isolated" }],
])("fast partitions %s run one turn's worth ahead of a slow one, and no further", async (_, layout) => {
  expect(await greatestLead(1, layout, 5)).toBe(5);
  expect(await greatestLead(2, layout, 20)).toBe(20);
  expect(await greatestLead(3, layout, BACKLOG_RECORDS)).toBeGreaterThan(BACKLOG_RECORDS / 2);
});
