import type { Command } from "commander";
import { print } from "./print.js";

const HELP = `
It reads no input and no state. Stages that run together are boxed, if there are several nodes.

Example:
  millrace graph clicks.ts > clicks.mmd`;

export function addGraphCommand(program: Command): void {
  program
    .command("graph")
    .summary("print a pipeline's stages as a Mermaid flowchart")
    .description("Print the stages of a pipeline, and the streams between them, as a Mermaid flowchart.")
    .argument("<pipeline>", "the file, such as pipeline.ts")
    .addHelpText("after", HELP)
    .action(printGraph);
}

async function printGraph(path: string): Promise<void> {
  const [{ loadPipeline }, { mermaidOf }] = await Promise.all([
    import("./load-pipeline.js"),
    import("./graph-mermaid.js"),
  ]);
  await print(mermaidOf((await loadPipeline(path)).topology()));
}
