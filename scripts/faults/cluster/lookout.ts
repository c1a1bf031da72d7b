import { setTimeout as sleep } from "node:timers/promises";
import type { View } from "../../../src/cluster/members/registry.js";
import { Outage } from "../../../src/cluster/outage.js";
import { ClusterDatabase } from "../../../src/cluster/postgres/database.js";
import { listJobs } from "../../../src/cluster/postgres/jobs.js";
import { versionIn } from "../../../src/cluster/postgres/schema.js";

const PATIENCE_MS = 60_000;
const POLL_MS = 40;

/** Reads the only job of a cluster's database, as its workers do. */
export class Lookout {
  readonly #database: ClusterDatabase;
  readonly #check: () => void;
  #job: string | undefined;

  private constructor(database: ClusterDatabase, check: () => void) {
    this.#database = database;
    this.#check = check;
  }

  /** `check` throws when there is no point in waiting any longer. */
  static async open(url: string, check: () => void): Promise<Lookout> {
    return new Lookout(await ClusterDatabase.open(url, 10_000), check);
  }

  /** Resolves with what `find` first makes of a view, other than undefined or false. */
  async until<T>(what: string, find: (view: View) => T | undefined | false): Promise<T> {
    const deadline = performance.now() + PATIENCE_MS;
    for (;;) {
      this.#check();
      const view = await this.#view().catch((error: unknown) =>
        error instanceof Outage ? undefined : Promise.reject(error),
      );
      const found = view && find(view);
      if (found !== undefined && found !== false) return found;
      if (performance.now() > deadline) {
        throw new Error(`waited ${PATIENCE_MS / 1000}s in vain for ${what}\n${view ? sketch(view) : "no view"}`);
      }
      await sleep(POLL_MS);
    }
  }

  close(): void {
    this.#database.close();
  }

  async #view(): Promise<View | undefined> {
    const { pool } = this.#database;
    if (!this.#job && (await versionIn(pool, pool.query)) > 0) [this.#job] = (await listJobs(pool)).values();
    return this.#job ? this.#database.registryOf(this.#job).view() : undefined;
  }
}

function sketch({ job, workers, shards }: View): string {
  const lines = [
    ...workers.map(
      ({ name, isLive, id }) => `${name} ${id}${isLive ? "" : " dead"}${id === job.leader ? " leads" : ""}`,
    ),
    ...shards.map((shard) => JSON.stringify(shard)),
  ];
  return workers.reduce((text, { id }) => text.replaceAll(id, id.slice(0, 4)), lines.join("\n"));
}
