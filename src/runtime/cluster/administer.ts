import { randomUUID } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { CutFolder } from "../../backup/cut.js";
import type { OpenBackup } from "../../backup/read-backup.js";
import { Outage } from "../../cluster/outage.js";
import { ClusterDatabase } from "../../cluster/postgres/database.js";
import { createJob, deleteJob, listJobs } from "../../cluster/postgres/jobs.js";
import { migrate, versionIn } from "../../cluster/postgres/schema.js";
import { retireAll } from "../../cluster/postgres/shards.js";
import { MillraceError } from "../../model/errors.js";
import type { Restoration } from "../../model/restoration.js";
import { printWarning } from "../conduct.js";
import { backupOfFolders } from "../folder/backup-source.js";
import { readManifest } from "../folder/manifest.js";
import { restoreFolder } from "../folder/restore.js";
import { checkIn, checkOut } from "./checkout.js";
import { ClusterJob } from "./cluster-job.js";
import { codeOf, LOGS_CODE, newShardsOf } from "./definition.js";
import { trySnapshotPlace } from "./snapshot-place.js";

/** How long a command waits for one answer. */
const PATIENCE_MS = 20_000;

/** A cluster, as a command uses it. Unlike a worker, it does not wait for a database that is away. */
export class Cluster {
  readonly #database: ClusterDatabase;
  readonly #opened: ClusterJob[] = [];
  #scratch: string | undefined;

  private constructor(database: ClusterDatabase) {
    this.#database = database;
  }

  static async use<T>(url: string, use: (cluster: Cluster) => Promise<T>): Promise<T> {
    const cluster = new Cluster(await ClusterDatabase.open(url, 2 * PATIENCE_MS));
    try {
      return await use(cluster);
    } catch (error) {
      if (!(error instanceof Outage)) throw error;
      const problem = `the cluster's database ${cluster.#database.pool.url} does not answer (${error.message})`;
      throw new MillraceError("FIX_INPUT", `${problem}; check the URL, and that the server is running`);
    } finally {
      cluster.#database.close();
      await Promise.all(cluster.#opened.map((job) => job.close()));
      if (cluster.#scratch) await rm(cluster.#scratch, { recursive: true, force: true });
    }
  }

  /** Changes nothing, even in a database that no cluster has used. */
  async names(): Promise<string[]> {
    return [...(await this.#ids()).keys()];
  }

  /** Without a name, the only one. */
  async job(name: string | undefined): Promise<ClusterJob> {
    const ids = await this.#ids();
    const id = name === undefined && ids.size === 1 ? [...ids.values()][0] : ids.get(name ?? "");
    if (id === undefined) {
      const problem = name === undefined ? "name a job with --job" : `there is no job ${JSON.stringify(name)}`;
      const has = `${this.#database.pool.url} has ${[...ids.keys()].join(", ") || "none"}`;
      throw new MillraceError("FIX_USAGE", `${problem}; ${has}`);
    }
    const job = await ClusterJob.open(this.#database, id, { warn: printWarning, patienceMs: PATIENCE_MS });
    this.#opened.push(job);
    return job;
  }

  /** The bytes of a backup. The job is not held up, and no worker takes part. */
  async backup(name: string | undefined): Promise<AsyncGenerator<Uint8Array>> {
    const [job, folder] = [await this.job(name), await this.#scratchFolder()];
    if ((await job.view()).job.code === LOGS_CODE) {
      throw new MillraceError("FIX_USAGE", 'that job is a set of logs; copy one with "millrace log archive"');
    }
    await checkOut(job, { ...job.stores, persist: (request) => request() }, folder);
    return backupOfFolders([folder]);
  }

  /** Makes a new job from a backup. Until that has ended, no worker can join it. */
  async restore(backup: OpenBackup, outputs: Restoration["outputs"], snapshots?: string): Promise<CutFolder> {
    const { pool } = this.#database;
    if (backup.folders.length > 1) {
      const problem = "the backup is of nodes that were started by hand, which a cluster cannot take over";
      throw new MillraceError("FIX_USAGE", `${problem}; restore each node with --state and --node`);
    }
    const { pipeline: name } = backup.folders[0]!.manifest;
    const taken = new MillraceError(
      "USE_OTHER_STATE",
      `${pool.url} has a job "${name}". A restore replaces nothing: run "millrace cluster remove" first`,
    );
    await migrate(pool);
    if ((await this.names()).includes(name)) throw taken;
    if (snapshots !== undefined) await trySnapshotPlace(snapshots, { warn: printWarning });
    const folder = await this.#scratchFolder();
    const restored = await restoreFolder(backup, { state: folder, node: undefined, outputs });
    const manifest = (await readManifest(folder))!;
    const definition = { manifest, snapshots };
    if (!(await createJob(pool, { id: manifest.jobId, name, definition, code: codeOf(manifest), shards: [] })))
      throw taken;
    const job = await this.job(name);
    const plan = { folder, basis: await job.view(), shards: newShardsOf(manifest), holder: randomUUID() };
    if (await checkIn(job, { ...job.stores, persist: (request) => request() }, plan)) return restored;
    throw new MillraceError("STOP_OTHER_RUN", `the job "${name}" was removed while it was being restored`);
  }

  /** Deletes a job with all of its state. It can be repeated if it is cut short. */
  async remove(name: string): Promise<void> {
    const job = await this.job(name);
    const live = (await job.view()).workers.filter(({ isLive }) => isLive).map((worker) => worker.name);
    if (live.length > 0) {
      throw new MillraceError("STOP_OTHER_RUN", `the job "${name}" has workers (${live.join(", ")}); stop them first`);
    }
    await retireAll(job.pool, job.id);
    await job.sweep();
    await deleteJob(job.pool, job.id);
  }

  async #ids(): Promise<Map<string, string>> {
    const { pool } = this.#database;
    return (await versionIn(pool, pool.query)) === 0 ? new Map() : listJobs(pool);
  }

  async #scratchFolder(): Promise<string> {
    this.#scratch = await mkdtemp(join(tmpdir(), "millrace-"));
    return join(this.#scratch, "state");
  }
}
