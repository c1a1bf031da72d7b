import { type Command, InvalidArgumentError } from "commander";
import { usageError } from "./exit.js";
import { flag } from "./flags.js";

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
    .argument("[names...]", "a stage, and one of its keys; without --state, the folder comes first")
    .addOption(flag("--state <dir>", "the job's state folder"))
    .option("--json", "print JSON: one object, or one line for each key")
    .option("--limit <n>", "print at most this many keys", keyCount)
    .addHelpText("after", HELP)
    .action(inspect);
}

function keyCount(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number.");
}

async function inspect(names: string[], { state, json = false, limit }: InspectFlags): Promise<void> {
  const [folder, stage, key, surplus] = state === undefined ? names : [state, ...names];
  if (!folder) throw usageError("say which job, with --state DIR");
  if (surplus !== undefined) throw usageError(`"${surplus}" is one word too many; name a stage and at most one key`);
  const { printInspection } = await import("./inspect-job.js");
  await printInspection(folder, { stage, key, json, limit });
}
