import { Logs } from "../log/logs.js";
import { groupService } from "../rpc/log/group-service.js";
import { logService } from "../rpc/log/service.js";
import type { Security } from "../rpc/security.js";
import { startServer } from "../rpc/server.js";
import { postAddress } from "./listening.js";
import { openLogFolder } from "./log-folder.js";
import { systemClock } from "./system-clock.js";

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
  /** Whatever has been opened, to be closed in reverse. */
  const closers: (() => Promise<void>)[] = [];
  const close = async (): Promise<void> => {
    const closeLast = closers.pop();
    if (closeLast) await closeLast().finally(close);
  };
  try {
    const folder = await openLogFolder(state);
    closers.push(folder.close);
    const logs = new Logs(folder.store, systemClock);
    closers.push(() => logs.stop());
    const services = [logService(logs), groupService(logs)];
    const server = await startServer({ listen, security, services });
    closers.push(server.close, () => postAddress(folder.path, undefined));
    await postAddress(folder.path, server.address);
    let closing: Promise<void> | undefined;
    return { address: server.address, failure: logs.loop.failure, close: () => (closing ??= close()) };
  } catch (error) {
    await close();
    throw error;
  }
}
