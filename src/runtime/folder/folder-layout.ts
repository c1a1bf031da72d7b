import { join } from "node:path";

// The names within a state folder. state-folder.ts says in what order they are made.

export const LOCK_FOLDER = "millrace.lock";
export const MANIFEST_FILE = "millrace.json";
export const SHARDS_FOLDER = "shards";
/** Holds a restore's manifest until all of its stores are whole. */
export const RESTORING_FOLDER = "restoring";
/** Holds the record of a split or merge that is under way. */
export const MOVE_FOLDER = "millrace.move";
/** What a fresh volume or a folder made by hand may hold, and still count as empty. */
export const CLUTTER: ReadonlySet<string> = new Set(["lost+found", ".DS_Store", "Thumbs.db", ".gitkeep", ".gitignore"]);

export function shardPath(folder: string, name: string): string {
  return join(folder, SHARDS_FOLDER, name);
}
