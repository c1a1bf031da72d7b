import { readdirSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { type InputFile, isMissing, STDIN, statInput, unreadable } from "./input-file.js";

export interface Listing {
  /** Each file once, however often and by whatever names it was given. */
  readonly files: readonly InputFile[];
  /** The paths that named nothing. */
  readonly missing: readonly string[];
  /** The folders and globs that hold no file. */
  readonly empty: readonly string[];
  /** The folders inside folders, which are not read. */
  readonly subfolders: readonly string[];
  /** True when a folder or glob may bring new files. */
  readonly open: boolean;
}

/** The files that the user's paths mean at this moment: in the order given, and by name within a folder or glob. */
export async function listFiles(paths: readonly string[]): Promise<Listing> {
  const files = new Map<string, InputFile>();
  const listing = { missing: [] as string[], empty: [] as string[], subfolders: [] as string[], open: false };
  const folders = new Map<string, string>();
  const add = (file: InputFile): unknown => files.has(file.id) || files.set(file.id, file);

  for (const path of paths) {
    const found = path === "-" ? STDIN : statInput(stablePath(path, folders), path);
    if (typeof found === "object") add(found);
    else if (!found && !/[*?[{]/.test(path)) listing.missing.push(path);
    else {
      listing.open = true;
      let count = 0;
      for (const shown of found ? namesIn(path).map((name) => join(path, name)) : await matchesOf(path)) {
        const file = statInput(stablePath(shown, folders), shown);
        if (file === "folder") listing.subfolders.push(shown);
        else if (file && !file.pipe && add(file)) count++;
      }
      if (count === 0) listing.empty.push(path);
    }
  }
  return { ...listing, files: [...files.values()] };
}

/** The regular files in the folder of `path`, where rotation leaves the file that was there before. */
export function filesBeside(path: string, shown: string): InputFile[] {
  return namesIn(dirname(path))
    .map((name) => statInput(join(dirname(path), name), join(dirname(shown), name)))
    .filter((file): file is InputFile => typeof file === "object" && !file.pipe);
}

/** A link in the last step is kept, so that `current.log` stays one partition when it is pointed at a new file. */
export function stablePath(path: string, realFolders = new Map<string, string>()): string {
  const folder = dirname(path);
  try {
    if (!realFolders.has(folder)) realFolders.set(folder, realpathSync.native(folder));
    return join(realFolders.get(folder)!, basename(path));
  } catch (error) {
    if (isMissing(error)) return path;
    throw unreadable(path, error);
  }
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder)
      .filter((name) => !name.startsWith("."))
      .sort(byName);
  } catch (error) {
    if (isMissing(error)) return [];
    throw unreadable(folder, error);
  }
}

async function matchesOf(pattern: string): Promise<string[]> {
  const { glob } = await import("tinyglobby");
  const posix = process.platform === "win32" ? pattern.replaceAll("\\", "/") : pattern;
  return (await glob(posix, { expandDirectories: false, absolute: /^(?:\/|\w:)/.test(posix) })).sort(byName);
}

/** By code unit, which unlike a locale's order is the same on every machine. */
function byName(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}
