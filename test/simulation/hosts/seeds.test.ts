import { expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../../src/engine/host.js";
import { DATABASE } from "./connection.js";
import { simulateHosts } from "./simulate-hosts.js";
import { SITE_FAULTS } from "./site-faults.js";

const SEEDS = 30;

const TROUBLES = [
  ...Object.keys(SITE_FAULTS).map((fault) => `fault: ${fault}`),
  ...["failover", "leader's failover", "drain"].map((drill) => `drill: ${drill}`),
  ...["reply is lost", "request is lost", "request comes late"].map((mishap) => `append: ${mishap}`),
  "take: reply is lost",
  "stale owner is heard",
  "copy is discarded",
];

/** A small job, to which nothing happens but what the test does. */
const QUIET = {
  family: "core",
  fixed: {
    ...{ pipeline: "tumbling", shards: 2, placement: "together", remote: false, stormMs: 4000, syncMs: 1 },
    weather: { latencyMs: 0.5, dropChance: 0, duplicateChance: 0, replyDropChance: 0 },
    limits: DEFAULT_LIMITS,
  },
  site: { hosts: 2, leaseMs: 1000, databaseMs: 0.5, mishapChance: 0, hasStandbys: false, faults: [], drill: "drain" },
};

test(`${SEEDS} clusters end in the batch model's answer, settle evenly, and fail over in time`, {
  timeout: 300_000,
}, async () => {
  const seen = new Set();
  for (let seed = 0; seed < SEEDS; seed++) {
    const { failure, counts } = await simulateHosts(seed);
    expect(failure, `npm run simulate -- --cluster --seed ${seed}`).toBeUndefined();
    for (const what of Object.keys(counts)) seen.add(what);
    await new Promise(setImmediate);
  }
  expect(TROUBLES.filter((trouble) => !seen.has(trouble))).toEqual([]);
});

test("so does one with more than 64 shards", { timeout: 300_000 }, async () => {
  // Sources and windows apart need a quarter of the channels of `npm run simulate -- --cluster --shards 64`.
  const fixed = { ...QUIET.fixed, shards: 32, placement: "isolated", stormMs: 5000 };
  const faults = [
    ...["kill, deleting the disk", "kill the leader", "pause past the lease", "drain", "database away"],
    ...["partition from peers", "partition from the database", "partition from peers, one way"],
  ];
  const site = { ...QUIET.site, hosts: 4, leaseMs: 600, hasStandbys: true, faults, drill: "leader's failover" };
  const meddle = ({ disks }) => expect(disks.size).toBeGreaterThan(64);
  const { failure, counts } = await simulateHosts(1, {
    ...QUIET,
    fixed,
    site: { ...site, mishapChance: 0.01 },
    meddle,
  });
  expect(failure).toBeUndefined();
  const troubles = [...faults.map((fault) => `fault: ${fault}`), "append: reply is lost"];
  expect(Object.keys(counts)).toEqual(expect.arrayContaining(troubles));
});

test("a seed replays exactly", async () => {
  const traces = [[], []];
  for (const lines of traces) await simulateHosts(3, { print: (line) => lines.push(line) });
  expect(traces[0].length).toBeGreaterThan(100);
  expect(traces[1]).toEqual(traces[0]);
});

test("a shard that its owner gave up while cut off is freed, though the owner lives and is no longer wanted", async () => {
  const meddle = ({ world, wires, hosts, database }) =>
    world.at(2000, () => {
      const { name, worker } = hosts.find((host) => host.worker.id !== database.job.leader);
      // Its heartbeats still arrive, so its lease goes on.
      wires.cut([DATABASE], [name], 1500);
      database.workers.get(worker.id).isDrained = true;
      world.at(5000, () => {
        if ([...database.shards.values()].some(({ owner }) => owner === worker.id)) world.fail(name, "has a shard");
        database.workers.get(worker.id).isDrained = false;
      });
    });
  expect((await simulateHosts(1, { ...QUIET, meddle })).failure).toBeUndefined();
});

test("a flaky connection does not keep a worker from taking over from a dead one", async () => {
  const meddle = (site) => {
    const { world, wires, hosts, database } = site;
    for (let time = 2000; time < 9000; time += 1500) world.at(time, () => wires.cut([hosts[0].name], [DATABASE], 300));
    world.at(2000, () => {
      site.restartsWorkers = false;
      hosts[1].destroy();
    });
    world.at(8900, () => {
      if ([...database.shards.values()].some(({ owner }) => !database.isLive(owner)))
        world.fail("job", "is still down");
      hosts[1].start();
    });
  };
  const site = { ...QUIET.site, leaseMs: 4000 };
  expect((await simulateHosts(1, { ...QUIET, site, meddle })).failure).toBeUndefined();
});
