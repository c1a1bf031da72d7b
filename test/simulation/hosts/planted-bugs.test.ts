import { expect, onTestFinished, test } from "vitest";
import { CLUSTER_BUGS } from "./planted-bugs.js";
import { simulateHosts } from "./simulate-hosts.js";

const SEEDS = 60;

/** Short storms, full of the faults that these bugs need. */
const OPTIONS = {
  family: "core",
  fixed: { pipeline: "tumbling", shards: 2, placement: "together", remote: false, stormMs: 3000 },
  site: {
    hosts: 3,
    leaseMs: 1000,
    mishapChance: 0.1,
    snapshotEveryBytes: 20_000,
    drill: undefined,
    faults: [...Array(4).fill("pause, with its clock stopped"), ...Array(2).fill("kill, deleting the disk")],
  },
};

test.each([
  ["an append is not fenced", /invariant 2: its log has an entry that does not follow/],
  ["a commit is acknowledged before the log has it", /invariant 1: .* not synced/],
  ["a lost reply is taken for a failure", /failed unasked: Error: the commit failed/],
  ["a lost reply is taken for a success", /invariant 1: .* not synced/],
  ["a repeated append is stored twice", /invariant 2: its log has an entry that does not follow/],
  ["an owner runs without catching up", /invariant 7: started .* from a copy that is not what its log holds/],
  ["the log is trimmed too far", /failed unasked: .* commit \d+ of shard \S+ is missing/],
])("the simulator notices when %s", async (bug, symptom) => {
  const undo = CLUSTER_BUGS[bug]();
  onTestFinished(undo);
  let [seed, failure] = [-1, ""];
  while (!symptom.test(failure) && ++seed < SEEDS) failure = (await simulateHosts(seed, OPTIONS)).failure ?? "";
  expect(failure).toMatch(symptom);
  // Otherwise the bug was not the cause.
  undo();
  expect((await simulateHosts(seed, OPTIONS)).failure).toBeUndefined();
});
