import { expect, test } from "vitest";
import { customSource } from "../../../src/connectors/kit/source.js";
import { pipeline } from "../../../src/index.js";
import { testJob, testSink } from "../../../src/testing/index.js";
import { Queue } from "./queue.js";

test("reads every partition once, on any number of shards", async () => {
  const queue = new Queue("a", "b", "c");
  for (let n = 0; n < 300; n++) queue.add("abc"[n % 3], { n, ts: 1.7e12 + n });
  const [app, out] = [pipeline("p"), testSink()];
  app.read("in", customSource(queue.connector(), { time: "ts", finite: true })).write("out", out);
  await (await testJob(app, { shards: 2, restartAfterEveryCommit: true })).finish();
  expect(out.values.map(({ n }) => n).sort((a, b) => a - b)).toEqual([...Array(300).keys()]);
});
