import { count, grpcSource, pipeline } from "millrace";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { runInCluster } from "../../../src/runtime/cluster/run-in-cluster.js";
import { withConsole } from "../../../src/runtime/with-console.js";
import { ask, total } from "../../console/requests.js";
import { clientOf, counters, PATIENTLY } from "../cluster/in-process.js";
import { type Postgres, startPostgres } from "../postgres/server.js";
import { startProxy } from "../support/tcp-proxy.js";

let postgres: Postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.remove());

async function startWorker(url, app = counters()) {
  const leaving = new AbortController();
  const cluster = { url, leaseMs: 3000, standby: false, snapshotEveryBytes: 64 << 20, patienceMs: 5000 };
  const worker = { address: "", console: "" };
  worker.console = await new Promise<string>((onConsole, reject) => {
    const onListening = (address) => (worker.address = address);
    const ended = withConsole(
      { console: 0, signal: leaving.signal, onConsole, onListening, onWarning() {} },
      (options) => runInCluster({ topology: app.topology(), isolate: false, workers: 4 }, cluster, options),
    ).catch(reject);
    onTestFinished(() => {
      leaving.abort();
      return ended;
    });
  });
  const text = async (path) => (await ask(worker.console + path)).body.trim();
  return Object.assign(worker, {
    probes: async () => `${await text("healthz")}, ${await text("readyz")}`,
    figure: async (name, ...labels) => total(await text("metrics"), `millrace_${name}`, ...labels) ?? 0,
  });
}

test("a worker is alive without its database, and ready only with it", async () => {
  const proxy = await startProxy(postgres.port);
  onTestFinished(() => proxy.cut());
  await proxy.cut();
  const url = postgres.url(await postgres.createDatabase()).replace(`:${postgres.port}`, `:${proxy.port}`);
  const worker = await startWorker(url);
  expect(await worker.probes()).toBe("alive, starting");
  await proxy.mend();
  await expect.poll(worker.probes, PATIENTLY).toBe("alive, ready");
  await proxy.cut();
  await expect.poll(worker.probes, PATIENTLY).toBe("alive, cut off");
  await expect.poll(() => worker.figure("cluster_database_outage_seconds"), PATIENTLY).toBeGreaterThan(0);
  await proxy.mend();
  await expect.poll(worker.probes, PATIENTLY).toBe("alive, ready");
});

test("workers' metrics add up to the job's, and one that waits to upgrade it is ready", async () => {
  const url = postgres.url(await postgres.createDatabase());
  const workers = [await startWorker(url), await startWorker(url)];
  const figures = (...what) => Promise.all(workers.map((worker) => worker.figure(...what)));
  await expect.poll(() => figures("shard_up"), PATIENTLY).toEqual([2, 2]);
  await clientOf(workers[0].address).add();
  const counted = async () => (await figures("records_received_total", 'stage="totals"')).reduce((a, b) => a + b);
  await expect.poll(counted, PATIENTLY).toBe(20);
  expect([await figures("job_shards"), await figures("worker_up")]).toEqual([
    [4, 4],
    [1, 1],
  ]);

  const next = pipeline("counters");
  const byKey = next.read("events", grpcSource<{ key: string }>()).keyBy((event) => event.key);
  for (const name of ["totals", "more"]) byKey.aggregate(name, { count: count() });
  const waiting = await startWorker(url, next);
  await expect.poll(waiting.probes, PATIENTLY).toBe("alive, ready");
  expect(await waiting.figure("shard_up")).toBe(0);
});
