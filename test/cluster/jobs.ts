import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { signal, waitUntil, workersOf } from "../../scripts/faults/processes.js";
import { LIBRARY_URL, linesOf, type RunningCommand } from "../support/command.js";

export const KEYS = Array.from({ length: 40 }, (_, n) => `k${n}`);
export const ONE_OF_EACH = KEYS.map((key) => `{"key":"${key}"}\n`).join("");

/** A pipeline file that counts in.ndjson by key. `onRecord` runs first in the handler, with `key` in scope. */
export function counterPipeline({ onRecord = "", source = "{}", node = "undefined" } = {}): string {
  return `import * as fs from "node:fs";
    import { computation, fileSink, fileSource, pipeline } from "${LIBRARY_URL}";
    const app = pipeline("counter");
    app
      .read("in", fileSource("in.ndjson", ${source}))
      .keyBy((value) => value.key)
      .process("count", computation({ processRecord(ctx, { key }) {
        ${onRecord};
        ctx.state.set((ctx.state.get() ?? 0) + 1);
        ctx.produce({ key, count: ctx.state.get() });
      } }), { node: ${node} })
      .write("out", fileSink("out.ndjson"));
    export default app;`;
}

/** What the counter writes for `rounds` copies of `ONE_OF_EACH`, sorted. */
export function counts(rounds: number): string[] {
  const ofKey = (key: string) => Array.from({ length: rounds }, (_, n) => `{"key":"${key}","count":${n + 1}}`);
  return KEYS.flatMap(ofKey).sort();
}

export function sortedLines(cwd: string, name = "out.ndjson"): string[] {
  return existsSync(join(cwd, name)) ? linesOf(readFileSync(join(cwd, name), "utf8")).sort() : [];
}

/** Fails with the command's messages if it ends first. */
export async function whileRunning(run: RunningCommand, what: string, holds: () => boolean): Promise<void> {
  await waitUntil(what, () => holds() || run.child.exitCode !== null);
  expect(holds() || run.child.exitCode === null, run.printed.stderr).toBe(true);
}

export async function signalWorker(run: RunningCommand, shard: string, name: NodeJS.Signals): Promise<void> {
  const signalled = () => workersOf(run.child.pid!, shard).some((pid) => signal(pid, name));
  await waitUntil(`the worker for ${shard}`, () => run.child.exitCode !== null || signalled());
  expect(run.child.exitCode, run.printed.stderr).toBeNull();
}
