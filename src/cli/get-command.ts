import type { Command } from "commander";
import { MillraceError } from "../model/errors.js";
import type { Connections } from "../rpc/connections.js";
import { usageError } from "./exit.js";
import { flag } from "./flags.js";
import { addJobAddressFlags, callJob, findJob, type JobAddressFlags } from "./job-address.js";
import { print } from "./print.js";

const HELP = `
The stage may be left out when the job has only one computation, not counting dedup stages.
With no key, every key is listed as {"key":…,"value":…}, one to a line.
A key that has no state gives exit status 1.

Examples:
  millrace get ada --state ./state
  millrace get per-user ada --address 127.0.0.1:7400
  millrace get --stage per-user --state ./state`;

interface GetFlags extends JobAddressFlags {
  readonly stage?: string;
}

export function addGetCommand(program: Command): void {
  const command = program
    .command("get")
    .summary("print a key's committed state or total from a running job")
    .description("Print a key's committed state or total as JSON, or list a stage's keys.")
    .usage("[[stage] key] [options]")
    .argument("[stage]", "the computation, if a key follows")
    .argument("[key]", "the key")
    .addOption(flag("--stage <name>", "the computation"));
  addJobAddressFlags(command).addHelpText("after", HELP).action(get);
}

async function get(first: string | undefined, second: string | undefined, flags: GetFlags): Promise<void> {
  if (second !== undefined && flags.stage !== undefined) {
    throw usageError("the stage is named twice; give STAGE KEY, or KEY with --stage");
  }
  const [stage, key] = second === undefined ? [flags.stage, first] : [first, second];
  const ask = async (connections: Connections, address: string): Promise<void> => {
    const { GET, LIST, MAX_PAGE_SIZE, QUERY_TIMEOUT_MS } = await import("../rpc/query/protocol.js");
    // The JSON is printed as it came, so every number keeps its spelling.
    if (key !== undefined) {
      const answer = await connections.call(address, GET, { stage, key, jsonOnly: true }, QUERY_TIMEOUT_MS);
      if (!answer.found)
        throw new MillraceError("FIX_INPUT", `${answer.stage} has no state for the key ${JSON.stringify(key)}`);
      await print(`${answer.json}\n`);
      return;
    }
    let pageToken = "";
    do {
      const request = { stage, pageToken, pageSize: MAX_PAGE_SIZE, jsonOnly: true };
      const { entries, nextPageToken } = await connections.call(address, LIST, request, QUERY_TIMEOUT_MS);
      const lines = entries.map((entry) => `{"key":${JSON.stringify(entry.key)},"value":${entry.json}}\n`);
      pageToken = (await print(lines.join(""))) ? nextPageToken : "";
    } while (pageToken !== "");
  };
  // A job that does not listen takes no queries, even at its state folder.
  await callJob(flags, ask, findJob);
}
