import { once } from "node:events";
import { ANY_LOOPBACK_PORT } from "../runtime/host/listening.js";
import { startLogServer } from "../runtime/log/log-server.js";
import { type ClusterFlags, clusterOptionsOf } from "./cluster-flags.js";
import { usageError } from "./exit.js";
import { logger } from "./logger.js";
import { letHeapGrow } from "./prepare-process.js";
import { type SecurityFlags, securityFrom } from "./security-flags.js";
import { stopSignal } from "./stop-signal.js";

interface ServeFlags extends SecurityFlags, ClusterFlags {
  readonly state?: string;
  readonly job?: string;
  readonly listen?: string;
}

/** Serves until SIGINT or SIGTERM, or until a commit fails. */
export async function serveLogs(flags: ServeFlags): Promise<void> {
  const { state, job = "logs", listen = ANY_LOOPBACK_PORT } = flags;
  const [cluster, security] = [clusterOptionsOf(flags), securityFrom(flags)];
  const signal = stopSignal();
  const stopped = once(signal, "abort");
  const onListening = (address: string): void => {
    logger.info([`Serving the logs in ${cluster ? "the cluster" : state} at ${address}`]);
    // The heap is small, and the buffers that pass through count as its growth: it would be collected every 10 MB.
    letHeapGrow(1000);
  };
  if (cluster) {
    const { serveLogsInCluster } = await import("../runtime/cluster/logs-in-cluster.js");
    const options = { state, listen, security, onListening, signal, onWarning: logger.warn };
    return serveLogsInCluster(job, cluster, options);
  }
  if (state === undefined) throw usageError("say where the logs are kept, with --state DIR or --cluster URL");
  const server = await startLogServer({ state, listen, security });
  onListening(server.address);
  try {
    await Promise.race([stopped, server.failure.then((error) => Promise.reject(error))]);
  } finally {
    await server.close();
  }
}
