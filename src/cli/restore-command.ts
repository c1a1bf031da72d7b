import { type Command, Option } from "commander";
import { clusterFlag, snapshotsFlag } from "./cluster-flags.js";
import { usageError } from "./exit.js";
import { flag } from "./flags.js";
import { logger } from "./logger.js";

const HELP = `
Run the job on the restored folder as before. It reads again whatever it had read since the
backup, and makes those results again; so an output file that already has them is refused,
unless --rewind-outputs lets the job cut it back.

Examples:
  millrace restore usage.backup --state ./restored --rewind-outputs
  zstd -dc usage.backup.zst | millrace restore - --state /var/lib/millrace --node per-minute
  millrace restore usage.backup --check`;

interface RestoreFlags {
  readonly state?: string;
  readonly node?: string;
  readonly cluster?: string;
  readonly snapshots?: string;
  readonly rewindOutputs?: boolean;
  readonly newOutputs?: boolean;
  readonly check?: boolean;
}

export function addRestoreCommand(program: Command): void {
  program
    .command("restore")
    .summary("make a state folder from a backup")
    .description("Make a new state folder from a backup, all or nothing.")
    .argument("<file>", 'the backup: a path, an s3:// URL, or "-" for stdin')
    .addOption(flag("--state <dir>", "the folder to make; it must be new or empty"))
    .addOption(flag("--node <name>", "which node's folder, for nodes that are started by hand"))
    .addOption(clusterFlag("make the job in this cluster's database instead").conflicts(["state", "node"]))
    .addOption(snapshotsFlag().conflicts("state"))
    .option("--rewind-outputs", "let the job cut its output files back to the backup")
    .addOption(new Option("--new-outputs", "the output files are lost: go on in new ones").conflicts("rewindOutputs"))
    .addOption(
      new Option("--check", "only verify the backup").conflicts([
        "state",
        "node",
        "cluster",
        "rewindOutputs",
        "newOutputs",
      ]),
    )
    .addHelpText("after", HELP)
    .action(restore);
}

async function restore(path: string, { state, node, cluster, ...flags }: RestoreFlags): Promise<void> {
  if (state === undefined && cluster === undefined && !flags.check)
    throw usageError("say where to, with --state DIR or --cluster URL; or only --check the backup");
  const [{ backupName, readBackupFile }, { describeBackup, notesOnRestore }, { openBackup, verifyBackup }] =
    await Promise.all([import("./backup-file.js"), import("./backup-summary.js"), import("../backup/read-backup.js")]);
  if (flags.check) {
    const contents = await verifyBackup(backupName(path), readBackupFile(path));
    logger.info([`Verified ${describeBackup(contents)}.`]);
    return;
  }
  const outputs = flags.rewindOutputs ? "rewind" : flags.newOutputs ? "new" : "keep";
  const backup = await openBackup(backupName(path), readBackupFile(path));
  const folder =
    state === undefined
      ? await (await import("../runtime/cluster/administer.js")).Cluster.use(cluster!, (opened) =>
          opened.restore(backup, outputs, flags.snapshots),
        )
      : await (await import("../runtime/folder/restore.js")).restoreFolder(backup, { state, node, outputs });
  const place = state ?? "the cluster";
  const lines = [`Restored ${describeBackup(backup)} to ${place}.`, ...notesOnRestore(folder, backup.takenMs, outputs)];
  logger.info(lines);
}
