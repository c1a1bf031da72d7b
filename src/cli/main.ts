#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { addAggregateCommand } from "./aggregate-command.js";
import { EXIT_DONE, EXIT_USAGE, exit, reportFailure } from "./exit.js";
import { addRunCommand } from "./run-command.js";

const HELP = `
Examples:
  millrace aggregate access.log --time time --key status --window 1h
  millrace run pipeline.ts --state ./state
  millrace help aggregate

Results go to stdout, messages to stderr.
Exit status: 0 done, 1 failed, 2 wrong usage.`;

function program(): Command {
  const { version } = createRequire(import.meta.url)("../../package.json") as { version: string };
  const millrace = new Command("millrace")
    .description("Exactly-once, event-time stream processing.")
    .version(version)
    .exitOverride()
    .configureOutput({ outputError: (text, write) => write(text.replace(/^error:/, "millrace:")) })
    .addHelpText("after", HELP);
  for (const addCommand of [addAggregateCommand, addRunCommand]) addCommand(millrace);
  for (const command of [millrace, ...millrace.commands]) {
    command.showHelpAfterError(`See "millrace ${command === millrace ? "" : `${command.name()} `}--help".`);
  }
  return millrace;
}

async function main(): Promise<void> {
  try {
    await program().parseAsync();
    exit(EXIT_DONE);
  } catch (error) {
    // Commander has already printed its help or its complaint.
    if (error instanceof CommanderError) exit(error.exitCode === 0 ? EXIT_DONE : EXIT_USAGE);
    else exit(reportFailure(error));
  }
}

// The library's frames lie between a user's own, and must not crowd them out of a stack.
Error.stackTraceLimit = 50;
// A sink hears of its own failed writes, and losing the reader of our messages is no reason to stop a job.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
process.on("uncaughtException", (error) => exit(reportFailure(error)));
void main();
