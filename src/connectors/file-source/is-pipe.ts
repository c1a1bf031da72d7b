import { statSync } from "node:fs";

/** True for stdin, a pipe or a device: an input that cannot be read twice. */
export function isPipe(path: string): boolean {
  if (path === "-") return true;
  try {
    const found = statSync(path);
    return !found.isFile() && !found.isDirectory();
  } catch {
    return false; // A glob, a missing file, or a partition of another kind of source.
  }
}
