import { connectLogs, type LogClient } from "../client/index.js";
import { type ClientFlags, clientArguments } from "./job-client.js";

/** Uses a client that follows the server through restarts, and closes it. */
export async function withLogs(flags: ClientFlags, use: (logs: LogClient) => Promise<unknown>): Promise<void> {
  const logs = connectLogs(...(await clientArguments(flags, "log server")));
  try {
    await use(logs);
  } finally {
    logs.close();
  }
}

/** A time as the commands print it. A watermark is null before there is one, and "end" after the log's end. */
export function timeText(ms: number): string | null {
  if (Number.isFinite(ms)) return new Date(ms).toISOString();
  return ms > 0 ? "end" : null;
}
