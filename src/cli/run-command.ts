import type { Command } from "commander";
import { checkFlag, printCheck } from "./check-flag.js";
import { addJobFlags, type JobFlags, spreadOf } from "./job-flags.js";
import { addSecurityFlags } from "./security-flags.js";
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

  millrace run clicks.ts --state ./state

Changed code takes over the state that is there. --check says how, even while the old job runs,
and exits with 0 if the run would be accepted, or 1 if it would be refused.`;

interface RunCommandFlags extends JobFlags {
  readonly check?: boolean;
}

export function addRunCommand(program: Command): void {
  const command = program
    .command("run")
    .summary("run a pipeline written in TypeScript or JavaScript")
    .description("Run the pipeline that a TypeScript or JavaScript file exports as its default.")
    .usage("<pipeline> [options]")
    .argument("<pipeline>", "the file, such as pipeline.ts");
  addSecurityFlags(addJobFlags(command).addOption(checkFlag())).addHelpText("after", HELP).action(run);
}

function run(path: string, flags: RunCommandFlags): Promise<void> {
  return flags.check ? check(path, flags) : runFile(path, flags);
}

export async function runFile(path: string, flags: JobFlags): Promise<void> {
  const inWorkers = await startWorkers({ file: path }, flags);
  const [{ loadPipeline }, { presentationOf, runPipeline }] = await Promise.all([
    import("./load-pipeline.js"),
    import("./run-job.js"),
  ]);
  const app = await loadPipeline(path);
  await runPipeline(app, inWorkers, flags, presentationOf(app.topology()));
}

async function check(path: string, flags: JobFlags): Promise<void> {
  const { loadPipeline } = await import("./load-pipeline.js");
  const { underGuarantee } = await import("./runnable.js");
  const topology = underGuarantee(await loadPipeline(path), flags.guarantee).topology();
  await printCheck(flags, { topology, ...spreadOf(flags) });
}
