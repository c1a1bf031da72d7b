import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { Outage } from "../../../src/cluster/outage.js";
import { DatabasePool } from "../../../src/cluster/postgres/pool.js";
import { relayTo } from "../../rpc/servers.js";
import { type Postgres, startPostgres } from "../postgres/server.js";

let postgres: Postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.remove());

async function poolAt(address, limits) {
  const pool = await DatabasePool.open(`postgres://millrace@${address}/postgres`, { connections: 4, ...limits });
  onTestFinished(() => pool.close());
  return pool;
}

test("when open connections fall silent, one statement waits in vain, and not one for each", async () => {
  const relay = await relayTo(`127.0.0.1:${postgres.port}`);
  const pool = await poolAt(relay.address, { timeoutMs: 1500 });
  await Promise.all([1, 2, 3, 4].map(() => pool.query("SELECT 1")));
  for (const socket of relay.sockets) socket.unpipe();
  await expect(pool.query("SELECT 1")).rejects.toThrow(Outage);
  expect(await pool.query("SELECT 1 AS n")).toEqual([{ n: 1 }]);
});

test("a statement that is only slow gets longer each time, until it is answered", async () => {
  const pool = await poolAt(`127.0.0.1:${postgres.port}`, { timeoutMs: 300, longestTimeoutMs: 60_000 });
  let failures = 0;
  while (!(await pool.query("SELECT pg_sleep(0.7)").catch(() => undefined)) && failures < 10) failures++;
  expect(failures).toBeGreaterThan(0);
  expect(failures).toBeLessThan(10);
});

test("a process that is itself held up does not take the database for away", async () => {
  const pool = await poolAt(`127.0.0.1:${postgres.port}`, { timeoutMs: 1000 });
  const rows = await pool.session(async (query) => {
    await new Promise(setImmediate);
    const asking = query("SELECT 1 AS n");
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1100);
    return asking;
  });
  expect(rows).toEqual([{ n: 1 }]);
});

test("the server is told to give up a session whose host has gone", async () => {
  const pool = await poolAt(`127.0.0.1:${postgres.port}`, { timeoutMs: 20_000 });
  expect(await pool.query("SHOW tcp_keepalives_idle")).toEqual([{ tcp_keepalives_idle: "2" }]);
});
