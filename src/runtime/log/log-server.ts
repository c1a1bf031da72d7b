import { Logs } from "../../log/logs.js";
import { groupService } from "../../rpc/log/group-service.js";
import { logService } from "../../rpc/log/service.js";
import type { Security } from "../../rpc/security.js";
import { startServer } from "../../rpc/server.js";
import type { CompactingStore } from "../../state/store.js";
import { postAddress } from "../host/listening.js";
import { systemClock } from "../system-clock.js";
import { openLogFolder } from "./log-folder.js";

export interface LogServerOptions {
  readonly state: string;
  readonly listen: string;
  readonly security?: Security;
}

export interface LogServer {
  readonly address: string;
  /** Resolves with the error after which the server commits nothing more, such as a full disk. Then close it. */
  readonly failure: Promise<unknown>;
  close(): Promise<void>;
}

/** Serves the logs in a folder. */
export async function startLogServer({ state, listen, security }: LogServerOptions): Promise<LogServer> {
  const folder = await openLogFolder(state);
  let server: LogServer | undefined;
  const close = async (): Promise<void> => {
    try {
      if (server) await postAddress(folder.path, undefined).finally(server.close);
    } finally {
      await folder.close();
    }
  };
  try {
    server = await serveStore(folder.store, { listen, security });
    await postAddress(folder.path, server.address);
    let closing: Promise<void> | undefined;
    return { ...server, close: () => (closing ??= close()) };
  } catch (error) {
    await close();
    throw error;
  }
}

/** Serves the logs in a store, which it leaves open. */
export async function serveStore(
  store: CompactingStore,
  endpoint: Omit<LogServerOptions, "state">,
): Promise<LogServer> {
  const logs = new Logs(store, systemClock);
  try {
    const server = await startServer({ ...endpoint, services: [logService(logs), groupService(logs)] });
    let closing: Promise<void> | undefined;
    const close = (): Promise<void> => (closing ??= server.close().finally(() => logs.stop()));
    return { address: server.address, failure: logs.loop.failure, close };
  } catch (error) {
    await logs.stop();
    throw error;
  }
}
