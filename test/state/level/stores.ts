import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { createLevelStore, openLevelStore } from "../../../src/state/level/level-store.js";
import { tempFolder } from "../../support/temp-folder.js";

/** Forty such rows fill more than two blocks of the log. */
export const ROW_BYTES = 2000;

export const bytes = (text: string) => Buffer.from(text);
export const put = (key: string, value: string | Uint8Array) => ({ key: bytes(key), value: Buffer.from(value) });
/** Bytes that do not compress, the same in every run. */
export const noise = (seed: unknown, outputLength: number) =>
  createHash("shake128", { outputLength }).update(String(seed)).digest();

export async function open(folder: string) {
  const store = await openLevelStore(folder);
  onTestFinished(() => store.close());
  return store;
}

export async function newStore() {
  const folder = join(tempFolder(), "store");
  await createLevelStore(folder);
  return { folder, store: await open(folder) };
}

/** A closed store whose log holds one commit for each row. */
export async function storeInLog(commits: number, rowBytes = ROW_BYTES) {
  const { folder, store } = await newStore();
  for (let n = 0; n < commits; n++) await store.commit([put(`row ${n}`, noise(n, rowBytes))]);
  await store.close();
  return folder;
}

/** The same, after a restart has moved the rows into a table. */
export async function storeInTable(commits: number) {
  const folder = await storeInLog(commits);
  await (await open(folder)).close();
  return folder;
}

/** The path of the last file whose name matches. */
export function fileOf(folder: string, pattern: RegExp): string {
  const names = readdirSync(folder).filter((name) => pattern.test(name));
  return join(folder, names.sort().at(-1)!);
}

export function flipBit(path: string, offset: number, bit = 0) {
  const content = readFileSync(path);
  content[offset < 0 ? content.length + offset : offset] ^= 1 << bit;
  writeFileSync(path, content, { flag: "r+" });
}

/** Every file's hash, but for the lock and LevelDB's diary, which trying the lock rewrites. */
export function contentsOf(folder: string) {
  const names = readdirSync(folder, { recursive: true, encoding: "utf8" });
  const data = names.filter((name) => !/millrace\.lock|LOG/.test(name) && statSync(join(folder, name)).isFile());
  const hash = (name: string) =>
    createHash("sha1")
      .update(readFileSync(join(folder, name)))
      .digest("hex");
  return Object.fromEntries(data.map((name) => [name, hash(name)]));
}

export const canLimitFileSize = (() => {
  try {
    execFileSync("prlimit", ["--version"]);
    return true;
  } catch {
    return false;
  }
})();

/** While `work` runs, this test process can make no file longer than the limit, as if the disk were full there. */
export async function withFileSizeLimit(limitBytes: number, work: () => Promise<unknown>) {
  const limit = (soft: number | string) => execFileSync("prlimit", [`--pid=${process.pid}`, `--fsize=${soft}:`]);
  limit(limitBytes);
  try {
    await work();
  } finally {
    limit("unlimited");
  }
}
