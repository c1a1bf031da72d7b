import type { AggregateJob } from "./aggregate-job.js";
import { aggregatePipeline } from "./aggregate-pipeline.js";
import type { JobFlags } from "./flags.js";
import { refusePathConflicts } from "./path-conflicts.js";
import { runJob } from "./run-job.js";
import { summariseAggregate } from "./summary.js";

export async function runAggregate(job: AggregateJob, flags: JobFlags): Promise<void> {
  const app = aggregatePipeline(job);
  const outputs = { "--out": job.out, "--late": job.late, "--rejects": job.rejects };
  await refusePathConflicts(job.paths, outputs, flags.state);
  await runJob(app, flags, {
    live: job.input.follow === true,
    eventTime: job.input.time !== undefined,
    summarise: (report) => summariseAggregate(report, job),
  });
}
