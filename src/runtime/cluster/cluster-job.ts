import type { Blobs } from "../../cluster/commits/commit-log.js";
import type { Original } from "../../cluster/commits/copy.js";
import { objectBlobs } from "../../cluster/commits/object-blobs.js";
import type { Registry, View } from "../../cluster/members/registry.js";
import { persistUntil } from "../../cluster/outage.js";
import type { ClusterDatabase } from "../../cluster/postgres/database.js";
import type { DatabasePool } from "../../cluster/postgres/pool.js";
import { deleteShard, retiredShards } from "../../cluster/postgres/shards.js";
import type { ObjectStore, StoreOptions } from "../../connectors/archive/object-store.js";
import { openObjectStore } from "../../connectors/archive/open-store.js";
import { MillraceError } from "../../model/errors.js";
import { systemClock } from "../system-clock.js";
import type { JobDefinition } from "./definition.js";

/** One job of a cluster: its rows, its shards' logs and their snapshots. */
export class ClusterJob {
  readonly id: string;
  readonly pool: DatabasePool;
  readonly registry: Registry<JobDefinition>;
  readonly #database: ClusterDatabase;
  #blobs: Blobs;
  #objects: ObjectStore | undefined;

  private constructor(database: ClusterDatabase, id: string) {
    this.id = id;
    this.pool = database.pool;
    this.registry = database.registryOf(id);
    this.#database = database;
    this.#blobs = database.blobs;
  }

  /** `options` are for S3, if the job keeps its snapshots there. */
  static async open(database: ClusterDatabase, id: string, options: StoreOptions): Promise<ClusterJob> {
    const job = new ClusterJob(database, id);
    const { snapshots } = (await job.view()).job.definition;
    if (snapshots !== undefined) {
      job.#objects = await openObjectStore(snapshots, options);
      job.#blobs = objectBlobs(job.#objects);
    }
    return job;
  }

  get stores(): Pick<Original, "log" | "blobs"> {
    return { log: this.#database.log, blobs: this.#blobs };
  }

  /** With requests that wait out an outage, until the signal aborts. */
  original(signal: AbortSignal): Original {
    return { ...this.stores, persist: persistUntil(signal, systemClock) };
  }

  async view(): Promise<View<JobDefinition>> {
    const view = await this.registry.view();
    if (!view) throw new MillraceError("USE_OTHER_STATE", "the job has been removed from the cluster");
    return view;
  }

  /** Deletes the shards that have been retired. Each row goes last, so a sweep that is cut short can be repeated. */
  async sweep(): Promise<void> {
    for (const shard of await retiredShards(this.pool, this.id)) {
      await this.#blobs.remove(shard);
      await deleteShard(this.pool, shard);
    }
  }

  async close(): Promise<void> {
    await this.#objects?.close();
  }
}
