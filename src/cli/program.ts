import { createRequire } from "node:module";
import { Command } from "commander";
import { addAggregateCommand } from "./aggregate-command.js";
import { addBackupCommand } from "./backup-command.js";
import { addClusterCommand } from "./cluster-command.js";
import { addDemoCommand } from "./demo-command.js";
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

export function program(): Command {
  const { version } = createRequire(import.meta.url)("../../package.json") as { version: string };
  const millrace = new Command("millrace")
    .description("Exactly-once, event-time stream processing.")
    .version(version)
    .helpOption("-h, --help", "show this help")
    .exitOverride()
    .configureOutput({ outputError: (text, write) => write(text.replace(/^error:/, "millrace:")) })
    .addHelpText("after", HELP);
  for (const addCommand of COMMANDS) addCommand(millrace);
  pointToHelp(millrace, "millrace");
  return millrace;
}

function pointToHelp(command: Command, words: string): void {
  command.showHelpAfterError(`See "${words} --help".`);
  for (const child of command.commands) pointToHelp(child, `${words} ${child.name()}`);
}
