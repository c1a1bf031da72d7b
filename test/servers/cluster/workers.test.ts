import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { count, fileSink, fileSource, grpcSink, grpcSource, pipeline, tumbling } from "millrace";
import { connect } from "millrace/client";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { tempFolder } from "../../support/temp-folder.js";
import { type Postgres, startPostgres } from "../postgres/server.js";
import { startProxy } from "../support/tcp-proxy.js";
import { clientOf, counters, loadsOf, PATIENTLY, startWorker, viewOf } from "./in-process.js";

let postgres: Postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.remove());

async function newDatabase() {
  const name = await postgres.createDatabase();
  return { name, url: postgres.url(name), query: (sql) => postgres.query(name, sql) };
}

test("workers share the shards as they join, and take them back as they leave", async () => {
  const { url } = await newDatabase();
  const first = await startWorker(url, counters());
  await clientOf(first.address).add();
  const second = await startWorker(url, counters());
  await expect.poll(() => loadsOf(url, [first, second]), PATIENTLY).toEqual([2, 2]);
  const client = clientOf(second.address);
  await client.add();
  expect((await first.leave()).status).toBe("stopped");
  await client.add();
  await expect.poll(client.counts, PATIENTLY).toEqual(new Set([3]));
  expect(await loadsOf(url, [second])).toEqual([4]);
  expect([...first.warnings, ...second.warnings]).toEqual([]);
});

test("a shard that stays finds one that has left its worker, however long that took to close", async () => {
  const { url } = await newDatabase();
  const source = grpcSource<{ key: string }>();
  async function open(context) {
    const reader = await source.open(context);
    const close = reader.close.bind(reader);
    return Object.assign(reader, { close: () => sleep(100).then(close) });
  }
  const app = pipeline("counters");
  const events = app.read("events", { ...source, open }).keyBy((event) => event.key);
  events.aggregate("totals", { count: count() }).write("changes", grpcSink());
  const first = await startWorker(url, app, { shards: 2 });
  await clientOf(first.address).add();
  const second = await startWorker(url, app, { shards: 2 });
  await expect.poll(() => loadsOf(url, [second, first]), PATIENTLY).toEqual([1, 1]);
  expect(await viewOf(url).then(({ shards }) => shards.map(({ epoch }) => epoch))).toEqual([2, 1]);
  await clientOf(first.address).add();

  const client = connect(first.address);
  onTestFinished(() => client.close());
  let doubled = 0;
  for await (const { value } of client.subscribe({ signal: AbortSignal.timeout(PATIENTLY.timeout / 3) })) {
    if (value.count === 2 && ++doubled === 20) break;
  }
  expect(doubled).toBe(20);
});

test("snapshots keep the log short, and a worker with an empty disk rebuilds from them", async () => {
  const { url, query } = await newDatabase();
  const first = await startWorker(url, counters(), { shards: 1, snapshotEveryBytes: 20_000 });
  const client = clientOf(first.address);
  for (let round = 0; round < 60; round++) await client.add();
  await first.leave();
  const [{ first: oldestEntry }] = await query("SELECT min(sequence)::int AS first FROM millrace_cluster.commits");
  const snapshots = await query(
    "SELECT DISTINCT substring(name, 38, 16)::int AS at FROM millrace_cluster.blobs ORDER BY 1",
  );
  // The latest two, and perhaps one that was under way. The log goes back to the older of the two.
  expect(snapshots.length).toBeLessThanOrEqual(3);
  expect(snapshots.slice(0, 2).map(({ at }) => at + 1)).toContain(oldestEntry);
  expect(oldestEntry).toBeGreaterThan(10);
  expect(await clientOf((await startWorker(url, counters())).address).counts()).toEqual(new Set([60]));
});

