import { join, resolve } from "node:path";
import { MillraceError } from "../../model/errors.js";
import { openLevelStore } from "../../state/level/level-store.js";
import type { Store } from "../../state/store.js";
import { isRunning, readStoredJob, withClones } from "../folder/folder-reader.js";
import type { Manifest, StoredStage } from "../folder/manifest.js";
import type { StoredJob } from "../upgrade/staging.js";
import { cloneWhenFree } from "../upgrade/upgrade-folder.js";
import { StoppedShard } from "./stopped-shard.js";

/** A job's state, read without its code. Each store is cloned when it is first needed, so none is ever written to. */
export class StoppedJob {
  readonly manifest: Manifest;
  readonly #stored: StoredJob;
  readonly #clones: string;
  readonly #stores: Store[] = [];
  readonly #shards = new Map<string, StoppedShard>();

  private constructor(stored: StoredJob, clones: string) {
    this.manifest = stored.manifest;
    this.#stored = stored;
    this.#clones = clones;
  }

  static async read<T>(path: string, use: (job: StoppedJob) => Promise<T>): Promise<T> {
    const folder = resolve(path);
    if (await isRunning(folder)) {
      const ask = `ask it with "millrace status --state ${path}" or "millrace get --state ${path}", if it runs with --listen`;
      throw new MillraceError("STOP_OTHER_RUN", `a job is running on ${path}, and inspect reads a stopped one; ${ask}`);
    }
    const stored = await readStoredJob(folder);
    if (!stored)
      throw new MillraceError(
        "USE_OTHER_STATE",
        `${path} holds no job's state; name the folder that --state was given`,
      );
    return withClones(folder, async (clones) => {
      const job = new StoppedJob(stored, clones);
      try {
        return await use(job);
      } finally {
        await Promise.all(job.#stores.map((store) => store.close()));
      }
    });
  }

  /** Those of the job's stages that have their state in this folder, and not in another node's. */
  get stages(): StoredStage[] {
    return this.manifest.stages.filter(({ place }) => this.manifest.shards.includes(place[0]!));
  }

  stage(name: string): StoredStage {
    const stage = this.stages.find((other) => other.name === name);
    if (stage) return stage;
    const names = this.stages.map((other) => `"${other.name}"`).join(", ");
    throw new MillraceError("FIX_USAGE", `this folder has no stage "${name}"; it has ${names}`);
  }

  async shard(name: string): Promise<StoppedShard> {
    let shard = this.#shards.get(name);
    if (!shard) {
      const clone = join(this.#clones, name);
      await cloneWhenFree(this.#stored.storePath(name), clone, "temporary");
      const store = await openLevelStore(clone);
      this.#stores.push(store);
      await this.#stored.catchUp(name, store);
      shard = await StoppedShard.open(name, store);
      this.#shards.set(name, shard);
    }
    return shard;
  }

  async shards(): Promise<ReadonlyMap<string, StoppedShard>> {
    for (const name of this.manifest.shards) await this.shard(name);
    return this.#shards;
  }
}
