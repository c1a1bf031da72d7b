import { type AggregateJob, hasOwnTimes } from "./aggregate-job.js";
import { loadAggregatePipeline } from "./aggregate-pipeline.js";
import type { JobFlags } from "./job-flags.js";
import { refusePathConflicts } from "./path-conflicts.js";
import { runPipeline } from "./run-job.js";
import { summariseAggregate } from "./summary.js";
import type { InWorkers } from "./workers.js";

export async function runAggregate(job: AggregateJob, flags: JobFlags, inWorkers: InWorkers): Promise<void> {
  const app = await loadAggregatePipeline(job);
  const outputs = { "--out": job.out, "--late": job.late, "--rejects": job.rejects };
  await refusePathConflicts(job.paths, outputs, flags.state);
  await runPipeline(app, inWorkers, flags, {
    live: job.input.follow === true,
    eventTime: job.input.time !== undefined || hasOwnTimes(job.paths),
    summarise: (report) => summariseAggregate(report, job),
  });
}
