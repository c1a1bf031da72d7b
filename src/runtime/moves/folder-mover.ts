import type { StateFolder } from "../folder/state-folder.js";
import type { Crew } from "./crew.js";
import type { Mover } from "./resharder.js";

/** A node that was started by hand has no crew. What makes a move is loaded only for one. */
export function folderMover(folder: StateFolder, crew: Crew | undefined): Mover {
  return {
    manifest: () => folder.manifest,
    pidOf: (shard) => (crew ? (crew.pidOf(shard) ?? 0) : folder.manifest.shards.includes(shard) ? process.pid : 0),
    async prepare(): Promise<void> {
      if (!crew) throw (await import("./plan-move.js")).handStartedRefusal();
      await folder.begin();
    },
    check: (move) => crew!.check(move),
    make: async (move, signal) => (await import("./move-in-folder.js")).moveInFolder(move, folder, crew!, signal),
  };
}
