import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { connectLogs } from "../../src/client/index.js";
import { startLogServer } from "../../src/runtime/log/log-server.js";
import { tempFolder } from "../support/temp-folder.js";

export const PATIENTLY = { timeout: 45_000, interval: 50 };

/** A log server in this process, and a client that follows it through `restart`. Both end with the test. */
export async function servedLogs(security = {}) {
  const state = tempFolder();
  const start = () => startLogServer({ state, listen: "127.0.0.1:0", security });
  let server = await start();
  const logs = connectLogs(() => server.address, { security });
  onTestFinished(async () => {
    logs.close();
    await server.close();
  });
  const restart = async () => {
    await server.close();
    server = await start();
  };
  return { logs, state, restart, address: server.address, stop: () => server.close() };
}

export async function readAll(logs, log, options = {}) {
  const records = [];
  for (let from = options.from; ; ) {
    const page = await logs.get(log, { ...options, from });
    for (const record of page.records) records.push(record);
    if (page.caughtUp) return records;
    from = page.cursor;
  }
}

export function folderBytes(folder) {
  const sizeOf = (name) => statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0;
  return readdirSync(folder, { recursive: true }).reduce((sum, name) => sum + sizeOf(name), 0);
}
