import { expect, onTestFinished, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/engine/host.js";
import { GUARANTEE_BUGS } from "./planted-bugs.js";
import { simulate } from "./simulate.js";

const SEEDS = 12;
const family = "guarantees";
const STORMY = {
  faults: ["crash", "crash in mid-step", "power cut", "crash"],
  stormMs: 60,
  shards: 2,
  sinkWriteMs: 30,
  syncMs: 0.3,
};

test.each([
  ["at most once", "record is lost"],
  ["at least once, by batch", "record is repeated"],
  ["at least once, by message", "record is repeated"],
])("%s holds through storms, and stores nothing of a record", { timeout: 120_000 }, async (pipeline, price) => {
  let seedsThatPay = 0;
  for (let seed = 0; seed < SEEDS; seed++) {
    const { failure, counts } = await simulate(seed, { family, fixed: { pipeline } });
    expect(failure, `seed ${seed}`).toBeUndefined();
    if (counts[price]) seedsThatPay++;
    await new Promise(setImmediate);
  }
  expect(seedsThatPay).toBeGreaterThan(1);
});

test("while a shard stands still, a batch is replayed at ever longer intervals", async () => {
  const replayedAt = [];
  const print = (line) =>
    line.includes("are read again") && replayedAt.push(Math.round(Number.parseFloat(line) / 1000));
  const meddle = (world, cluster) => world.at(30, () => cluster.machine("second.0").life.freeze(240_000));
  const weather = { latencyMs: 1, dropChance: 0, duplicateChance: 0, replyDropChance: 0 };
  const layout = { shards: 1, placement: "isolated", limits: DEFAULT_LIMITS, weather };
  const fixed = { ...layout, pipeline: "at least once, by batch", faults: ["clock jump"], stormMs: 60 };
  expect((await simulate(0, { family, fixed, meddle, print })).failure).toBeUndefined();
  expect(replayedAt).toEqual([60, 120, 240]);
});

test.each([
  [
    "a sink acknowledges its records before it has written them",
    "at least once, by batch",
    /wrong answer: .* lacks \[\{/,
  ],
  ["a bundle makes no claim", "at least once, by message", /wrong answer: .* lacks \[\{/],
  ["a position is stored before its trees are done", "at least once, by batch", /wrong answer: .* lacks \[\{/],
  ["a bundle is sent before its commit", "at most once", /not synced/],
  ["a sink's batch is stored", "at most once", /stored a record/],
])("the simulator notices when %s", { timeout: 120_000 }, async (bug, pipeline, symptom) => {
  const options = { family, fixed: { ...STORMY, pipeline } };
  const undo = GUARANTEE_BUGS[bug]();
  onTestFinished(undo);
  let [seed, failure] = [-1, ""];
  while (!symptom.test(failure) && ++seed < 50) failure = (await simulate(seed, options)).failure ?? "";
  expect(failure).toMatch(symptom);
  undo();
  expect((await simulate(seed, options)).failure).toBeUndefined();
});
