import { expect, onTestFinished, test, vi } from "vitest";
import { Collector } from "../../src/engine/bolts/collector.js";
import { TOPOLOGIES } from "./families/topologies.js";
import { simulate } from "./simulate.js";

const SEEDS = 5;
const family = "topologies";

test.each(Object.keys(TOPOLOGIES))("%s holds through storms", { timeout: 120_000 }, async (pipeline) => {
  let seedsThatPay = 0;
  for (let seed = 0; seed < SEEDS; seed++) {
    const { failure, counts } = await simulate(seed, { family, fixed: { pipeline }, moves: seed === 4 ? 1 : 0 });
    expect(failure, `seed ${seed}`).toBeUndefined();
    if (counts["record is lost"] || counts["record is repeated"]) seedsThatPay++;
    await new Promise(setImmediate);
  }
  expect(seedsThatPay).toBeGreaterThan(0);
});

test("the simulator notices when a bolt drops its anchors", async () => {
  const { emit } = Collector.prototype;
  const bug = vi.spyOn(Collector.prototype, "emit").mockImplementation(function (output, _, ...rest) {
    emit.call(this, output, [], ...rest);
  });
  onTestFinished(() => bug.mockRestore());
  const fixed = {
    pipeline: "join of two spouts",
    faults: ["crash", "power cut", "crash"],
    stormMs: 60,
    sinkWriteMs: 30,
  };
  let failure = "";
  for (let seed = 0; seed < 30 && !failure; seed++) failure = (await simulate(seed, { family, fixed })).failure ?? "";
  expect(failure).toMatch(/wrong answer: pairs lacks \[\{/);
});
