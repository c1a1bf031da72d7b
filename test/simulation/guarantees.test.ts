import { expect, onTestFinished, test } from "vitest";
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
