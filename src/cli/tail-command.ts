import type { Command } from "commander";
import { MillraceError } from "../model/errors.js";
import { cursorText, parseCursor } from "../rpc/subscribe/cursor.js";
import { usageError } from "./exit.js";
import { flag } from "./flags.js";
import { addJobAddressFlags } from "./job-address.js";
import { type ClientFlags, connectToJob, retryFlag } from "./job-client.js";

const HELP = `
It prints each result once and in order, also when the job restarts, until it is stopped.
It then says on stderr which --from goes on from there.

Examples:
  millrace tail --state ./state
  millrace tail invoices --from newest --address 127.0.0.1:7400
  millrace tail --cursors --limit 100 --state ./state`;

interface TailFlags extends ClientFlags {
  readonly sink?: string;
  readonly from?: string;
  readonly limit?: string;
  readonly cursors?: boolean;
}

export function addTailCommand(program: Command): void {
  const command = program
    .command("tail")
    .summary("print the results of a running job's gRPC sink")
    .description("Print the committed results of a running job's grpcSink() as JSON lines.")
    .usage("[sink] [options]")
    .argument("[sink]", "the sink, if the job has several")
    .addOption(flag("--sink <name>", "the same, as a flag"))
    .addOption(flag("--from <place>", "oldest (the default), newest, or a cursor"))
    .addOption(flag("--limit <n>", "stop after this many results"))
    .option("--cursors", 'print {"cursor":…,"value":…} for each result')
    .addOption(retryFlag());
  addJobAddressFlags(command).addHelpText("after", HELP).action(tail);
}

async function tail(named: string | undefined, flags: TailFlags): Promise<void> {
  const { sink = named, from = "oldest" } = flags;
  if (named !== undefined && flags.sink !== undefined) throw usageError("the sink is named twice");
  if (from !== "oldest" && from !== "newest" && !parseCursor(from)) {
    throw usageError(`--from: ${JSON.stringify(from)} is not oldest, newest or a cursor`);
  }
  if (!/^\d+$/.test(flags.limit ?? "0")) throw usageError(`--limit: "${flags.limit}" is not a whole number`);
  let left = Number(flags.limit ?? Number.POSITIVE_INFINITY);
  const client = await connectToJob(flags);
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => client.close());
  let reached: string | undefined;
  try {
    for await (const { json, cursor } of client.subscribe({ sink, from }).batches()) {
      const { log, count } = parseCursor(cursor)!;
      const after = (results: number): string => cursorText(log, count - json.length + results);
      const lines = json
        .slice(0, left)
        .map((value, index) => (flags.cursors ? `{"cursor":"${after(index + 1)}","value":${value}}\n` : `${value}\n`));
      await print(lines.join(""));
      reached = after(lines.length);
      left -= lines.length;
      if (left === 0) break;
    }
  } finally {
    client.close();
    if (reached !== undefined) process.stderr.write(`To go on from here: --from ${reached}\n`);
  }
}

function print(text: string): Promise<void> {
  return new Promise((resolve, reject) => {
    process.stdout.write(text, (cause) => {
      if (cause) reject(new MillraceError("FIX_OUTPUT", `cannot write to stdout: ${cause.message}`, { cause }));
      else resolve();
    });
  });
}
