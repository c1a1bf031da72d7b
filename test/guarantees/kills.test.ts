import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { shortTurns } from "../faults/short-turns.js";
import { LIBRARY_URL, linesOf, millrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";

const IDS = Array.from({ length: 30_000 }, (_, id) => id);

/** Whoever first comes to the last record is killed there. */
const PIPELINE = `
import { existsSync, writeFileSync } from "node:fs";
import { computation, fileSink, fileSource, pipeline } from "${LIBRARY_URL}";

const app = pipeline("kills");
app
  .read("ids", fileSource(["a.ndjson", "b.ndjson"]))
  .keyBy(({ id }) => id % 999)
  .process("pass", computation({
    processRecord(ctx, { value: { id } }) {
      if (id === ${IDS.at(-1)} && !existsSync("died")) {
        writeFileSync("died", "");
        process.kill(process.pid, "SIGKILL");
      }
      ctx.produce(id);
    },
  }))
  .write("out", fileSink("out.ndjson"));
export default app;
`;

/** Runs the job on two workers, one of which dies, and returns the ids that were written. */
async function idsAfterKill(guarantee) {
  const half = (odd) => IDS.flatMap((id) => (id % 2 === odd ? `{"id":${id}}\n` : [])).join("");
  const cwd = tempFolder({ "job.mjs": PIPELINE, "a.ndjson": half(0), "b.ndjson": half(1) });
  const args = `run job.mjs --state state --guarantee ${guarantee} --workers 2`;
  const { status, stderr } = await millrace(args, { cwd, env: shortTurns() });
  expect(status, stderr).toBe(0);
  expect(stderr).toContain("killed by SIGKILL; restarting it");
  return linesOf(readFileSync(join(cwd, "out.ndjson"), "utf8")).map(Number);
}

test("at-least-once loses nothing to kill -9", { timeout: 120_000 }, async () => {
  const ids = new Set(await idsAfterKill("at-least-once"));
  expect(IDS.filter((id) => !ids.has(id))).toEqual([]);
  expect(ids.size).toBe(IDS.length);
});

test("at-most-once repeats nothing after kill -9", { timeout: 120_000 }, async () => {
  const ids = await idsAfterKill("at-most-once");
  expect(ids.length).toBeGreaterThan(0);
  expect(new Set(ids.filter((id) => id in IDS)).size).toBe(ids.length);
});
