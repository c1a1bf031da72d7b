#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { addAggregateCommand } from "./aggregate-command.js";
import { addBackupCommand } from "./backup-command.js";
import { addClusterCommand } from "./cluster-command.js";
import { addDemoCommand } from "./demo-command.js";
import { EXIT_DONE, EXIT_USAGE, exit, prepareProcess, reportFailure } from "./exit.js";
import { addGetCommand } from "./get-command.js";
import { addGraphCommand } from "./graph-command.js";
import { addInitCommand } from "./init-command.js";
import { addInspectCommand } from "./inspect-command.js";
import { addLogCommand } from "./log-command.js";
import { addNodeCommand } from "./node-command.js";
import { addRestoreCommand } from "./restore-command.js";
import { addRunCommand } from "./run-command.js";
import { addSendCommand } from "./send-command.js";
import { addShardCommands } from "./shard-command.js";
import { addStatusCommand } from "./status-command.js";
import { addTailCommand } from "./tail-command.js";
import { addWhyCommand } from "./why-command.js";

const HELP = `
Examples:
  millrace demo
  millrace aggregate access.log --time time --key status --window 1h
  millrace run pipeline.ts --state ./state
  millrace help aggregate

Results go to stdout, messages to stderr.
Exit status: 0 done, 1 failed, 2 wrong usage.`;

const COMMANDS = [
  addDemoCommand,
  addInitCommand,
  addAggregateCommand,
  addRunCommand,
  addNodeCommand,
  addSendCommand,
  addTailCommand,
  addGetCommand,
  addStatusCommand,
  addWhyCommand,
  addGraphCommand,
  addShardCommands,
  addInspectCommand,
  addBackupCommand,
  addRestoreCommand,
  addClusterCommand,
  addLogCommand,
];

function program(): Command {
  const { version } = createRequire(import.meta.url)("../../package.json") as { version: string };
  const millrace = new Command("millrace")
    .description("Exactly-once, event-time stream processing.")
    .version(version)
    .exitOverride()
    .configureOutput({ outputError: (text, write) => write(text.replace(/^error:/, "millrace:")) })
    .addHelpText("after", HELP);
  for (const addCommand of COMMANDS) addCommand(millrace);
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

prepareProcess();
process.on("uncaughtException", (error) => exit(reportFailure(error)));
void main();
