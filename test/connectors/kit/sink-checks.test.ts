import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { fileSink, logSink, transactionalSink } from "../../../src/index.js";
import { sinkChecks } from "../../../src/testing/index.js";
import { logRig, readAll } from "../../log-readers/rig.js";
import { jsonLinesOf } from "../../support/command.js";
import { tempFolder } from "../../support/temp-folder.js";
import { Ledger } from "./ledger.js";

const onLedger = (makeSink) => () => {
  const ledger = new Ledger();
  return ledger.fixture(() => makeSink(ledger));
};

const SOUND = {
  transactionalSink: [onLedger((ledger) => ledger.sink())],
  "transactionalSink that lingers, and looks within its transaction": [
    onLedger((ledger) =>
      transactionalSink({
        commit: (id, records, batch) => batch.isCommitted(ledger.lastId) || ledger.commit(id, records, batch),
        maxRecords: 4,
        linger: 5,
      }),
    ),
  ],
  fileSink: [
    () => {
      const path = join(tempFolder(), "out.ndjson");
      return { sink: () => fileSink(path), read: () => jsonLinesOf(readFileSync(path, "utf8")) };
    },
    /outage|refused/,
  ],
  logSink: [
    async () => {
      const { logs, address, down, up } = await logRig();
      await logs.create("a");
      const read = async () => (await readAll(logs, "a")).map(({ value }) => value);
      return { sink: () => logSink(address, "a"), read, down, up };
    },
    /refused/,
  ],
};

describe.each(Object.entries(SOUND))("%s", (_, [newFixture, skipped]) => {
  for (const { name, run } of sinkChecks(newFixture)) {
    test(name, async () => expect(await run()).toBe(skipped?.test(name) ? "skipped" : "passed"));
  }
});

const forgetful = (ledger) => ledger.sink({ lastBatchId: undefined });

/** Numbers its batches itself, from 1 in each job, and skips those that the ledger has. */
const countingFromOne = (ledger) => ({
  settings: {},
  async open({ stored }) {
    let open = [];
    const writer = {
      position: stored?.committed ?? 0,
      openBytes: 0,
      add: (value) => open.push(value),
      seal() {
        if (open.length === 0) return undefined;
        writer.position++;
        const payload = Buffer.from(JSON.stringify(open));
        open = [];
        return payload;
      },
      async write(batches) {
        for (const { payload, position } of batches.filter(({ position }) => position > (ledger.lastId ?? 0))) {
          ledger.rows.push(...JSON.parse(Buffer.from(payload).toString()));
          ledger.lastId = position;
        }
      },
      close: async () => {},
    };
    return writer;
  },
});

const withCommit = (change) => (ledger) =>
  ledger.sink({ commit: (id, records, batch) => change(ledger.commit, id, records, batch, ledger) });

test.each([
  ["stores no batch id", forgetful, /any point/, /after a crash between the destination's last .* written twice/],
  [
    "knows only the very last id again",
    (ledger) => transactionalSink({ commit: (id, ...rest) => id === ledger.lastId || ledger.commit(id, ...rest) }),
    /backlog/,
    /written twice/,
  ],
  [
    "says that it has written too soon",
    withCommit((commit, ...call) => void setTimeout(() => commit(...call.slice(0, 3)), 300)),
    /small and large/,
    /after one record: 1 of 1 records were lost/,
  ],
  [
    "writes before our commit",
    (ledger) => {
      const sink = countingFromOne({ rows: [] });
      const add = (writer) => (value) => ledger.rows.push(value) && writer.add(value);
      const early = (writer) => Object.assign(writer, { add: add({ ...writer }) });
      return { ...sink, open: (context) => sink.open(context).then(early) };
    },
    /any point/,
    /after a crash before our commit: record \d+ was written twice/,
  ],
  ["swallows errors", withCommit((commit, ...call) => commit(...call).catch(() => {})), /waits out/, /is down, but/],
  [
    "gives up in an outage",
    withCommit((commit, ...call) =>
      commit(...call).catch((error) => Promise.reject(Object.assign(error, { permanent: true }))),
    ),
    /waits out/,
    /connection refused/,
  ],
  ["counts from 1 in each job", countingFromOne, /another job/, /in a new job.* 15 of 15 records were lost/],
  ["does not notice a restore", countingFromOne, /gone back/, /after older state was restored: 5 of 25 .* lost/],
  [
    "reorders",
    withCommit((commit, id, records, batch) => commit(id, records.reverse(), batch)),
    /any point/,
    /same key/,
  ],
  [
    "mangles text",
    withCommit((commit, id, records, batch) =>
      commit(
        id,
        records.map((record) => ({ ...record, text: record.text.replace("🦆", "?") })),
        batch,
      ),
    ),
    /any point/,
    /was written, but never sent/,
  ],
  ...[
    [/dead letters once/, /the dead letters are \[\], not/],
    [/nothing reads/, /went on past a refused record/],
  ].map((expected) => [
    "drops what is refused",
    withCommit((commit, id, records, batch) =>
      commit(
        id,
        records.filter(({ text }) => text !== "refused"),
        batch,
      ),
    ),
    ...expected,
  ]),
])("the checks catch a sink that %s", async (_, makeSink, check, complaint) => {
  const { run } = sinkChecks(onLedger(makeSink), { patience: "5s" }).find(({ name }) => check.test(name));
  await expect(run()).rejects.toThrow(complaint);
});

test("at least once, a sink may repeat records, and may lose none", async () => {
  const check = (makeSink, wanted) =>
    sinkChecks(onLedger(makeSink), { guarantee: "at-least-once" }).find(({ name }) => wanted.test(name));
  expect(await check(forgetful, /any point/).run()).toBe("passed");
  await expect(check(countingFromOne, /another job/).run()).rejects.toThrow(/were lost/);
});
