import type { Command } from "commander";
import { cursorText, parseCursor } from "../rpc/subscribe/cursor.js";
import { usageError } from "./exit.js";
import { flag, wholeNumber } from "./flags.js";
import { addJobAddressFlags } from "./job-address.js";
import { type ClientFlags, connectToJob, retryFlag } from "./job-client.js";
import { logger } from "./logger.js";
import { print } from "./print.js";
import { stopSignal } from "./stop-signal.js";

const HELP = `
It prints each result once and in order, also when the job restarts, until it is stopped.
It then says on stderr which --from goes on from there.

Examples:
  millrace tail --state ./state
  millrace tail invoices --from newest --address 127.0.0.1:7400
  millrace tail --cursors --limit 100 --state ./state`;

interface TailFlags extends ClientFlags {
  readonly from?: string;
  readonly limit?: number;
  readonly cursors?: boolean;
}

export function addTailCommand(program: Command): void {
  const command = program
    .command("tail")
    .summary("print the results of a running job's gRPC sink")
    .description("Print the committed results of a running job's grpcSink() as JSON lines.")
    .usage("[sink] [options]")
    .argument("[sink]", "the sink, if the job has several")
    .addOption(flag("--from <place>", "oldest (the default), newest, or a cursor"))
    .option("--limit <n>", "stop after this many results", wholeNumber(0))
    .option("--cursors", 'print {"cursor":…,"value":…} for each result')
    .addOption(retryFlag());
  addJobAddressFlags(command).addHelpText("after", HELP).action(tail);
}

async function tail(sink: string | undefined, flags: TailFlags): Promise<void> {
  const { from = "oldest" } = flags;
  if (from !== "oldest" && from !== "newest" && !parseCursor(from)) {
    throw usageError(`--from: ${JSON.stringify(from)} is not oldest, newest or a cursor`);
  }
  let left = flags.limit ?? Number.POSITIVE_INFINITY;
  const client = await connectToJob(flags);
  stopSignal().addEventListener("abort", () => client.close());
  let reached: string | undefined;
  try {
    for await (const { json, cursor } of client.subscribe({ sink, from }).batches()) {
      const { log, count } = parseCursor(cursor)!;
      const after = (results: number): string => cursorText(log, count - json.length + results);
      const lines = json
        .slice(0, left)
        .map((value, index) => (flags.cursors ? `{"cursor":"${after(index + 1)}","value":${value}}\n` : `${value}\n`));
      if (!(await print(lines.join("")))) break;
      reached = after(lines.length);
      left -= lines.length;
      if (left === 0) break;
    }
  } finally {
    client.close();
    if (reached !== undefined) logger.info([`To go on from here: --from ${reached}`]);
  }
}
