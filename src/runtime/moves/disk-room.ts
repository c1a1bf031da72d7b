import { statSync } from "node:fs";
import { readdir, statfs } from "node:fs/promises";
import { join } from "node:path";
import { MillraceError } from "../../model/errors.js";
import { shardPath } from "../folder/folder-layout.js";

/** Throws unless these shards' stores fit on their disk once more. A copy that filled it would stop the job. */
export async function requireRoom(folder: string, shards: readonly string[]): Promise<void> {
  let neededBytes = 0;
  for (const store of shards.map((shard) => shardPath(folder, shard))) {
    // A compaction may delete a file meanwhile.
    for (const name of await readdir(store))
      neededBytes += statSync(join(store, name), { throwIfNoEntry: false })?.size ?? 0;
  }
  const { bavail, bsize, blocks } = await statfs(folder);
  // Some network file systems give no sizes.
  if (blocks === 0 || bavail * bsize >= neededBytes) return;
  const [needed, free] = [neededBytes, bavail * bsize].map((bytes) => Math.ceil(bytes / 1e6));
  const problem = `the copy needs ${needed} MB, and the disk of ${folder} has ${free} MB free`;
  throw new MillraceError("FREE_DISK", `${problem}; free some space, and try again`);
}
