import { pipeline } from "millrace";
import { testJob } from "millrace/testing";
import { expect, test } from "vitest";

test("one turn may acknowledge more batches than a call takes arguments", async () => {
  const [BATCHES, PARTITIONS] = [200_000, ["queue"]];
  let [polled, acknowledged] = [0, 0];
  const batch = { values: [1], sizeBytes: 1, position: 0, committed: () => acknowledged++ };
  const poll = () => (polled++ < BATCHES ? batch : "ended");
  const app = pipeline("job");
  app.read("in", {
    ...{ settings: {}, finite: true, timing: { eventTime: false } },
    open: async () => ({ partitions: () => PARTITIONS, poll, close: async () => {} }),
  });
  await (await testJob(app)).finish();
  expect(acknowledged).toBe(BATCHES);
});
