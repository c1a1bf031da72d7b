import { type Command, Option } from "commander";
import { addClusterFlags, jobFlag } from "./cluster-flags.js";
import { flag, jsonFlag, repeatedFlag, sizeBytes, wholeNumber } from "./flags.js";
import { addJobAddressFlags } from "./job-address.js";
import { retryFlag } from "./job-client.js";
import { addSecurityFlags } from "./security-flags.js";

const HELP = `
Examples:
  millrace log serve --state ./logs
  millrace log create clicks --shards 2 --retention 7d --state ./logs
  millrace log put clicks clicks.ndjson --key user --time ts --state ./logs
  millrace log get clicks --follow --state ./logs`;

const PUT_HELP = `
It prints each record's shard and sequence number once the record is committed, and stores each once
even if the server restarts meanwhile. To make a second run of the command harmless too, give
--producer and --sequence 1: that run must send the same records first, and may send more after them.`;

const GET_HELP = `
Without --shard it reads the whole log, parents before their children, so each key's records are in order.
It then says on stderr which --from goes on from there.`;

const positive = wholeNumber(1);
const admin = (): Promise<typeof import("./log-admin.js")> => import("./log-admin.js");

export function addLogCommand(program: Command): void {
  const log = program
    .command("log")
    .summary("serve, write and read retained logs")
    .description("Named, retained, sharded logs that any program can append to and read again.")
    .addHelpText("after", HELP);

  const serve = log
    .command("serve")
    .description("serve the logs in a folder")
    .addOption(flag("--state <dir>", "where the logs are kept"))
    .addOption(flag("--listen <host:port>", "serve gRPC here (default: any free port on 127.0.0.1)"));
  addClusterFlags(serve).addOption(jobFlag("what the cluster calls these logs (default: logs)"));
  addSecurityFlags(serve).action(async (flags) => (await import("./log-serve.js")).serveLogs(flags));

  caller(log, "create <log>", "make a log", [
    new Option("--shards <n>", "how many shards it starts with (default: 1)").argParser(positive),
    flag("--retention <duration>", "how long a record is kept (default: 24h)"),
    new Option("--retention-size <size>", "drop the oldest records beyond this, such as 10GB").argParser(sizeBytes),
    repeatedFlag("--producer <name>", "a producer that holds the watermark back before it connects; repeats"),
    jsonFlag(),
  ]).action(async (name, flags) => (await admin()).createLog(name, flags));

  caller(log, "list", "list the logs", [jsonFlag("print one line of JSON for each")]).action(async (flags) =>
    (await admin()).listLogs(flags),
  );

  caller(log, "describe <log>", "show a log's shards, lineage, producers and groups", [jsonFlag()]).action(
    async (name, flags) => (await admin()).describeLog(name, flags),
  );

  caller(log, "put <log> [file...]", "append JSON lines from files, or from stdin", [
    flag("--key <field>", "the field that chooses the shard (default: one key for all)"),
    flag("--time <field>", "the field that holds the event time (default: the append time)"),
    flag("--producer <name>", "append as this producer"),
    new Option("--sequence <n>", "number the producer's records from here").argParser(positive),
    flag("--watermark <time>", "after the records, promise that the producer has none earlier"),
    new Option("--end", "declare that these are the producer's last records"),
    new Option("--quiet", "do not print where each record is stored"),
  ])
    .addHelpText("after", PUT_HELP)
    .action(async (name, files, flags) => (await import("./log-put.js")).putRecords(name, files, flags));

  caller(log, "get <log>", "print records as JSON lines", [
    new Option("--shard <id>", "read only this shard").argParser(positive),
    flag("--from <place>", "oldest (the default), newest, a cursor, or an append time"),
    new Option("--sequence <n>", "start at this record of the shard").argParser(positive).conflicts("from"),
    new Option("--limit <n>", "stop after this many records").argParser(positive),
    new Option("--follow", "wait for more, until the shard is closed or the log has ended"),
    new Option("--values", "print only each record's value"),
    new Option("--watermarks", "print the watermark in line with the records").conflicts("values"),
  ])
    .addHelpText("after", GET_HELP)
    .action(async (name, flags) => (await import("./log-get.js")).printRecords(name, flags));

  caller(log, "split <log>", "close a shard, and share its keys between two new ones", [
    new Option("--at <slot>", "the first slot of the second (default: the middle)").argParser(positive),
    jsonFlag(),
  ])
    .argument("<shard>", "its id", positive)
    .action(async (name, shard, flags) => (await admin()).splitShard(name, shard, flags));

  caller(log, "merge <log>", "close two neighbouring shards, and give their keys to a new one", [jsonFlag()])
    .argument("<shard>", "the id of one", positive)
    .argument("<neighbour>", "the id of the other", positive)
    .action(async (name, shard, neighbour, flags) => (await admin()).mergeShards(name, shard, neighbour, flags));

  caller(log, "producers <log>", "change which producers hold the watermark back", [
    repeatedFlag("--declare <name>", "it holds the watermark from now on"),
    repeatedFlag("--release <name>", "it stops holding it, until it sends another"),
    repeatedFlag("--forget <name>", "it stops holding it, and its sequence starts again"),
    jsonFlag(),
  ]).action(async (name, flags) => (await admin()).setProducers(name, flags));

  const archive = log
    .command("archive <log> <folder>")
    .description("copy each shard, in order, to a folder or s3:// URL")
    .addOption(new Option("--roll-size <size>", "close the files at this size (default: 64MiB)").argParser(sizeBytes))
    .addOption(flag("--roll-age <duration>", "close the files at this age (default: 5m)"))
    .addOption(new Option("--follow", "wait for more, until the log has ended"));
  addJobAddressFlags(archive).action(async (name, folder, flags) =>
    (await import("./log-archive.js")).archive(name, folder, flags),
  );

  caller(log, "delete-group <log> <group>", "forget a consumer group's checkpoints", [jsonFlag()]).action(
    async (name, group, flags) => (await admin()).deleteGroup(name, group, flags),
  );

  caller(log, "delete <log>", "delete a log and all of its records", []).action(async (name, flags) =>
    (await admin()).deleteLog(name, flags),
  );
}

/** A command that calls a running server. */
function caller(log: Command, usage: string, description: string, options: readonly Option[]): Command {
  const command = log.command(usage).description(description);
  for (const option of [...options, retryFlag("log server")]) command.addOption(option);
  return addJobAddressFlags(command, undefined, "log server");
}
