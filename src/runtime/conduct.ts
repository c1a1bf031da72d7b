import type { Shards } from "../cluster/shards.js";
import { deferred } from "../model/deferred.js";
import { oneLine } from "../model/one-line.js";
import type { Topology } from "../model/topology.js";
import { namingFolder } from "../state/store.js";
import type { JobProbe } from "../vitals/vitals.js";
import { buildReport, endStatus } from "./build-report.js";
import { openStateFolder, type StateFolder } from "./folder/state-folder.js";
import { postAddress } from "./host/listening.js";
import type { Crew } from "./moves/crew.js";
import { folderMover } from "./moves/folder-mover.js";
import { type Mover, Resharder } from "./moves/resharder.js";
import type { JobReport } from "./report.js";
import type { RunOptions } from "./run-options.js";
import type { Undertaking } from "./undertaking.js";
import { untilStopping } from "./vitals/job-probe.js";
import { watch } from "./vitals/watch.js";

const PROGRESS_INTERVAL_MS = 200;
/** After a signal, how long records that are under way between shards get to reach their sinks. */
const DRAIN_MS = 1000;

/** Shards with their stores open. */
export interface Deployment {
  readonly shards: Shards;
  readonly probe: JobProbe;
  /** Where it takes clients' calls. */
  readonly address: string | undefined;
  /** Undefined when its shards cannot be moved. */
  readonly crew: Crew | undefined;
  close(): Promise<void>;
}

/** A run from start to end, wherever its shards are: hold the state folder, open, run until done or stopped, close. */
export async function conduct(
  undertaking: Undertaking,
  options: RunOptions,
  deploy: (folder: StateFolder, resharder: Resharder) => Promise<Deployment>,
): Promise<JobReport> {
  const { topology, bounds } = undertaking;
  const { onWarning = printWarning } = options;
  const folder = await prepareFolder(undertaking, { ...options, onWarning });
  if (!folder) return buildReport(topology, [], "stopped");
  const resharder = new Resharder(bounds, onWarning);
  let deployment: Deployment | undefined;
  const stopping = new AbortController();
  try {
    await postAddress(options.state, undefined); // A killed run leaves its own behind.
    deployment = await deploy(folder, resharder);
    const { shards, probe, address } = deployment;
    options.onProbe?.(untilStopping(probe, stopping.signal));
    await shards.openSources();
    await shards.openSinks(folder.isNew);
    if (address !== undefined) {
      await postAddress(options.state, address);
      options.onListening?.(address);
    }
    stopping.signal.addEventListener("abort", watch(probe, onWarning));
    const mover = folderMover(folder, deployment.crew);
    return await runToEnd(topology, { shards, mover, stopping }, resharder, options);
  } catch (error) {
    throw namingFolder(folder.path, error);
  } finally {
    stopping.abort();
    try {
      await resharder.close();
      await deployment?.close();
      if (deployment?.address !== undefined) await postAddress(options.state, undefined);
    } finally {
      await folder.close();
    }
  }
}

/** Upgrades first, so that a pipeline which is refused changes nothing. Undefined if a signal has ended the work. */
async function prepareFolder(undertaking: Undertaking, options: RunOptions): Promise<StateFolder | undefined> {
  const { signal, onWarning } = options;
  let folder: StateFolder | undefined;
  try {
    folder = await openStateFolder(options.state, undertaking, options);
    if (!folder.isNew && (undertaking.workers ?? undertaking.bounds) !== undefined) {
      await (await import("./moves/move-at-rest.js")).reshardAtStart(undertaking, folder, options);
    }
    return folder;
  } catch (error) {
    await folder?.close();
    if (!signal?.aborted || error !== signal.reason) throw error;
    onWarning?.(
      folder ? "resharding: stopped, and the shards are as they were" : "upgrade: stopped, and the state is as it was",
    );
    return undefined;
  }
}

async function runToEnd(
  topology: Topology,
  { shards, mover, stopping }: { readonly shards: Shards; readonly mover: Mover; readonly stopping: AbortController },
  resharder: Resharder,
  { signal, onProgress }: RunOptions,
): Promise<JobReport> {
  const running = Promise.race([shards.run(), resharder.failed]);
  resharder.open(mover);
  const cutShort = deferred<undefined>();
  let drainTimeout: NodeJS.Timeout | undefined;
  const drain = (): void => {
    void resharder.close();
    shards.pauseSources();
    drainTimeout = setTimeout(() => cutShort.resolve(undefined), DRAIN_MS);
  };
  if (signal?.aborted) drain();
  signal?.addEventListener("abort", drain);
  // Also what keeps the process alive while every source waits.
  const ticker = setInterval(() => {
    try {
      onProgress?.(buildReport(topology, shards.status(), "running"));
    } catch (error) {
      cutShort.reject(error);
    }
  }, PROGRESS_INTERVAL_MS);
  try {
    const atRest = await Promise.race([shards.atRest(), cutShort.promise, running.then(() => undefined)]);
    await resharder.close();
    stopping.abort();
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
  process.stderr.write(`millrace: ${oneLine(message)}\n`);
}
