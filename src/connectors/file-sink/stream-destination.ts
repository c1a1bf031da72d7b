import { createWriteStream, fstatSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import type { Writable } from "node:stream";
import type { Destination } from "./destination.js";

const STANDARD_STREAMS = new Map<string, 1 | 2>([
  ["-", 1],
  ["/dev/stdout", 1],
  ["/dev/fd/1", 1],
  ["/dev/stderr", 2],
  ["/dev/fd/2", 2],
]);

/** True for what can only be appended to. A descriptor counts even if it leads to a file: its opener owns that. */
export function isStream(path: string): boolean {
  if (STANDARD_STREAMS.has(path) || /^\/(dev|proc\/self)\/fd\/\d+$/.test(path)) return true;
  const found = statSync(path, { throwIfNoEntry: false });
  return found !== undefined && !found.isFile() && !found.isDirectory();
}

/** Stdout, a pipe or a device. `append` waits until the system has taken the bytes, which holds the job back. */
export async function openStream(path: string): Promise<Destination> {
  const fd = STANDARD_STREAMS.get(path);
  if (fd === undefined) {
    const handle = await open(path, "a");
    return { append: (lines) => handle.appendFile(lines), close: () => handle.close() };
  }
  const stream = standardStream(fd);
  // A failure reaches the write's callback. It is also an event, which with no listener would end the process.
  const ignore = (): void => {};
  stream.on("error", ignore);
  return {
    append: (lines) => new Promise((done, fail) => stream.write(lines, (error) => (error ? fail(error) : done()))),
    async close() {
      await new Promise(setImmediate); // The event follows the callback.
      stream.off("error", ignore);
    },
  };
}

function standardStream(fd: 1 | 2): Writable {
  // Redirected to a file, `process.stdout` overlooks a write that a full disk cut short.
  if (fstatSync(fd).isFile()) return createWriteStream("", { fd, autoClose: false });
  return fd === 1 ? process.stdout : process.stderr;
}
