import type { Command } from "commander";
import { flag } from "./flags.js";
import { addJobAddressFlags } from "./job-address.js";
import { retryFlag } from "./job-client.js";
import type { SendFlags } from "./send-files.js";

const HELP = `
It ends once every record is committed, and each counts once even if the job restarts meanwhile.
To make a second run of the command harmless too, give --id, or give --producer alone: that numbers
the records from 1, so a second run must send the same records first, and may send more after them.

Examples:
  echo '{"user":"ada"}' | millrace send --state ./state
  millrace send usage.ndjson --id event_id --address 127.0.0.1:7400
  millrace send usage.ndjson --producer eu --watermark 2026-02-01T00:00:00Z --state ./state`;

export function addSendCommand(program: Command): void {
  const command = program
    .command("send")
    .summary("send JSON lines to a running job's gRPC source")
    .description("Send JSON lines to the grpcSource() of a running job.")
    .usage("[file...] [options]")
    .argument("[file...]", "files of JSON lines, sent in order; - or none is stdin")
    .addOption(flag("--source <name>", "the source, if the job has several"))
    .addOption(flag("--id <field>", "the field that tells a record from its duplicates"))
    .addOption(flag("--producer <name>", "send as this producer, which has a watermark of its own"))
    .addOption(flag("--watermark <time>", "after the records, promise that none earlier will follow"))
    .addOption(retryFlag());
  addJobAddressFlags(command)
    .addHelpText("after", HELP)
    .action(async (files: string[], flags: SendFlags) => {
      const { sendFiles } = await import("./send-files.js");
      await sendFiles(files.length > 0 ? files : ["-"], flags);
    });
}
