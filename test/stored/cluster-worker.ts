import { runInCluster } from "../../src/runtime/cluster/run-in-cluster.js";

/** As the one worker of a cluster, with two shards, and with snapshots that soon fall due. */
export function runAsWorker(url: string, app, options) {
  const cluster = { url, leaseMs: 10_000, standby: false, snapshotEveryBytes: 16_384, patienceMs: 30_000 };
  return runInCluster({ topology: app.topology(), isolate: false, workers: 2 }, cluster, options);
}
