import { DEFAULT_LIMITS } from "../engine/host.js";
import { planLayout, shardsOf } from "../engine/layout.js";
import { MillraceError } from "../model/errors.js";
import type { Topology } from "../model/topology.js";
import { openLevelStore } from "../state/level/level-store.js";
import type { Store } from "../state/store.js";
import { buildReport, endStatus } from "./build-report.js";
import { describeGraph } from "./describe-graph.js";
import { LocalNetwork } from "./local-network.js";
import type { JobReport } from "./report.js";
import type { RunOptions } from "./run-options.js";
import { ShardGroup } from "./shard-group.js";
import { openStateFolder, type StateFolder } from "./state-folder.js";
import { systemClock } from "./system-clock.js";

const PROGRESS_INTERVAL_MS = 200;
/** After a signal, how long records that are under way between shards get to reach their sinks. */
const DRAIN_MS = 1000;

/** Runs a job in this process, until its input ends or `options.signal` stops it. */
export async function runTopology(topology: Topology, options: RunOptions): Promise<JobReport> {
  const { cacheBytes = DEFAULT_LIMITS.cacheBytes, onWarning = printWarning } = options;
  if (!(cacheBytes > 0))
    throw new MillraceError("FIX_USAGE", `cacheBytes must be a positive number, not ${cacheBytes}`);
  const layout = planLayout(topology, { shards: 1, isolate: false });
  const names = shardsOf(layout);
  const folder = await openStateFolder(options.state, topology, names);
  const stores: Store[] = [];
  let group: ShardGroup | undefined;
  try {
    for (const name of names) stores.push(await openLevelStore(folder.shardPath(name)));
    const shared = {
      topology,
      layout,
      identity: { job: folder.jobId, graph: describeGraph(topology, layout) },
      limits: { ...DEFAULT_LIMITS, cacheBytes },
      network: new LocalNetwork(),
      clock: systemClock,
    };
    const begun = beginningOnFirstCommit(folder, stores);
    group = new ShardGroup(
      names.map((name, index) => ({ ...shared, name, store: begun[index]! })),
      onWarning,
    );
    await group.openSources();
    await group.openSinks(folder.isNew);
    return await supervise(topology, group, options);
  } finally {
    try {
      await group?.close();
    } finally {
      for (const store of stores) await store.close();
      await folder.close();
    }
  }
}

async function supervise(
  topology: Topology,
  group: ShardGroup,
  { signal, onProgress }: RunOptions,
): Promise<JobReport> {
  let status: JobReport["status"] = "stopped";
  let drainTimeout: NodeJS.Timeout | undefined;
  const drain = (): void => {
    group.pauseSources();
    drainTimeout = setTimeout(() => group.stop(), DRAIN_MS);
  };
  group.watch(() => {
    const shards = group.status();
    if (!shards.every(({ settled }) => settled)) return;
    if (shards.every(({ sourcesExhausted }) => sourcesExhausted)) status = endStatus(topology);
    if (status !== "stopped" || signal?.aborted) group.stop();
  });
  if (signal?.aborted) drain();
  signal?.addEventListener("abort", drain);
  // Also what keeps the process alive while every source waits.
  const ticker = setInterval(
    () => onProgress?.(buildReport(topology, group.status(), "running")),
    PROGRESS_INTERVAL_MS,
  );
  try {
    await group.run();
    return buildReport(topology, group.status(), status);
  } finally {
    signal?.removeEventListener("abort", drain);
    clearInterval(ticker);
    clearTimeout(drainTimeout);
  }
}

/** A first run that fails before it commits anything leaves no settings behind for the corrected run to clash with. */
function beginningOnFirstCommit(folder: StateFolder, stores: readonly Store[]): Store[] {
  let beginning: Promise<void> | undefined;
  let begun = false;
  return stores.map((store) => ({
    get: (key) => store.get(key),
    keys: (from, to, limit) => store.keys(from, to, limit),
    close: () => store.close(),
    async commit(changes): Promise<void> {
      if (!begun) {
        beginning ??= folder.begin();
        await beginning;
        begun = true;
      }
      await store.commit(changes);
    },
  }));
}

function printWarning(message: string): void {
  process.stderr.write(`millrace: ${message}\n`);
}
