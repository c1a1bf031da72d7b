#!/usr/bin/env node
import { CommanderError } from "commander";
import { EXIT_DONE, EXIT_USAGE, exit, reportFailure } from "./exit.js";
import { prepareProcess } from "./prepare-process.js";
import { program } from "./program.js";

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
