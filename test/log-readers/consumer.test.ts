import { expect, test } from "vitest";
import { millrace } from "../support/command.js";
import { fillThroughLineage, logRig, numbered, PATIENTLY, smallLog, valuesByKey } from "./rig.js";

/** A member that keeps what it is given, and checkpoints only as it lets go of a shard. */
function member(logs, log, seen, options = {}) {
  const leaving = new AbortController();
  const shards = new Set();
  const done = logs.consume(log, { group: "g", signal: leaving.signal, ...options }, async (shard) => {
    shards.add(shard.id);
    for await (const { records } of shard) seen.push(...records);
    await shard.checkpoint();
    shards.delete(shard.id);
  });
  const leave = () => {
    leaving.abort();
    return done;
  };
  return { shards, done, leave };
}

test("members process parents before children, and finish with the log", async () => {
  const { logs } = await logRig();
  await fillThroughLineage(logs, "a");
  const seen = [];
  await Promise.all([1, 2].map(() => member(logs, "a", seen, { limit: 16 }).done));
  expect(valuesByKey(seen)).toEqual(valuesByKey(numbered(0, 400)));
  expect((await logs.describe("a")).groups).toEqual([{ name: "g", lag: 0, members: [], shards: [] }]);
});

test("shards move as members join and leave, and across a restart, with no record given twice", async () => {
  const { logs, up, down } = await logRig();
  await logs.create("a", { shards: 4 });
  const seen = [];
  let appended = 0;
  const flow = async () => {
    appended += 50;
    await logs.append("a", numbered(appended - 50, appended));
    await expect.poll(() => seen.length, PATIENTLY).toBeGreaterThanOrEqual(appended);
  };
  const first = member(logs, "a", seen);
  await flow();
  const second = member(logs, "a", seen);
  await expect.poll(() => [first.shards.size, second.shards.size], PATIENTLY).toEqual([2, 2]);
  await flow();
  await down();
  await up();
  await flow();
  await first.leave();
  await flow();
  await second.leave();
  expect(valuesByKey(seen)).toEqual(valuesByKey(numbered(0, 200)));
});

test("a processor that throws ends the member, and the group resumes from its checkpoint, with its lag shown", async () => {
  const { logs, address } = await logRig();
  await logs.create("a");
  await logs.append("a", numbered(0, 10));
  const failing = logs.consume("a", { group: "g" }, async (shard) => {
    for await (const { records } of shard) {
      await shard.checkpoint(records[3]);
      await shard.checkpoint({ shard: 1, sequence: 11 });
    }
  });
  await expect(failing).rejects.toThrow(/record 11 of shard 1 has not been given/);
  const { stdout } = await millrace(`log describe a --address ${address()}`);
  expect(stdout).toMatch(/GROUP +MEMBERS +LAG +LAG BY SHARD\ng +0 +6 +1:6\n/);
  await expect(logs.consume("a", { group: "g" }, async () => {})).rejects.toThrow(
    /returned before its pages had ended/,
  );

  const seen = [];
  const resumed = member(logs, "a", seen);
  await expect.poll(() => seen.map(({ value }) => value), PATIENTLY).toEqual([4, 5, 6, 7, 8, 9]);
  await resumed.leave();
});

test("a member that cannot renew gives up its shard by itself, and can leave while the server is down", async () => {
  const { logs, down } = await logRig();
  await logs.create("a");
  const leaving = new AbortController();
  const refusals = [];
  const done = logs.consume("a", { group: "g", lease: "1s", signal: leaving.signal }, async (shard) => {
    for await (const _ of shard) await down();
    refusals.push(await shard.checkpoint().catch((error) => error.status));
  });
  await expect.poll(() => refusals, PATIENTLY).toContain("ABORTED");
  leaving.abort();
  await done;
});

test("a group that retention has overtaken fails until it is deleted", async () => {
  const { logs, address } = await logRig();
  const overtake = await smallLog(logs);
  const seen = [];
  const first = member(logs, "small", seen);
  await expect.poll(() => first.shards.size, PATIENTLY).toBe(1);
  await first.leave();
  await overtake();
  await expect(member(logs, "small", seen).done).rejects.toThrow(/missed 3 records \(1 to 3\).*delete-group/);
  expect(await millrace(`log delete-group small g --address ${address()}`)).toMatchObject({ status: 0 });
  const again = member(logs, "small", seen);
  await expect.poll(() => seen.map(({ key }) => key), PATIENTLY).toEqual(["big"]);
  await again.leave();
});
