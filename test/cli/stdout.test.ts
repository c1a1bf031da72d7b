import { spawnSync } from "node:child_process";
import { closeSync, existsSync, openSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { COMMAND_PATH, millrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";

test.runIf(existsSync("/dev/full"))("a command whose answer cannot be written fails", async () => {
  const cwd = tempFolder({ "in.ndjson": "{}\n" });
  expect((await millrace("aggregate in.ndjson --state s", { cwd })).status).toBe(0);
  const full = openSync("/dev/full", "w");
  onTestFinished(() => closeSync(full));
  const args = [COMMAND_PATH, ..."shard list --json --state s".split(" ")];
  const { status, stderr } = spawnSync(process.execPath, args, { cwd, stdio: ["ignore", full, "pipe"] });
  expect([status, String(stderr)]).toEqual([1, expect.stringContaining("cannot write to stdout")]);
});
