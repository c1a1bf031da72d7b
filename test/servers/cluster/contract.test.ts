import { randomUUID } from "node:crypto";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { postgresLog } from "../../../src/cluster/postgres/commit-log.js";
import { ClusterDatabase } from "../../../src/cluster/postgres/database.js";
import { createJob } from "../../../src/cluster/postgres/jobs.js";
import { PostgresRegistry } from "../../../src/cluster/postgres/registry.js";
import { migrate } from "../../../src/cluster/postgres/schema.js";
import { bytes, EXPIRED, rigOver, testDatabaseContract } from "../../simulation/hosts/database-contract.js";
import { type Postgres, startPostgres } from "../postgres/server.js";

const PATIENTLY = { timeout: 30_000 };

let postgres: Postgres;
let database: ClusterDatabase;
let url: string;
beforeAll(async () => {
  postgres = await startPostgres();
  url = postgres.url(await postgres.createDatabase());
  database = await ClusterDatabase.open(url, 60_000);
  await migrate(database.pool);
});
afterAll(() => {
  database.close();
  return postgres.remove();
});

async function open(job) {
  await createJob(database.pool, job);
  return { registry: database.registryOf(job.id), log: database.log, blobs: database.blobs };
}

testDatabaseContract(open);

/** A client that sends its updates without the message that commits them, as one that stalls in mid-request. */
async function stalling(job) {
  const client = new pg.Client(url).on("error", () => {});
  client.setTypeParser(pg.types.builtins.INT8, Number);
  await client.connect();
  onTestFinished(() => void client.connection.stream.destroy());
  const { connection } = client;
  const resume = connection.sync.bind(connection);
  let isStalled = false;
  const executed = new Promise((resolve) => connection.on("commandComplete", () => isStalled && resolve()));
  const query = async (sql, values) => {
    isStalled = sql.includes("UPDATE");
    connection.sync = isStalled ? () => connection.flush() : resume;
    return (await client.query(sql, values)).rows;
  };
  const pool = { query };
  return { log: postgresLog(pool), registry: new PostgresRegistry(pool, job.id), executed, resume };
}

/** Has `second` arrive when `first` has been executed and not yet committed. Gives both results. */
async function race(job, first, second) {
  const client = await stalling(job);
  const one = first(client);
  await client.executed;
  const other = second();
  const blocked = () => database.pool.query("SELECT FROM pg_locks WHERE NOT granted");
  await expect.poll(blocked, PATIENTLY).toHaveLength(1);
  client.resume();
  return Promise.all([one, other]);
}

/** `a` owns the shard, but its lease has run out and the shard is wanted at `b`. */
async function failingOver() {
  const rig = await rigOver(open);
  const lease = await rig.own(rig.a);
  await rig.beat(rig.a, EXPIRED);
  await rig.want(rig.b);
  return { ...rig, lease, taken: { id: rig.shard, epoch: lease.epoch } };
}

describe("of two requests at once", () => {
  test("an append that is ahead of a take is there for the new owner to read", async () => {
    const { job, registry, texts, lease, taken, b } = await failingOver();
    const append = ({ log }) => log.append(lease, 1, bytes("in time"));
    const takeAndRead = () => registry.take(b, taken).then(async ({ epoch }) => [epoch, await texts()]);
    expect(await race(job, append, takeAndRead)).toEqual([true, [2, ["in time"]]]);
  });

  test("an append that is behind a take is refused", async () => {
    const { job, log, texts, lease, taken, b } = await failingOver();
    const append = () => log.append(lease, 1, bytes("too late"));
    expect(await race(job, ({ registry }) => registry.take(b, taken), append)).toMatchObject([{ epoch: 2 }, false]);
    expect(await texts()).toEqual([]);
  });

  test("an append and its repeat store one entry, and both succeed", async () => {
    const { job, log, texts, lease } = await failingOver();
    const append = (client) => client.log.append(lease, 1, bytes("once"));
    expect(await race(job, append, () => append({ log }))).toEqual([true, true]);
    expect(await texts()).toEqual(["once"]);
  });

  test("only one take gets the epoch", async () => {
    const { job, registry, taken, b } = await failingOver();
    const take = (client) => client.registry.take(b, taken);
    expect(await race(job, take, () => take({ registry }))).toMatchObject([{ epoch: 2 }, undefined]);
  });

  test.each(["nobody", "a dead worker"])("only one worker gets the lead from %s", async (last) => {
    const { job, registry, view, beat, a, b } = await rigOver(open);
    if (last !== "nobody") {
      const dead = randomUUID();
      await beat(dead, EXPIRED);
      await registry.lead(dead);
    }
    await race(
      job,
      (client) => client.registry.lead(a),
      () => registry.lead(b),
    );
    expect((await view()).job.leader).toBe(a);
  });
});

test.each(["before", "after"])(
  "an owner that stalls in mid-append %s its shard is wanted elsewhere loses the shard, and that commit",
  async (when) => {
    const { job, registry, log, own, beat, want, entry, texts, a, b } = await rigOver(open);
    const lease = await own(a);
    if (when === "after") await want(b);
    const stalled = await stalling(job);
    const appending = stalled.log.append(lease, 1, bytes("never")).catch(() => "cut off");
    await stalled.executed;
    await beat(a, EXPIRED);
    const longStalled =
      "SELECT FROM pg_stat_activity WHERE backend_xid IS NOT NULL AND query_start < now() - '1 s'::interval";
    await expect.poll(() => database.pool.query(longStalled), PATIENTLY).toHaveLength(1);
    // The stalled session may take a moment to end, and the leader leaves a locked row for its next round.
    const wantedAfterRound = () => want(b).then(entry);
    if (when === "before") await expect.poll(wantedAfterRound, PATIENTLY).toMatchObject({ wanted: b });
    expect(await registry.take(b, await entry())).toMatchObject({ epoch: 2 });
    expect(await appending).toBe("cut off");
    expect(await log.append({ ...lease, epoch: 2 }, 1, bytes("first"))).toBe(true);
    expect(await texts()).toEqual(["first"]);
  },
);
