import { expect, test } from "vitest";
import { describeJob } from "../../src/rpc/status/client.js";
import { ownerIndex } from "../support/owner-index.js";
import { numbered, servedJob } from "./served-jobs.js";
import { calling, relayTo } from "./servers.js";

test("any process describes the whole job", async () => {
  const build = (keyed) => keyed.process("copy", { processRecord: (ctx) => ctx.produce(1) });
  const job = await servedJob({ shards: 3, build });
  await job.put(numbered(30), 5000);
  const connections = calling();
  const share = (index) => numbered(30).filter(([key]) => ownerIndex(key, 3) === index).length;
  const totals = { received: 30, produced: { main: 30 }, watermark: 5000, partial: false };
  const expected = {
    job: "keys",
    shards: Array.from(job.addresses, ([name, address], index) => {
      const stages = [{ name: "in" }, { name: "copy", received: share(index) }];
      return { name, address, up: true, epoch: 1, backlogBundles: 0, backlogBytes: 0, stages };
    }),
    stages: [
      { name: "in", kind: "source", ...totals },
      { name: "copy", kind: "computation", ...totals },
    ],
  };
  for (const address of job.addresses.values()) {
    await expect.poll(() => describeJob(connections, address), { timeout: 20_000 }).toMatchObject(expected);
  }
});

test("shards that are dead, silent or nowhere are down, and their backlog shows", async () => {
  const job = await servedJob({ shards: 4 });
  const silent = await relayTo(job.addresses.get("main.2"));
  silent.freeze();
  for (const name of ["main.1", "main.2", "main.3"]) await job.nodes.get(name).crash();
  job.addresses.set("main.2", silent.address).delete("main.3");
  job.send(numbered(100));
  await job.nodes.get("main.0").group.readKeys("main.0", "last", []);

  const { shards, stages } = await describeJob(calling(), job.address);
  expect(shards).toMatchObject([
    { up: true },
    { up: false, problem: expect.stringContaining("nothing is listening") },
    { up: false, problem: `${silent.address} did not answer in time` },
    { up: false, address: "", problem: "its process is not running" },
  ]);
  expect(shards[0].commit).toBeGreaterThan(0);
  expect(shards[0].backlogBundles).toBeGreaterThanOrEqual(3);
  expect(shards[0].backlogBytes).toBeGreaterThan(1000);
  expect(stages).toMatchObject([{ received: 100, partial: true }, { partial: true }]);
});
