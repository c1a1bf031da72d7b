import { expect, test, vi } from "vitest";
import { AsyncStage } from "../../src/engine/async-stage.js";
import { IdempotencyKeys } from "../../src/engine/idempotency-keys.js";
import { StageOutputs } from "../../src/engine/stage-outputs.js";
import { CALLS } from "./families/calls.js";
import { simulate } from "./simulate.js";
import { runStorms, seedsOfEach } from "./storms.js";

const TROUBLES = [
  ...Object.keys(CALLS).map((name) => `pipeline: ${name}`),
  "call throws at once",
  "call fails",
  "reply is lost",
  "reply comes too late",
  "concurrency is used up",
  "call is repeated after a restart",
];

test("storms over each kind of call and broadcast table end in the batch model's answer", {
  timeout: 300_000,
}, async () => {
  const seedsWith = await runStorms("calls", seedsOfEach("calls", 11));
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
