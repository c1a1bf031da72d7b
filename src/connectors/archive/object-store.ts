import { readdir, readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { codeOf, DRAFT_SUFFIX, makeFolder, replaceFile } from "../../state/level/durable-files.js";

/** Where an archive is kept. It asks no more than S3 gives: whole objects, by names that are divided by `/`. */
export interface ObjectStore {
  /** The object as messages show it. */
  locate(name: string): string;
  /** Durable once it resolves. After a crash, the object is as it was or has all of `content`. */
  put(name: string, content: Uint8Array): Promise<void>;
  /** Undefined if there is none. */
  get(name: string): Promise<Buffer | undefined>;
  /** In order, the last parts of the names that are directly under `folder`. */
  list(folder: string): Promise<string[]>;
}

export function folderStore(root: string): ObjectStore {
  return {
    locate: (name) => join(root, name),
    async put(name, content): Promise<void> {
      await makeFolder(dirname(join(root, name)));
      await replaceFile(join(root, name), content);
    },
    get: (name) => readFile(join(root, name)).catch(ifMissing(undefined)),
    async list(folder): Promise<string[]> {
      const names = await readdir(join(root, folder)).catch(ifMissing<string[]>([]));
      return names.filter((name) => !name.endsWith(DRAFT_SUFFIX)).sort();
    },
  };
}

function ifMissing<Instead>(instead: Instead): (error: unknown) => Instead {
  return (error) => {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return instead;
    throw error;
  };
}
