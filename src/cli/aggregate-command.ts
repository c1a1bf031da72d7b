import type { Command } from "commander";
import { INPUT_FORMATS } from "../formats/input/layout.js";
import { type AggregateFlags, describeAggregate } from "./aggregate-job.js";
import { flag, repeatedFlag } from "./flags.js";
import { addJobFlags, type JobFlags } from "./job-flags.js";
import { addSecurityFlags } from "./security-flags.js";
import { startWorkers } from "./workers.js";

const HELP = `
A field may be a dotted path (user.id). A duration is 250ms, 10s, 5m, 2h or 1d.
With neither --window nor --session, the result is one total per key.

Examples:
  Requests and bytes per status and hour:
    millrace aggregate access.log.gz --time time --key status \\
      --window 1h --count --sum bytes

  Monthly bills, counting a retried event once; after a crash, run it again:
    millrace aggregate usage/ --time ts --key customer --id event_id \\
      --window 1mo --time-zone Europe/Berlin --sum amount \\
      --state state --out bills.csv

  Live latency over the last five minutes, every minute:
    millrace aggregate app.ndjson --follow --time ts \\
      --window 5m --slide 1m --quantile ms:0.99 --late late.ndjson

  From Kafka to PostgreSQL, with the password in PGPASSWORD:
    millrace aggregate kafka://broker:9092/usage --follow --time ts \\
      --key customer --window 1h --sum amount --state state \\
      --out 'postgres://app@db/billing?table=hours'`;

export function addAggregateCommand(program: Command): void {
  const command = program
    .command("aggregate")
    .summary("count and total the records of files, by key and time window")
    .description("Count and total the records of files, by key and time window, exactly once.")
    .usage("<file...> [options]")
    .argument(
      "<file...>",
      "NDJSON, JSON, CSV or access logs, plain or gzipped; a folder, a glob, - for stdin, or a kafka://, kinesis:// or s3:// URL",
    );
  for (const addFlags of [addGrouping, addAggregates, addInput, addDisorder, addOutput, addJobFlags]) addFlags(command);
  addSecurityFlags(command).addHelpText("after", HELP).action(aggregate);
}

async function aggregate(paths: string[], flags: AggregateFlags & JobFlags): Promise<void> {
  const job = describeAggregate(paths, flags);
  const inWorkers = await startWorkers({ aggregate: job }, flags);
  // Loaded here so that --help and a mistake in the flags do not wait for the engine.
  const { runAggregate } = await import("./run-aggregate.js");
  await runAggregate(job, flags, inWorkers);
}

function addGrouping(command: Command): void {
  command
    .optionsGroup("Grouping:")
    .addOption(flag("--time <field>", "the field that holds each record's event time"))
    .addOption(repeatedFlag("--key <field,...>", "one result for each value of these fields"))
    .addOption(flag("--window <size>", "windows of a duration, or of 1w or 1mo"))
    .addOption(flag("--slide <duration>", "start a window this often, so that they overlap"))
    .addOption(flag("--session <gap>", "windows that end after this long with no record"))
    .addOption(flag("--time-zone <zone>", "align windows to this zone (default: UTC)"));
}

function addAggregates(command: Command): void {
  command
    .optionsGroup("Aggregates (as many as you like):")
    .option("--count", "the number of records (the default)")
    .addOption(repeatedFlag("--sum <field>", "the exact total, never rounded"))
    .addOption(repeatedFlag("--min <field>", "the least value"))
    .addOption(repeatedFlag("--max <field>", "the greatest value"))
    .addOption(repeatedFlag("--mean <field>", "the average"))
    .addOption(repeatedFlag("--distinct <field>", "the exact number of different values"))
    .addOption(repeatedFlag("--quantile <field:q>", "an estimated quantile, such as ms:0.99"));
}

function addInput(command: Command): void {
  command
    .optionsGroup("Input:")
    .addOption(flag("--format <format>", "detected if not given").choices(INPUT_FORMATS))
    .addOption(flag("--records <path>", "the array of records inside one JSON document"))
    .addOption(flag("--time-format <format>", "like %d/%m/%Y %H:%M, or s, ms, us or ns; detected if not given"))
    .addOption(flag("--input-zone <zone>", "the zone of times with no offset (default: --time-zone)"))
    .addOption(flag("--decimal-mark <mark>", "settles numbers like 1,234; detected if not given").choices([".", ","]))
    .option("--follow", "wait for more input, across rotation")
    .option("--keep-open", "stop at the end with windows open, for a later run on the same --state");
}

function addDisorder(command: Command): void {
  command
    .optionsGroup("Duplicates and disorder:")
    .addOption(flag("--id <field>", "within a key, count only the first record with each id"))
    .addOption(flag("--id-horizon <duration>", "how long an id is remembered (default: 7d)"))
    .addOption(
      flag(
        "--max-delay <duration>",
        "how far out of order a file may be (default: 5s with --follow or --keep-open, else no limit)",
      ),
    )
    .addOption(flag("--allowed-lateness <duration>", "revise a printed window for this long"))
    .addOption(flag("--max-ahead <duration>", "with a delay limit, reject times this far in the future (default: 1d)"))
    .addOption(flag("--idle <duration>", "stop waiting for a file that is quiet for this long"));
}

function addOutput(command: Command): void {
  command
    .optionsGroup("Output:")
    .addOption(
      flag(
        "--out <file>",
        "results as JSON lines, as CSV for *.csv, or to a postgres://, kafka:// or s3:// URL (default: stdout)",
      ),
    )
    .addOption(flag("--early <duration>", "also print an open window this long after it changes, by the wall clock"))
    .addOption(
      flag("--panes <mode>", "a window's lines hold all its records (default), or only new ones").choices([
        "accumulating",
        "discarding",
      ]),
    )
    .addOption(flag("--late <file>", "records that came too late for their window"))
    .addOption(flag("--rejects <file>", "bad records; without it, the first one stops the run"));
}
