import { expect, test, vi } from "vitest";
import { AsyncStage } from "../../src/engine/async-stage.js";
import { IdempotencyKeys } from "../../src/engine/idempotency-keys.js";
import { StageOutputs } from "../../src/engine/stage-outputs.js";
import { CALLS } from "./families/calls.js";
import { replayCommand, simulate } from "./simulate.js";

const SEEDS = 180;

const TROUBLES = [
  ...Object.keys(CALLS).map((name) => `pipeline: ${name}`),
  "call throws at once",
  "call fails",
  "reply is lost",
  "reply comes too late",
  "concurrency is used up",
  "call is repeated after a restart",
];

test(`${SEEDS} storms over calls and broadcast tables each end in the batch model's answer`, {
  timeout: 300_000,
}, async () => {
  const seedsWith = new Map();
  for (let seed = 0; seed < SEEDS; seed++) {
    const { failure, counts } = await simulate(seed, { family: "calls" });
    expect(failure, replayCommand(seed, "calls")).toBeUndefined();
    for (const what of Object.keys(counts)) seedsWith.set(what, (seedsWith.get(what) ?? 0) + 1);
    await new Promise(setImmediate);
  }
  for (const trouble of TROUBLES) expect(seedsWith.get(trouble), trouble).toBeGreaterThan(10);
});

const { seal } = AsyncStage.prototype;

test.for([
  {
    bug: "a call is made before its commit",
    pipeline: "calls before a window",
    plant: () =>
      vi.spyOn(AsyncStage.prototype, "seal").mockImplementation(function ({ changes }) {
        const afterCommit = [];
        const head = seal.call(this, { changes, afterCommit });
        for (const tooSoon of afterCommit) tooSoon();
        return head;
      }),
  },
  {
    bug: "a call does not hold the watermark",
    pipeline: "calls before a window",
    plant: () => vi.spyOn(AsyncStage.prototype, "earliestCallDue", "get").mockReturnValue(Infinity),
  },
  {
    bug: "equal records share an idempotency key",
    pipeline: "charges for equal records",
    plant: () => vi.spyOn(IdempotencyKeys.prototype, "of").mockImplementation((key, _, { position }) => key + position),
  },
  {
    bug: "a wall timer's firings share an origin",
    pipeline: "charges from wall timers",
    plant: () => vi.spyOn(StageOutputs.prototype, "total", "get").mockReturnValue(0),
  },
])("the storms notice that $bug", async ({ pipeline, plant }, { onTestFinished }) => {
  const planted = plant();
  onTestFinished(() => planted.mockRestore());
  let failure: string | undefined;
  for (let seed = 0; seed < 20 && !failure; seed++) {
    ({ failure } = await simulate(seed, { family: "calls", fixed: { pipeline } }));
  }
  expect(failure).toMatch(/invariant|wrong answer|combined records are not behind/);
});
