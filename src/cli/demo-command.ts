import { fileURLToPath } from "node:url";
import type { Command } from "commander";
import { flag } from "./flags.js";
import { type JobFlags, stateFlag, workerCount } from "./job-flags.js";
import { logger } from "./logger.js";
import { runFile } from "./run-command.js";

const HELP = `
It runs until Ctrl-C, and keeps nothing unless --state is given.

Examples:
  millrace demo
  millrace demo --workers 3 --console 8080   # then kill a worker, and watch it come back`;

export function addDemoCommand(program: Command): void {
  program
    .command("demo")
    .summary("watch a live, out-of-order stream in the web console")
    .description("Run made-up card payments through a real pipeline, and serve its console.")
    .addOption(flag("--console <port>", "the console's port; by default a free one"))
    .option("--workers <n>", "run it in this many processes", workerCount)
    .addOption(stateFlag())
    .addHelpText("after", HELP)
    .action(demo);
}

function demo(flags: JobFlags): Promise<void> {
  const path = fileURLToPath(new URL("../../templates/demo.ts", import.meta.url));
  logger.info([
    "Card payments come from three gateways, out of order and some of them twice. Every five seconds a",
    "window closes with each café's takings. Open the console, and wait half a minute: a gateway falls",
    "silent, the windows stop closing, and Millrace says why. Ctrl-C ends the demo.",
    `The pipeline is ${path}`,
  ]);
  return runFile(path, { console: "0", ...flags });
}
