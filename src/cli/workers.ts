import { fstatSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Launcher } from "../cluster/worker-process.js";
import type { Guarantee } from "../model/guarantee.js";
import { MANIFEST_FILE } from "../runtime/folder/folder-layout.js";
import type { Manifest } from "../runtime/folder/manifest.js";
import type { JobReport } from "../runtime/report.js";
import type { RunOptions } from "../runtime/run-options.js";
import type { AggregateJob } from "./aggregate-job.js";
import { clusterOptionsOf } from "./cluster-flags.js";
import { type JobFlags, spreadOf } from "./job-flags.js";
import type { Runnable } from "./runnable.js";
import { wantsStatusLine } from "./status-line.js";

const DEFAULT_HANG_MS = 10_000;
const DEFAULT_PATIENCE_MS = 5000;

/** What another process needs to build the same pipeline. */
export type PipelineRecipe = { readonly aggregate: AggregateJob } | { readonly file: string };

export interface WorkerJob {
  readonly recipe: PipelineRecipe;
  readonly guarantee: Guarantee | undefined;
  /** The supervisor shows a progress line, which a worker must not print into. */
  readonly underStatusLine: boolean;
}

export type Runner = (options: RunOptions) => Promise<JobReport>;

/** How to run a pipeline in workers. Undefined when neither it, the flags nor its stored shards ask for any. */
export type InWorkers = (app: Runnable) => Runner | undefined;

/** Starts the workers that the flags ask for, so that they load while this process builds the pipeline. */
export async function startWorkers(recipe: PipelineRecipe, flags: JobFlags): Promise<InWorkers> {
  const spread = spreadOf(flags);
  const { hangTimeout: hangMs = DEFAULT_HANG_MS, autoscaleAfter: patienceMs = DEFAULT_PATIENCE_MS } = flags;
  const cluster = clusterOptionsOf(flags);
  if (cluster) {
    const { runInCluster } = await import("../runtime/cluster/run-in-cluster.js");
    return (app) => (options) =>
      runInCluster({ topology: app.topology(), ...spread }, { ...cluster, patienceMs }, options);
  }
  const isAskedFor = flags.workers !== undefined || flags.isolate || flags.autoscale || hasSplitNode(flags.state);
  const early = isAskedFor ? await launcherFor(recipe, flags) : undefined;
  return (app) => {
    const topology = app.topology();
    if (!early && topology.stages.every(({ node }) => node === undefined)) return undefined;
    return async (options) => {
      const [launcher, { runInWorkers }] = await Promise.all([
        early ?? launcherFor(recipe, flags),
        import("../runtime/run-in-workers.js"),
      ]);
      return runInWorkers({ topology, ...spread }, { launcher, hangMs, patienceMs }, options);
    };
  };
}

/** Only a hint, since any shards can run in any number of processes. The run reads the manifest under its lock. */
function hasSplitNode(state: string | undefined): boolean {
  if (state === undefined) return false;
  try {
    const { begun, sharding } = JSON.parse(readFileSync(join(state, MANIFEST_FILE), "utf8")) as Manifest;
    return begun && sharding.nodes.some(({ shards }) => shards.length > 1);
  } catch {
    return false;
  }
}

async function launcherFor(recipe: PipelineRecipe, { workers, guarantee }: JobFlags): Promise<Launcher> {
  const { Launcher } = await import("../cluster/worker-process.js");
  const job: WorkerJob = { recipe, guarantee, underStatusLine: wantsStatusLine() };
  const entry = new URL("../cli/worker-main.js", import.meta.url);
  // How many nodes there are shows only once the pipeline is built.
  return new Launcher({ entry, job, descriptors: namedDescriptors() }, workers ?? 1);
}

/** The descriptors that a shell has opened for us, as it does for `<(zcat old.gz)`. */
function namedDescriptors(): number[] {
  const named = process.argv.flatMap((word) => /(?:^|=)\/(?:dev|proc\/self)\/fd\/(\d{1,3})$/.exec(word)?.[1] ?? []);
  return named.map(Number).filter(isOpen);
}

function isOpen(descriptor: number): boolean {
  try {
    fstatSync(descriptor);
    return true;
  } catch {
    return false; // The worker that tries the path says what is wrong with it.
  }
}
