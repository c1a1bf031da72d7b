// The program of a worker process, which `--workers`, `--isolate` and `--autoscale` start.
import { type OpenShards, workForSupervisor } from "../cluster/worker.js";
import { EXIT_DONE, exit } from "./exit.js";
import { prepareProcess } from "./prepare-process.js";
import type { Runnable } from "./runnable.js";
import { underGuarantee } from "./runnable.js";
import { clearStatusLineBeforePrinting } from "./status-line.js";
import type { PipelineRecipe, WorkerJob } from "./workers.js";

async function build(recipe: PipelineRecipe): Promise<Runnable> {
  if ("file" in recipe) return (await import("./load-pipeline.js")).loadPipeline(recipe.file);
  return (await import("./aggregate-pipeline.js")).loadAggregatePipeline(recipe.aggregate);
}

async function load(job: unknown): Promise<OpenShards> {
  const { recipe, guarantee, underStatusLine } = job as WorkerJob;
  if (underStatusLine) clearStatusLineBeforePrinting(process.stderr, process.stdout);
  const [app, { workerShards }] = await Promise.all([
    build(recipe),
    import("../runtime/host/worker-shards.js"),
    // Needed next, and the supervisor is still making the stores.
    import("../runtime/host/job-server.js"),
  ]);
  return workerShards(underGuarantee(app, guarantee).topology());
}

prepareProcess();
await workForSupervisor(load);
exit(EXIT_DONE);
