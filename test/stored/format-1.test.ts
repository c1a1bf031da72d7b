import { createReadStream, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createGunzip } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { openBackup } from "../../src/backup/read-backup.js";
import { IdSet } from "../../src/connectors/grpc-source/id-set/id-set.js";
import { Texts } from "../../src/formats/input/texts.js";
import { serve } from "../../src/index.js";
import { restoreFolder } from "../../src/runtime/folder/restore.js";
import { decodeValue } from "../../src/state/codec/decoder.js";
import { jsonLinesOf, linesOf, millrace } from "../support/command.js";
import { aggregateAnswer, byUser, centsOf, sumOf } from "./answers.js";
import { AGGREGATE, csvOf, EVENTS, ID_OPTIONS, SEALED_IDS, START, talliesJob, tally } from "./jobs.js";
import { copyOfStored, FIXTURES, finishLogs, finishOperators, finishService } from "./stored.js";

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

test("a remote computation has its state, and a large map its pages", async () => {
  const [folder, service] = [copyOfStored("tallies"), await serve(tally)];
  onTestFinished(() => service.close());
  const out = join(folder, "out.ndjson");
  await talliesJob(service.address, out).run({ state: join(folder, "state") });
  const answer = byUser().flatMap(({ key, events }) => {
    const value = { key, cents: sumOf(centsOf(events)), byTime: events.map(({ ts, cents }) => [ts, cents]) };
    return ["here", "far"].map((stage) => ({ stage, value }));
  });
  expect(new Set(jsonLinesOf(readFileSync(out, "utf8")))).toEqual(new Set(answer));
});

test("ids that have been sealed are known, and others are not", () => {
  const cells = decodeValue(readFileSync(join(FIXTURES, "ids.bin")));
  expect(cells.get("ids").generations).toMatchObject([{ tier: 1, count: SEALED_IDS.length }, { tier: 0 }]);
  const ids = new IdSet(cells, ID_OPTIONS);
  expect(ids.addAll(Texts.of(["new", "d", ...SEALED_IDS]), 0, START + 0.7 * ID_OPTIONS.horizonMs)).toEqual([0]);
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
