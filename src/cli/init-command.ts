import type { Command } from "commander";
import { logger } from "./logger.js";

const HELP = `
It writes a pipeline, sample data, a test, package.json and tsconfig.json.
If any of them is there already, it writes nothing.

Example:
  millrace init spend && cd spend && npm install && npm test`;

export function addInitCommand(program: Command): void {
  program
    .command("init")
    .summary("start a project, with a pipeline and its test")
    .description("Write a small project to start from.")
    .argument("[dir]", "the folder, which is made if need be", ".")
    .addHelpText("after", HELP)
    .action(init);
}

async function init(folder: string): Promise<void> {
  const { writeProject } = await import("./init-project.js");
  const names = writeProject(folder);
  const where = folder === "." ? "this folder" : folder;
  logger.info([`Wrote ${names.join(", ")}.`, "", `Next, in ${where}:`, "  npm install", "  npm test", "  npm start"]);
}
