import type { Command } from "commander";
import { jsonFlag } from "./flags.js";
import { addJobAddressFlags, callJob, type JobAddressFlags } from "./job-address.js";
import { print } from "./print.js";

const HELP = `
It follows the watermark upstream to what holds it, and says what would release it. With no
stage, it asks that of every output.

Examples:
  millrace why --state ./state
  millrace why per-minute --address 127.0.0.1:7400 --json`;

interface WhyFlags extends JobAddressFlags {
  readonly json?: boolean;
}

export function addWhyCommand(program: Command): void {
  const command = program
    .command("why")
    .summary("say why nothing is coming out of a running job")
    .description("Say why a running job, or one of its stages, gives no more than it does.")
    .argument("[stage]", "the stage whose output you are waiting for")
    .addOption(jsonFlag());
  addJobAddressFlags(command).addHelpText("after", HELP).action(showWhy);
}

async function showWhy(stage: string | undefined, flags: WhyFlags): Promise<void> {
  const explanation = await callJob(flags, async (connections, address) => {
    const { askWhy } = await import("../rpc/status/client.js");
    return askWhy(connections, address, stage);
  });
  const { whyText } = await import("./why-text.js");
  await print(`${flags.json ? JSON.stringify(explanation) : whyText(explanation)}\n`);
}
