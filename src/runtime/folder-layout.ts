import { dirname, join } from "node:path";

// The names within a state folder. state-folder.ts says in what order they are made.

export const LOCK_FOLDER = "millrace.lock";
export const SHARDS_FOLDER = "shards";
/** Holds a restore's manifest until all of its stores are whole. */
export const RESTORING_FOLDER = "restoring";
/** What a fresh volume or a folder made by hand may hold, and still count as empty. */
export const CLUTTER: ReadonlySet<string> = new Set(["lost+found", ".DS_Store", "Thumbs.db", ".gitkeep", ".gitignore"]);

export function shardPath(folder: string, name: string): string {
  return join(folder, SHARDS_FOLDER, name);
}

/** The state folder that a shard's store lies in. */
export function folderOfShard(path: string): string {
  return dirname(dirname(path));
}
