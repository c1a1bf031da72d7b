import type { Command } from "commander";
import { addJobFlags, type JobFlags } from "./flags.js";
import { addSecurityFlags } from "./job-address.js";
import { startWorkers } from "./workers.js";

const HELP = `
The file needs no build step, and no node_modules: "millrace" is this copy.

Example:
  // clicks.ts
  import { count, fileSink, fileSource, pipeline, tumbling } from "millrace";

  const app = pipeline("clicks");
  app
    .read("clicks", fileSource<{ user: string }>("clicks.ndjson", { time: "ts" }))
    .keyBy((click) => click.user)
    .window(tumbling("1m"))
    .aggregate("per-minute", { count: count() })
    .write("minutes", fileSink("minutes.ndjson"));
  export default app;

  millrace run clicks.ts --state ./state`;

export function addRunCommand(program: Command): void {
  const command = program
    .command("run")
    .summary("run a pipeline written in TypeScript or JavaScript")
    .description("Run the pipeline that a TypeScript or JavaScript file exports as its default.")
    .usage("<pipeline> [options]")
    .argument("<pipeline>", "the file, such as pipeline.ts");
  addSecurityFlags(addJobFlags(command)).addHelpText("after", HELP).action(run);
}

async function run(path: string, flags: JobFlags): Promise<void> {
  const inWorkers = await startWorkers({ file: path }, flags);
  const [{ loadPipeline }, { presentationOf, runPipeline }] = await Promise.all([
    import("./load-pipeline.js"),
    import("./run-job.js"),
  ]);
  const app = await loadPipeline(path);
  await runPipeline(app, inWorkers, flags, presentationOf(app.topology()));
}
