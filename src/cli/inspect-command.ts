import type { Command } from "commander";
import { usageError } from "./exit.js";
import { flag, jsonFlag, wholeNumber } from "./flags.js";

const HELP = `
It needs none of the job's code, and changes nothing in the folder.
With no stage it prints a summary. With a stage, its details and every key; with a key, that key alone.
A key that has no state gives exit status 1. For a job that is running, see "get" and "status".

Examples:
  millrace inspect --state ./state
  millrace inspect --state ./state per-user --limit 20
  millrace inspect --state ./state per-user ada --json`;

interface InspectFlags {
  readonly state?: string;
  readonly json?: boolean;
  readonly limit?: number;
}

export function addInspectCommand(program: Command): void {
  program
    .command("inspect")
    .summary("show the state, timers and watermarks of a stopped job")
    .description("Show the state, timers and watermarks of a stopped job.")
    .usage("--state <dir> [stage [key]] [options]")
    .argument("[stage]", "the stage")
    .argument("[key]", "one of its keys")
    .addOption(flag("--state <dir>", "the job's state folder"))
    .addOption(jsonFlag("print JSON: one object, or one line for each key"))
    .option("--limit <n>", "print at most this many keys", wholeNumber(0))
    .addHelpText("after", HELP)
    .action(inspect);
}

async function inspect(stage: string | undefined, key: string | undefined, flags: InspectFlags): Promise<void> {
  const { state, json = false, limit } = flags;
  if (state === undefined) throw usageError("say which job, with --state DIR");
  const { printInspection } = await import("./inspect-job.js");
  await printInspection(state, { stage, key, json, limit });
}
