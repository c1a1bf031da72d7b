import { resolve } from "node:path";
import { shardsIn } from "../../engine/sharding.js";
import { MillraceError } from "../../model/errors.js";
import { type ShardControl, shardMap } from "../../rpc/shards/control.js";
import { stateFailure } from "../../state/level/failures.js";
import { isRunning, readStoredJob } from "../folder/folder-reader.js";
import { reach } from "../folder/reach-job.js";
import { heldFolder, recoverFolder } from "../folder/state-folder.js";
import { moveAtRest } from "./move-at-rest.js";
import { handStartedRefusal, planMove } from "./plan-move.js";

/** Gives `use` the shards of the job that a state folder belongs to, whether it is running or not. */
export async function withShardsOf<T>(path: string, use: (shards: ShardControl) => Promise<T>): Promise<T> {
  const folder = resolve(path);
  const found = await reach(folder);
  if (!("release" in found)) {
    const { shardsAt } = await import("../../rpc/shards/client.js");
    return use(shardsAt(found.address, { token: found.token }));
  }
  try {
    return await use(await shardsAtRest(folder));
  } catch (error) {
    throw stateFailure(folder, error);
  } finally {
    await found.release();
  }
}

/** A stopped job's folder is only read, and not even locked. */
export async function listShardsOf(path: string): ReturnType<ShardControl["list"]> {
  const stored = (await isRunning(resolve(path))) ? undefined : await readStoredJob(resolve(path));
  return stored ? shardMap(stored.manifest.sharding) : withShardsOf(path, (shards) => shards.list());
}

/** Precondition: the folder's lock is held. */
async function shardsAtRest(path: string): Promise<ShardControl> {
  const found = await recoverFolder(path);
  if (!found?.begun) throw new MillraceError("FIX_INPUT", `the job in ${path} has not begun; run it with --workers N`);
  const folder = heldFolder(path, found);
  return {
    list: async () => shardMap(folder.manifest.sharding),
    async move(request) {
      const { manifest } = folder;
      if (manifest.shards.length < shardsIn(manifest.sharding).length) throw handStartedRefusal();
      const move = planMove(request, manifest);
      if (move) await moveAtRest(move, folder);
      return shardMap(folder.manifest.sharding);
    },
  };
}
