import { createReadStream, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createGunzip } from "node:zlib";
import { expect, test } from "vitest";
import { openBackup } from "../../src/backup/read-backup.js";
import { restoreFolder } from "../../src/runtime/folder/restore.js";
import { linesOf, millrace } from "../support/command.js";
import { aggregateAnswer } from "./answers.js";
import { AGGREGATE, csvOf, EVENTS } from "./jobs.js";
import { copyOfStored, finishLogs, finishOperators, finishService } from "./stored.js";

// If one of these fails, a user's state no longer opens. Mend the code: the fixtures never change.

test("a killed job of two shards, with every operator, finishes", () => finishOperators(copyOfStored("operators")));

test("and so does its backup", async () => {
  const folder = copyOfStored("operators");
  const state = join(folder, "state");
  rmSync(state, { recursive: true });
  await restoreFolder(await openBackup("backup", createReadStream(join(folder, "backup.gz")).pipe(createGunzip())), {
    state,
    outputs: "keep",
  });
  await finishOperators(folder);
});

test("the aggregate command goes on in the middle of its input and its output", async () => {
  const cwd = copyOfStored("aggregate");
  writeFileSync(join(cwd, "events.csv"), csvOf(EVENTS));
  const { status, stderr } = await millrace(AGGREGATE, { cwd });
  expect(status, stderr).toBe(0);
  expect(linesOf(readFileSync(join(cwd, "out.csv"), "utf8")).sort()).toEqual(aggregateAnswer().sort());
  // A file that was read again from its start would give the same lines, and more duplicates.
  expect(stderr).toMatch(/\b360 records/);
});

test("a service knows its ids, makes the call that was in flight, and has its results", () => {
  const state = copyOfStored("service");
  return finishService((app, options) => app.run({ state, ...options }));
});

test("a log that was split has its records, and knows its producer", () => finishLogs(copyOfStored("logs")));
