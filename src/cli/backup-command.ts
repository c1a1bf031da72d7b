import type { Command } from "commander";
import { clusterFlag, jobFlag } from "./cluster-flags.js";
import { usageError } from "./exit.js";
import { repeatedFlag } from "./flags.js";
import { addJobAddressFlags, type JobAddressFlags } from "./job-address.js";
import { logger } from "./logger.js";
import { securityFrom } from "./security-flags.js";

const HELP = `
The job may be running or stopped. A running one holds its commits for a moment, and then goes
on while the backup is read. Output files are not in the backup: copy them after it.

Examples:
  millrace backup usage.backup --state ./state
  millrace backup s3://acme/backups/usage.backup --state ./state
  millrace backup - --address 10.0.0.1:7400 | zstd > usage.backup.zst`;

interface BackupFlags extends Omit<JobAddressFlags, "state"> {
  readonly state?: readonly string[];
  readonly cluster?: string;
  readonly job?: string;
}

export function addBackupCommand(program: Command): void {
  const command = program
    .command("backup")
    .summary("copy a job's state to one file, even while it runs")
    .description("Write one consistent cut of every shard of a job to a file.")
    .argument("<file>", 'where to write it: a path, an s3:// URL, or "-" for stdout');
  const state = repeatedFlag("--state <dir>", "its state folder; for stopped nodes, once for each");
  addJobAddressFlags(command, state)
    .optionsGroup("Finding the job:")
    .addOption(clusterFlag("its cluster's database").conflicts(["state", "address"]))
    .addOption(jobFlag())
    .addHelpText("after", HELP)
    .action(backup);
}

async function backup(path: string, { state, cluster, job, ...flags }: BackupFlags): Promise<void> {
  if (!state && !flags.address && !cluster) {
    throw usageError("say which job, with --state DIR or --address HOST:PORT, or with --cluster URL");
  }
  const [{ saveBackup }, { describeBackup }] = await Promise.all([
    import("./backup-file.js"),
    import("./backup-summary.js"),
  ]);
  const save = async (bytes: AsyncIterable<Uint8Array>): Promise<void> => {
    const contents = await saveBackup(path, bytes);
    logger.info([`Wrote ${describeBackup(contents)} to ${path === "-" ? "stdout" : path}.`]);
  };
  if (state) return save((await import("../runtime/folder/backup-source.js")).backupOfFolders(state));
  if (!cluster) return save((await import("../rpc/backup/client.js")).fetchBackup(flags.address!, securityFrom(flags)));
  const { Cluster } = await import("../runtime/cluster/administer.js");
  await Cluster.use(cluster, async (opened) => save(await opened.backup(job)));
}
