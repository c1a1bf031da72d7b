import { createReadStream } from "node:fs";
import { readdir, readFile, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { codeOf, DRAFT_SUFFIX, makeFolder, replaceFile, syncFolder } from "../../state/level/durable-files.js";
import { takeLock } from "../../state/level/folder-lock.js";
import type { ObjectStore } from "./object-store.js";

const READ_BYTES = 1 << 20;

export function folderStore(root: string): ObjectStore {
  let lock: { release(): Promise<void> } | undefined;
  async function* chunksOf(path: string): AsyncGenerator<Buffer> {
    yield* createReadStream(path, { highWaterMark: READ_BYTES });
  }
  return {
    locate: (name) => join(root, name),
    async put(name, content): Promise<void> {
      await makeFolder(dirname(join(root, name)));
      await replaceFile(join(root, name), content);
    },
    get: (name) => readFile(join(root, name)).catch(ifMissing(undefined)),
    read: (name) => stat(join(root, name)).then(() => chunksOf(join(root, name)), ifMissing(undefined)),
    async list(folder): Promise<string[]> {
      const names = await readdir(join(root, folder)).catch(ifMissing<string[]>([]));
      return names.filter((name) => !name.endsWith(DRAFT_SUFFIX)).sort();
    },
    delete: (name) => rm(join(root, name)).then(() => syncFolder(dirname(join(root, name))), ifMissing(undefined)),
    async claim(): Promise<void> {
      lock = await takeLock(join(root, ".lock"));
    },
    close: async () => lock?.release(),
  };
}

function ifMissing<Instead>(instead: Instead): (error: unknown) => Instead {
  return (error) => {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return instead;
    throw error;
  };
}
