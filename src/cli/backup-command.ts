import type { Command } from "commander";
import { usageError } from "./exit.js";
import { repeatedFlag } from "./flags.js";
import { addJobAddressFlags, type JobAddressFlags, securityFrom } from "./job-address.js";

const HELP = `
The job may be running or stopped. A running one holds its commits for a moment, and then goes
on while the backup is read. Output files are not in the backup: copy them after it.

Examples:
  millrace backup usage.backup --state ./state
  millrace backup s3://acme/backups/usage.backup --state ./state
  millrace backup - --address 10.0.0.1:7400 | zstd > usage.backup.zst`;

interface BackupFlags extends Omit<JobAddressFlags, "state"> {
  readonly state?: readonly string[];
}

export function addBackupCommand(program: Command): void {
  const command = program
    .command("backup")
    .summary("copy a job's state to one file, even while it runs")
    .description("Write one consistent cut of every shard of a job to a file.")
    .argument("<file>", 'where to write it: a path, an s3:// URL, or "-" for stdout');
  const state = repeatedFlag("--state <dir>", "its state folder; for stopped nodes, once for each");
  addJobAddressFlags(command, state).addHelpText("after", HELP).action(backup);
}

async function backup(path: string, { state, ...flags }: BackupFlags): Promise<void> {
  if (!state && !flags.address) throw usageError("say which job, with --state DIR or --address HOST:PORT");
  const [{ saveBackup }, { describeBackup }] = await Promise.all([
    import("./backup-file.js"),
    import("./backup-summary.js"),
  ]);
  const bytes = state
    ? (await import("../runtime/backup-source.js")).backupOfFolders(state)
    : (await import("../rpc/backup/client.js")).fetchBackup(flags.address!, securityFrom(flags));
  const contents = await saveBackup(path, bytes);
  process.stderr.write(`Wrote ${describeBackup(contents)} to ${path === "-" ? "stdout" : path}.\n`);
}
