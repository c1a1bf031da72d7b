import type { Command } from "commander";
import { jsonFlag } from "./flags.js";
import { addJobAddressFlags, callJob, type JobAddressFlags } from "./job-address.js";
import { print } from "./print.js";

const HELP = `
Every figure is as of a shard's last commit. BACKLOG is committed output that other shards
and sinks have yet to acknowledge.

Examples:
  millrace status --state ./state --watch
  millrace status --address 127.0.0.1:7400 --json`;

interface StatusFlags extends JobAddressFlags {
  readonly json?: boolean;
  readonly watch?: boolean;
}

export function addStatusCommand(program: Command): void {
  const command = program
    .command("status")
    .summary("show a running job's shards, counts and watermarks")
    .description("Show each shard of a running job, and each stage's counts and watermark.")
    .addOption(jsonFlag())
    .option("--watch", "show it every second, with rates and the cause of any stall");
  addJobAddressFlags(command).addHelpText("after", HELP).action(showStatus);
}

async function showStatus(flags: StatusFlags): Promise<void> {
  if (flags.watch) return (await import("./status-watch.js")).watchStatus(flags);
  const summary = await callJob(flags, async (connections, address) => {
    const { describeJob } = await import("../rpc/status/client.js");
    return describeJob(connections, address);
  });
  const { statusJson, statusTables } = await import("./status-tables.js");
  await print(`${flags.json ? statusJson(summary) : statusTables(summary)}\n`);
}
