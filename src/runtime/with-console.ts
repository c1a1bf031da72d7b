import { openConsole } from "../console/console.js";
import { WatchedJob } from "../console/watched-job.js";
import { MillraceError } from "../model/errors.js";
import type { JobReport } from "./report.js";
import type { RunOptions } from "./run-options.js";

const MAX_PORT = 65_535;

/** Serves `options.console` from before a run begins until it has ended, whatever its layout. */
export async function withConsole(
  options: RunOptions,
  run: (options: RunOptions) => Promise<JobReport>,
): Promise<JobReport> {
  const { console: place, ...rest } = options;
  const { security = {}, signal } = options;
  const job = new WatchedJob();
  let isRunning = false;

  async function whyNotReady(): Promise<string | undefined> {
    if (signal?.aborted) return "stopping";
    if (isRunning) return undefined;
    // A cluster's worker reports no progress, and may be ready with no shard.
    const cluster = job.isAttached ? (await job.ownVitals()).cluster : undefined;
    if (cluster?.outage) return "cut off";
    return cluster?.hasJoined ? undefined : "starting";
  }

  const server = await openConsole({ listen: listenAddress(place), security, job, whyNotReady });
  try {
    options.onConsole?.(server.url);
    return await run({
      ...rest,
      onProbe(probe): void {
        job.attach(probe);
        options.onProbe?.(probe);
      },
      onProgress(report): void {
        isRunning = true;
        options.onProgress?.(report);
      },
    });
  } finally {
    await server.close();
  }
}

function listenAddress(place: RunOptions["console"]): string {
  const text = String(place);
  if (text.includes(":")) return text;
  if (/^\d+$/.test(text) && Number(text) <= MAX_PORT) return `127.0.0.1:${text}`;
  const form = `give a port up to ${MAX_PORT}, such as 7401, or HOST:PORT`;
  throw new MillraceError("FIX_USAGE", `the console cannot listen on ${JSON.stringify(text)}; ${form}`);
}
