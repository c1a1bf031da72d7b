import { expect, test } from "vitest";
import { watchFrame } from "../../src/cli/status-watch.js";
import { later } from "../vitals/watched.js";
import { startKnownJob } from "./known-job.js";
import { ask } from "./requests.js";

test("status --watch shows rates, where both readings are whole, and the cause of a stall", async () => {
  const { url } = await startKnownJob();
  const earlier = JSON.parse((await ask(`${url}api/vitals`)).body);
  const stages = earlier.stages.map((stage) => ({
    ...stage,
    received: stage.received + 120_000,
    isPartial: stage.name === "out",
  }));
  const now = { ...later(earlier), stages };
  const summary = { job: "clicks", shards: [], stages: stages.map((stage) => ({ ...stage, watermark: 0 })) };
  const frame = watchFrame(summary, now, earlier);
  expect(frame).toMatch(/^in +source +120,006 +2,000 +5 /m);
  expect(frame).toMatch(/^out +sink +120,002 +- /m);
  expect(frame).toMatch(/^per "minute" \\\\n# é +computation/m);
  expect(frame).toMatch(/^Stalled: .*in\.ndjson.*\n {2}.*idle/m);
});
