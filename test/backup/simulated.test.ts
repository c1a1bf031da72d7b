import { expect, test } from "vitest";
import { faultOfCut } from "../../src/backup/consistency.js";
import { unpackFolder } from "../../src/backup/cut.js";
import { LEASE_MS, LocalParticipant } from "../../src/backup/participant.js";
import { openBackup } from "../../src/backup/read-backup.js";
import { restoreRows } from "../../src/backup/restore-rows.js";
import { backupBytes, headerOf, takeCut } from "../../src/backup/write-backup.js";
import { readHead } from "../../src/engine/head.js";
import { MemoryStore } from "../../src/testing/memory-store.js";
import { simulate } from "../simulation/simulate.js";
import { inChunks, joined, snapshotOf } from "./memory.js";

const SEEDS = Number(process.env.BACKUP_SEEDS ?? 60);

/** A machine as a backup reaches it: each step is late by a random time, and lost if the process dies. */
function participantOf(cluster, machine, { holds, abandons }) {
  const { name, life, loop } = machine;
  const manifest = { jobId: "simulated", pipeline: "simulated", shards: [...cluster.disks.keys()], stages: [] };
  const local = new LocalParticipant({
    stores: new Map([[name, { snapshot: () => snapshotOf(cluster.disks.get(name).synced, 3) }]]),
    hold: (leaseMs) => (holds ? [loop.hold(leaseMs)] : []),
    manifestText: async () => JSON.stringify(manifest),
  });
  const late = (step) => () => life.wait(life.world.random.pick([1, 8, 40])).then(step);
  return {
    hold: late(() => local.hold()),
    release: abandons ? () => new Promise(() => {}) : late(() => local.release()),
    read: () => local.read(),
  };
}

/** Every process dies, and the disks and outputs go back to the backup. */
async function restore(world, cluster, bytes) {
  const stores = new Map([...cluster.disks.keys()].map((name) => [name, new MemoryStore()]));
  await restoreRows(await openBackup("simulated", inChunks(bytes, 100)), stores, "rewind");
  for (const { life } of cluster.machines) life?.end("crashes");
  for (const [name, disk] of cluster.disks) {
    disk.synced.rows.clear();
    for (const [key, value] of stores.get(name).rows) disk.synced.rows.set(key, value);
    disk.head = readHead(disk.synced);
    if (disk.head.outboxes.some(({ batches }) => batches.next > batches.first)) world.count("output is under way");
    for (const { name, received } of disk.head.stages) {
      if (cluster.destinations.get(name)?.lines.splice(received).length > 0) world.count("sink is ahead");
    }
  }
  world.count("restore");
}

/** Tries backups at random moments of the storm, and restores each that is taken a while later. */
const backingUp = (manner) => (world, cluster, scenario) => {
  const { random } = world;
  let restores = 0;
  const attempt = async () => {
    const lives = cluster.machines.map(({ life }) => life);
    if (cluster.retiring || !cluster.machines.every(({ loop }) => loop?.shard.committed.commit > 0)) return;
    const [startMs, restoresBefore] = [world.time, restores];
    const participants = cluster.machines.map((machine) => participantOf(cluster, machine, manner));
    world.count("backup begins");
    const folders = await takeCut(participants);
    const fault = faultOfCut(folders.map(unpackFolder));
    if (fault !== undefined) {
      const wereHeld = manner.holds && world.time - startMs < LEASE_MS && lives.every(({ alive }) => alive);
      if (wereHeld) world.fail("backup", `a cut of held shards is refused: ${fault}`);
      return world.count("cut is refused");
    }
    const bytes = await joined(backupBytes(headerOf(folders, 0), participants));
    await new Promise((resolve) => world.after(random.delay(scenario.stormMs / 4), resolve));
    // The simulated outputs keep one history, so only a backup of the present one can be restored.
    if (cluster.retiring || restores !== restoresBefore) return;
    restores++;
    await restore(world, cluster, bytes);
  };
  for (let count = 0; count < 6; count++) {
    world.at(random.fraction() * scenario.stormMs, () => attempt().catch((error) => world.fail("backup", error.stack)));
  }
};

async function countsOver(seeds, manner) {
  const totals = {};
  for (let seed = 1; seed <= seeds; seed++) {
    // The monitor holds that nothing stored ever goes back, which is just what a restore does.
    const { failure, counts } = await simulate(seed, {
      checksInvariants: !!manner.abandons,
      meddle: backingUp(manner),
    });
    expect(failure, `seed ${seed}`).toBeUndefined();
    for (const [what, count] of Object.entries(counts)) totals[what] = (totals[what] ?? 0) + count;
  }
  return totals;
}

test("backups taken at random moments of a storm, restored and run to the end, give the model's answer", async () => {
  const counts = await countsOver(SEEDS, { holds: true });
  expect(counts.restore).toBeGreaterThan(SEEDS / 2);
  expect(counts["output is under way"]).toBeGreaterThan(SEEDS / 2);
  expect(counts["sink is ahead"]).toBeGreaterThan(SEEDS / 10);
}, 600_000);

test("with no hold, the heads alone tell the cuts that give the right answer from those that do not", async () => {
  const counts = await countsOver(SEEDS / 2, { holds: false });
  expect(counts["cut is refused"]).toBeGreaterThan(SEEDS / 10);
  expect(counts.restore).toBeGreaterThan(SEEDS / 10);
}, 600_000);

test("a job whose backups all die while they hold it goes on, and keeps every invariant", async () => {
  const counts = await countsOver(SEEDS / 5, { holds: true, abandons: true });
  expect(counts["backup begins"]).toBeGreaterThan(SEEDS / 5);
  expect(counts.restore).toBeUndefined();
}, 600_000);
