import { ANY_LOOPBACK_PORT } from "../runtime/listening.js";
import { startLogServer } from "../runtime/log-server.js";
import { letHeapGrow } from "./exit.js";
import { type SecurityFlags, securityFrom } from "./job-address.js";

interface ServeFlags extends SecurityFlags {
  readonly state: string;
  readonly listen?: string;
}

/** Serves until SIGINT or SIGTERM, or until a commit fails. */
export async function serveLogs(flags: ServeFlags): Promise<void> {
  const { state, listen = ANY_LOOPBACK_PORT } = flags;
  const stopped = new Promise((resolve) => process.once("SIGINT", resolve).once("SIGTERM", resolve));
  const server = await startLogServer({ state, listen, security: securityFrom(flags) });
  process.stderr.write(`Serving the logs in ${state} at ${server.address}\n`);
  // The heap is small, and the buffers that pass through count as its growth: it would be collected every 10 MB.
  letHeapGrow(1000);
  try {
    await Promise.race([stopped, server.failure.then((error) => Promise.reject(error))]);
  } finally {
    await server.close();
  }
}