test("a worker that is cut off from the database loses its shards, and joins again when it is back", async () => {
  const { name, url } = await newDatabase();
  const proxy = await startProxy(postgres.port);
  onTestFinished(() => proxy.cut());
  const first = await startWorker(`postgres://millrace@127.0.0.1:${proxy.port}/${name}`, counters(), { standby: true });
  await clientOf(first.address).add();
  const second = await startWorker(url, counters(), { standby: true });
  await expect.poll(() => loadsOf(url, [first, second]), PATIENTLY).toEqual([2, 2]);

  await proxy.cut();
  const client = clientOf(second.address);
  await client.add();
  await expect.poll(() => loadsOf(url, [first, second]), PATIENTLY).toEqual([0, 4]);
  await proxy.mend();
  await expect.poll(() => loadsOf(url, [first, second]), PATIENTLY).toEqual([2, 2]);
  await client.add();
  await expect.poll(client.counts, PATIENTLY).toEqual(new Set([3]));
  expect(first.warnings.join("\n")).toMatch(/database is away.*database is back/s);
});

test("a finite job ends on every worker, and its files are pinned to their host", async () => {
  const { url } = await newDatabase();
  const lines = Array.from({ length: 600 }, (_, n) => `{"key":"k${n % 20}","ts":${1_700_000_040_000 + 200 * n}}\n`);
  const folder = tempFolder({ "in/a.ndjson": lines.join(""), "in/b.ndjson": lines.join("") });
  const app = pipeline("minutes");
  app
    .read("events", fileSource<{ key: string }>(join(folder, "in"), { time: "ts" }))
    .keyBy((event) => event.key)
    .window(tumbling("1m"))
    .aggregate("per-minute", { count: count() })
    .write("out", fileSink(join(folder, "out.ndjson")));
  const workers = await Promise.all([startWorker(url, app), startWorker(url, app)]);
  for (const { ended } of workers) {
    expect(await ended).toMatchObject({ status: "finished", stages: { events: { received: 1200 } } });
  }
  const results = readFileSync(join(folder, "out.ndjson"), "utf8").trimEnd().split("\n");
  expect(results.map((line) => JSON.parse(line).count)).toEqual(Array(40).fill(30));
  expect((await viewOf(url, "minutes")).shards.map(({ pinnedTo }) => typeof pinnedTo)).toEqual(Array(4).fill("string"));
});

test("a database that has lost commits is reported by a worker that has them", async () => {
  const { url, query } = await newDatabase();
  const first = await startWorker(url, counters(), { shards: 1 });
  await clientOf(first.address).add();
  await first.leave();
  await query(
    "DELETE FROM millrace_cluster.commits WHERE sequence > 1; UPDATE millrace_cluster.shards SET sequence = 1",
  );
  for (const _ of ["the copy is not deleted", "so it says so again"]) {
    const again = await startWorker(url, counters(), { state: first.state });
    await expect(again.ended).rejects.toThrow(/its log ends at 1\. The database has lost commits/);
  }
});

test("a role that owns the schema needs no right to the database", async () => {
  const { url, query } = await newDatabase();
  await query("CREATE ROLE modest LOGIN; CREATE SCHEMA millrace_cluster AUTHORIZATION modest");
  const client = clientOf((await startWorker(url.replace("millrace@", "modest@"), counters(), { shards: 1 })).address);
  await client.add();
  expect(await client.counts()).toEqual(new Set([1]));
});

test("a folder of another job, a newer schema and a wrong database are refused with the way out", async () => {
  const { url, query } = await newDatabase();
  const first = await startWorker(url, counters());
  await first.leave();
  await expect(startWorker(url, counters("other"), { state: first.state })).rejects.toThrow(/belongs to another job/);
  await expect(startWorker(url, counters(), { state: tempFolder({ "a.txt": "" }) })).rejects.toThrow(/other files/);
  await query("UPDATE millrace_cluster.version SET version = 99");
  await expect(startWorker(url, counters())).rejects.toThrow(/are version 99.*Upgrade Millrace/);
  const wrong = startWorker(postgres.url("absent").replace("millrace@", "millrace:hunter2@"), counters());
  await expect(wrong).rejects.toThrow(/millrace:\*\*\*@.*does not exist; create the database/);
});
