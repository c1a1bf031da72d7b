import { mkdir, open, rename, writeFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";

/** The `code` of a system error, or of one from `level`. */
export function codeOf(error: unknown): string | undefined {
  return (error as { code?: string } | undefined)?.code;
}

/** Makes the folder's list of names survive a power cut, which syncing its files does not promise. */
export async function syncFolder(folder: string): Promise<void> {
  if (process.platform === "win32") return; // It has no such call.
  const handle = await open(folder, "r");
  try {
    await handle.sync();
  } catch (error) {
    // Some network and FUSE file systems sync only files.
    if (codeOf(error) !== "EINVAL" && codeOf(error) !== "ENOTSUP") throw error;
  } finally {
    await handle.close();
  }
}

/** Creates the folder and its missing parents, durably. */
export async function makeFolder(folder: string): Promise<void> {
  const path = resolve(folder);
  const outermost = await mkdir(path, { recursive: true });
  if (outermost === undefined) return;
  for (let made = path; made.length >= outermost.length; made = dirname(made)) await syncFolder(dirname(made));
}

/** What `replaceFile` adds to a name while it writes. A crash may leave such a file behind. */
export const DRAFT_SUFFIX = ".draft";

/** After a crash at any instant, the file is either as it was or holds all of `content`. */
export async function replaceFile(
  path: string,
  content: string | Uint8Array | AsyncIterable<Uint8Array>,
): Promise<void> {
  const draft = await open(path + DRAFT_SUFFIX, "w");
  try {
    await writeFile(draft, content);
    await draft.datasync();
  } finally {
    await draft.close();
  }
  await rename(path + DRAFT_SUFFIX, path);
  await syncFolder(dirname(path));
}
