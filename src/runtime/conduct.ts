import type { Shards } from "../cluster/shards.js";
import type { Layout } from "../engine/layout.js";
import type { Topology } from "../model/topology.js";
import { buildReport, endStatus } from "./build-report.js";
import { postAddress } from "./listening.js";
import type { JobReport } from "./report.js";
import type { RunOptions } from "./run-options.js";
import { openStateFolder, type StateFolder } from "./state-folder.js";

const PROGRESS_INTERVAL_MS = 200;
/** After a signal, how long records that are under way between shards get to reach their sinks. */
const DRAIN_MS = 1000;

/** What a run answers for, and its state folder holds. */
export interface Undertaking {
  readonly topology: Topology;
  readonly layout: Layout;
  readonly shardNames: readonly string[];
}

/** Shards with their stores open. */
export interface Deployment {
  readonly shards: Shards;
  /** Where it takes clients' calls. */
  readonly address: string | undefined;
  close(): Promise<void>;
}

/** A run from start to end, wherever its shards are: hold the state folder, open, run until done or stopped, close. */
export async function conduct(
  { topology, layout, shardNames }: Undertaking,
  options: RunOptions,
  deploy: (folder: StateFolder) => Promise<Deployment>,
): Promise<JobReport> {
  const { signal, cacheBytes, onWarning = printWarning } = options;
  let folder: StateFolder;
  try {
    folder = await openStateFolder(options.state, topology, shardNames, layout, { signal, cacheBytes, onWarning });
  } catch (error) {
    if (!signal?.aborted || error !== signal.reason) throw error;
    onWarning("upgrade: stopped, and the state is as it was");
    return buildReport(topology, [], "stopped");
  }
  let deployment: Deployment | undefined;
  try {
    await postAddress(options.state, undefined); // A killed run leaves its own behind.
    deployment = await deploy(folder);
    const { shards, address } = deployment;
    await shards.openSources();
    await shards.openSinks(folder.isNew);
    if (address !== undefined) {
      await postAddress(options.state, address);
      options.onListening?.(address);
    }
    return await runToEnd(topology, shards, options);
  } finally {
    try {
      await deployment?.close();
      if (deployment?.address !== undefined) await postAddress(options.state, undefined);
    } finally {
      await folder.close();
    }
  }
}

async function runToEnd(topology: Topology, shards: Shards, { signal, onProgress }: RunOptions): Promise<JobReport> {
  const running = shards.run();
  let drainTimeout: NodeJS.Timeout | undefined;
  let drain = (): void => {};
  const drainTimedOut = new Promise<undefined>((resolve) => {
    drain = (): void => {
      shards.pauseSources();
      drainTimeout = setTimeout(() => resolve(undefined), DRAIN_MS);
    };
  });
  if (signal?.aborted) drain();
  signal?.addEventListener("abort", drain);
  // Also what keeps the process alive while every source waits.
  const ticker = setInterval(
    () => onProgress?.(buildReport(topology, shards.status(), "running")),
    PROGRESS_INTERVAL_MS,
  );
  try {
    const atRest = await Promise.race([shards.atRest(), drainTimedOut, running.then(() => undefined)]);
    shards.stop();
    await running;
    const ended = atRest?.every(({ sourcesExhausted }) => sourcesExhausted);
    return buildReport(topology, shards.status(), ended ? endStatus(topology) : "stopped");
  } finally {
    signal?.removeEventListener("abort", drain);
    clearInterval(ticker);
    clearTimeout(drainTimeout);
  }
}

export function printWarning(message: string): void {
  process.stderr.write(`millrace: ${message}\n`);
}
