import { count, grpcSource, pipeline } from "millrace";
import { connect } from "millrace/client";
import { onTestFinished } from "vitest";
import { ClusterDatabase } from "../../../src/cluster/postgres/database.js";
import { listJobs } from "../../../src/cluster/postgres/jobs.js";
import { runInCluster } from "../../../src/runtime/cluster/run-in-cluster.js";
import { tempFolder } from "../../support/temp-folder.js";

const LEASE_MS = 1500;
export const PATIENTLY = { timeout: 30_000 };
const KEYS = Array.from({ length: 20 }, (_, n) => `key-${n}`);

export function counters(name = "counters") {
  const app = pipeline(name);
  app
    .read("events", grpcSource<{ key: string; padding?: string }>())
    .keyBy((event) => event.key)
    .aggregate("totals", { count: count() });
  return app;
}

/** A worker in this process. It is drained when the test ends. */
export async function startWorker(url, app, { shards = 4, state = tempFolder(), bounds, ...cluster } = {}) {
  const leaving = new AbortController();
  const warnings: string[] = [];
  let onListening: (address: string) => void;
  const listening = new Promise<string>((resolve) => {
    onListening = resolve;
  });
  const ended = runInCluster(
    { topology: app.topology(), isolate: false, workers: shards, bounds },
    { url, leaseMs: LEASE_MS, standby: false, snapshotEveryBytes: 64 << 20, patienceMs: 5000, ...cluster },
    { state, signal: leaving.signal, onListening, onWarning: (message) => warnings.push(message) },
  );
  const leave = () => {
    leaving.abort();
    return ended;
  };
  onTestFinished(() =>
    leave().then(
      () => {},
      () => {},
    ),
  );
  const address = (await Promise.race([listening, ended])) as string;
  return { address, state, warnings, ended, leave };
}

export function clientOf(address) {
  const client = connect(address);
  onTestFinished(() => client.close());
  return {
    /** One more for each key. */
    add: () => client.send(KEYS.map((key) => ({ value: { key } }))),
    counts: async () => new Set(await Promise.all(KEYS.map(async (key) => (await client.get(key))?.count))),
  };
}

export async function viewOf(url, name = "counters") {
  const database = await ClusterDatabase.open(url, 10_000);
  try {
    return await database.registryOf((await listJobs(database.pool)).get(name)).view();
  } finally {
    database.close();
  }
}

/** How many shards each of these workers owns. */
export async function loadsOf(url, workers, name = "counters") {
  const view = await viewOf(url, name);
  const ids = workers.map(({ address }) => view.workers.find((worker) => worker.address === address)?.id);
  return ids.map((id) => view.shards.filter(({ owner }) => id && owner === id).length);
}
