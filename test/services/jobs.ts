import { join } from "node:path";
import { expect } from "vitest";
import { millrace, PROJECT_ROOT, startMillrace } from "../support/command.js";

export const examplePath = (name) => join(PROJECT_ROOT, "examples/services", name);
export const ndjson = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");

/** Runs an example on the state folder `state` of `cwd`, and resolves once it listens. */
export async function startExample(name, cwd, ...flags) {
  const job = startMillrace(["run", examplePath(name), "--state", "state", ...flags], { cwd });
  await expect.poll(() => job.printed.stderr, { timeout: 45_000 }).toMatch(/listening on \S+\n/);
  return {
    address: /listening on (\S+)/.exec(job.printed.stderr)[1],
    call: (words, stdin) => millrace(`${words} --state state`, { cwd, stdin }),
    async kill() {
      job.child.kill("SIGKILL");
      await job.outcome;
    },
  };
}
