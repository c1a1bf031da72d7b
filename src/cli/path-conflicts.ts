import { type BigIntStats, fstatSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { listFiles } from "../connectors/file-source/list-files.js";
import { MANIFEST_FILE } from "../runtime/folder/folder-layout.js";
import { systemOf } from "./aggregate-urls.js";
import { usageError } from "./exit.js";

/** Where a path leads, whether or not anything is there yet. */
interface Place {
  readonly realPath: string;
  /** The same for every name of one existing file. */
  readonly id: string;
}

/** Samples of what a state folder comes to hold, to try against globs. */
const STATE_FILES = [MANIFEST_FILE, ...["CURRENT", "000003.log", "000005.ldb"].map((name) => `shards/main.0/${name}`)];
const MOST_LINKS = 40;

/**
 * Refuses a job that would write over its input, read its own output, or write two outputs to one place.
 * `outputs` holds paths by the flags that named them.
 */
export async function refusePathConflicts(
  inputs: readonly string[],
  outputs: Readonly<Record<string, string | undefined>>,
  state: string | undefined,
): Promise<void> {
  const statePath = state === undefined ? undefined : realPathOf(state);
  const written: (Place & { readonly flag: string; readonly shown: string })[] = [];
  for (const [flag, path] of Object.entries(outputs)) {
    if (path === undefined || (path !== "-" && statOf(path)?.isCharacterDevice())) continue;
    if (systemOf(path) !== "file") {
      await refuseLoop(inputs, flag, path);
      continue;
    }
    const place = placeOf(path, 1);
    const other = written.find(({ id }) => id === place.id);
    if (other) {
      throw usageError(
        `${other.flag} and ${flag} would both write to ${path === "-" ? "stdout" : path}; give each its own file`,
      );
    }
    const shown = path === "-" ? "the file that stdout goes to" : `${flag} ${path}`;
    if (statePath !== undefined && path !== "-" && isWithin(place.realPath, statePath)) {
      throw usageError(`${shown} is in the --state folder, which is Millrace's alone; write it elsewhere`);
    }
    written.push({ ...place, flag, shown });
  }

  for (const input of inputs.filter((path) => systemOf(path) === "file")) {
    const reads = await readerOf(input);
    const output = written.find(reads);
    if (output) {
      const problem = `${output.shown} would also be read as input, from ${input === "-" ? "stdin" : input}`;
      throw usageError(`${problem}; write it elsewhere, or name the input more narrowly`);
    }
    if (statePath !== undefined && STATE_FILES.some((name) => reads(placeOf(join(statePath, name), 0)))) {
      const problem = `the files of --state ${state} would be read as input, from ${input}`;
      throw usageError(`${problem}; keep the state elsewhere, or name the input more narrowly`);
    }
  }
}

async function refuseLoop(inputs: readonly string[], flag: string, url: string): Promise<void> {
  for (const input of inputs.filter((path) => systemOf(path) === systemOf(url))) {
    if (systemOf(url) === "kafka" ? sharesTopic(input, url) : await readsObjectsOf(input, url)) {
      throw usageError(`${flag} ${url} would also be read as input, from ${input}; write it elsewhere`);
    }
  }
}

async function readsObjectsOf(input: string, folder: string): Promise<boolean> {
  const [{ select }, { folderPrefix, parseS3Url }] = await Promise.all([
    import("../connectors/s3/selection.js"),
    import("../connectors/s3/location.js"),
  ]);
  const [selection, { bucket, key }] = [select(input), parseS3Url(folder)];
  return selection.bucket === bucket && selection.has(`${folderPrefix(key)}part-1.ndjson`);
}

function sharesTopic(input: string, output: string): boolean {
  const topicsOf = (url: string): string[] => {
    const [brokers = "", topics = ""] = url.slice("kafka://".length).split(/[/?]/);
    return brokers.split(",").flatMap((broker) => topics.split(",").map((topic) => `${broker}/${topic}`));
  };
  return topicsOf(input).some((topic) => topicsOf(output).includes(topic));
}

/** Tells whether an input path means a place now, or will once a file is there. */
async function readerOf(input: string): Promise<(place: Place) => boolean> {
  const stats = input === "-" ? undefined : statOf(input);
  const own = placeOf(input, 0);
  // Stdin and stdout may share a terminal or a socket, and neither reads the other.
  if (input === "-" || (stats && !stats.isDirectory())) return ({ id }) => id !== "-" && id === own.id;

  const ids = new Set([own.id, ...(await listFiles([input])).files.map(({ path }) => placeOf(path, 0).id)]);
  const matches = stats
    ? (path: string) => dirname(path) === own.realPath && !isHidden(path)
    : await globMatcher(input);
  return ({ id, realPath }) => ids.has(id) || (realPath !== "-" && matches(realPath));
}

async function globMatcher(pattern: string): Promise<(realPath: string) => boolean> {
  const { default: picomatch } = await import("picomatch");
  const { base, glob } = picomatch.scan(pattern.replaceAll(sep, "/"), { unescape: true });
  if (glob === "") return () => false;
  const [folder, isMatch] = [realPathOf(base), picomatch(glob)];
  return (path) => isWithin(path, folder) && isMatch(relative(folder, path).replaceAll(sep, "/"));
}

/** `-` stands for the descriptor `standardFd`, which the shell may have pointed at a file. */
function placeOf(path: string, standardFd: 0 | 1): Place {
  const stats = path === "-" ? fstatSync(standardFd, { bigint: true }) : statOf(path);
  const realPath = path === "-" ? path : realPathOf(path);
  return { realPath, id: stats?.isFile() ? `${stats.dev}:${stats.ino}` : realPath };
}

/** Follows the links in as much of the path as exists, and one that leads to a file yet to be made. */
function realPathOf(path: string, links = 0): string {
  const absolute = resolve(path);
  const real = attempt(() => realpathSync.native(path));
  if (real !== undefined || absolute === dirname(absolute)) return real ?? absolute;
  const folder = realPathOf(dirname(absolute), links);
  const target = links < MOST_LINKS ? attempt(() => readlinkSync(absolute)) : undefined;
  return target === undefined ? join(folder, basename(absolute)) : realPathOf(resolve(folder, target), links + 1);
}

function statOf(path: string): BigIntStats | undefined {
  return attempt(() => statSync(path, { bigint: true }));
}

/** A path that cannot be examined conflicts with nothing; the source or sink that opens it will say what is wrong. */
function attempt<T>(examine: () => T): T | undefined {
  try {
    return examine();
  } catch {
    return undefined;
  }
}

function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

function isHidden(path: string): boolean {
  return basename(path).startsWith(".");
}
