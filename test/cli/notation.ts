import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { jsonLinesOf, millrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";

const ORIGIN_MS = Date.UTC(2026, 0, 1);
export const STACK_FRAME = /^\s+at .*:\d+:\d+\)?$/m;

/** A number is seconds into 2026. */
export const iso = (time) =>
  new Date(typeof time === "number" ? ORIGIN_MS + Math.round(time * 1000) : time).toISOString();
export const text = (...rows) => rows.map((row) => `${typeof row === "string" ? row : JSON.stringify(row)}\n`).join("");
export const eventsAt = (...times) => text(...times.map((time) => ({ ts: iso(time) })));
/** A window's result; a number stands for its count. */
export const window = (start, end, columns) => ({
  start: iso(start),
  end: iso(end),
  ...(typeof columns === "number" ? { count: columns } : columns),
});

/** A folder of files in which `millrace aggregate` is run, once or several times. */
export function folderWith(files = {}) {
  const cwd = tempFolder(files);
  const read = (name) => readFileSync(join(cwd, name), "utf8");
  async function run(args, status, stdin = undefined) {
    const outcome = await millrace(["aggregate", ...(Array.isArray(args) ? args : args.split(" "))], { cwd, stdin });
    expect(outcome.status, outcome.stderr).toBe(status);
    expect(outcome.stderr).not.toMatch(STACK_FRAME);
    return outcome;
  }
  return {
    cwd,
    read,
    run,
    rowsIn: (name) => jsonLinesOf(read(name)),
    append: (name, content) => appendFileSync(join(cwd, name), content),
    /** Expects exactly these results, in any order, and returns the summary. */
    async expectRows(args, rows) {
      const { stdout, stderr } = await run(args, 0);
      expect(inOrder(jsonLinesOf(stdout))).toEqual(inOrder(rows));
      return stderr;
    },
    /** Expects a failure with this status, and returns its message. */
    failure: async (args, status = 1) => (await run(args, status)).stderr,
  };
}

function inOrder(rows) {
  const sortKey = (row) => JSON.stringify(Object.entries(row).sort());
  return rows.toSorted((a, b) => (sortKey(a) < sortKey(b) ? -1 : 1));
}
