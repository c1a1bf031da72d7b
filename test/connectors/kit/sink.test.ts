import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { notesOnRestore } from "../../../src/cli/backup-summary.js";
import { summariseStages } from "../../../src/cli/summary.js";
import { BatchIds } from "../../../src/connectors/kit/sink-ids.js";
import { computation, count, fileSource, pipeline, transactionalSink, tumbling } from "../../../src/index.js";
import { testJob, testSink, testSource } from "../../../src/testing/index.js";
import { CRASH_POINTS } from "../../../src/testing/sink-saboteur.js";
import { SinkTrial } from "../../../src/testing/sink-trial.js";
import { tempFolder } from "../../support/temp-folder.js";
import { Ledger } from "./ledger.js";

const numbered = (from, to) => Array.from({ length: to - from }, (_, n) => ({ id: from + n, ts: from + n, text: "" }));
const idsOf = (records) => records.map(({ id }) => id);

/** Copies a file of records to a sink, on disk. */
function fileJob(records, source = {}) {
  const folder = tempFolder({ "in.ndjson": records.map((record) => `${JSON.stringify(record)}\n`).join("") });
  const warnings = [];
  const run = (sink, { guarantee, ...options } = {}) => {
    const app = pipeline("copy", { guarantee });
    app.read("in", fileSource(join(folder, "in.ndjson"), source)).write("out", sink);
    return app.run({ state: join(folder, "state"), onWarning: (warning) => warnings.push(warning), ...options });
  };
  return { run, warnings };
}

describe("batches", () => {
  test("ids strictly increase, and an id has one content and time, whatever the crashes", async () => {
    const step = fc.tuple(fc.constantFrom("write", "strand", "send", ...CRASH_POINTS), fc.integer({ min: 1, max: 6 }));
    const property = fc.asyncProperty(
      fc.array(step, { minLength: 3, maxLength: 10 }),
      fc.constantFrom(undefined, 1, 4),
      async (steps, maxRecords) => {
        const offers = [];
        const commit = (batchId, records, { time }) => offers.push([batchId, { ids: idsOf(records), time }]);
        const trial = new SinkTrial(() => transactionalSink({ commit, maxRecords }), 20_000, {});
        for (const [action, count] of steps) {
          const records = numbered(trial.sent.length, trial.sent.length + count);
          if (action === "strand") await trial.strand(records);
          else if (CRASH_POINTS.includes(action)) await trial.crashAt(action, records);
          else trial.send(records);
          if (action === "write") await trial.write();
        }
        await trial.write();
        await trial.crash();
        const batches = new Map(offers);
        for (const [batchId, content] of offers) expect(content).toEqual(batches.get(batchId));
        expect([...batches.keys()]).toEqual([...batches.keys()].sort((a, b) => a - b));
        const ids = [...batches.values()].map(({ ids }) => ids);
        expect(ids.flat().sort((a, b) => a - b)).toEqual(idsOf(trial.sent));
        expect(ids.filter(({ length }) => length === 0 || length > maxRecords)).toEqual([]);
      },
    );
    await fc.assert(property, { seed: 6, numRuns: 10, endOnFailure: true });
  });

  test("a batch holds what came while the one before was being committed, up to maxBytes", async () => {
    const sizes = [];
    let release: () => void;
    const gate = new Promise((resolve) => (release = resolve));
    const commit = (_, records) => sizes.push(records.length) && gate;
    const trial = new SinkTrial(() => transactionalSink({ commit, maxBytes: 50_000 }), 20_000, {});
    for (let turn = 0; turn < 26; turn++) {
      trial.send([{ id: turn, ts: turn, text: "x".repeat(5000) }]);
      await trial.until(() => trial.isCommitted && sizes.length > 0, "stuck");
    }
    release();
    await trial.write();
    await trial.crash();
    expect(sizes).toEqual([1, 10, 10, 5]);
  });

  test("a batch that lingers is cut by its size, and at once by the end of the input or a stop", async () => {
    for (const ending of ["endInput", "stop"]) {
      const ledger = new Ledger();
      const trial = new SinkTrial(() => ledger.sink({ linger: "1h", maxRecords: 3 }), 20_000, { shards: 2 });
      for (const record of numbered(0, 5)) {
        trial.send([record]);
        await trial.until(() => trial.isCommitted, "stuck");
      }
      await trial.until(() => ledger.rows.length === 3, "the full batch waits");
      await trial[ending]();
      if (ending === "endInput") await trial.write();
      await trial.crash();
      expect(ledger.calls.map(({ records }) => idsOf(records))).toEqual([idsOf(numbered(0, 3)), [3, 4]]);
    }
  });

  test("a run that keeps its input open does not wait for a batch that lingers", async () => {
    const ledger = new Ledger();
    const { status } = await fileJob(numbered(0, 3), { keepOpen: true }).run(ledger.sink({ linger: "1h" }));
    expect([status, ledger.rows]).toEqual(["paused", numbered(0, 3)]);
  });

  test("a renamed sink goes on under its first name", async () => {
    const [source, lastIds] = [testSource(), new Map()];
    const sink = transactionalSink({
      lastBatchId: ({ name }) => lastIds.get(name),
      commit: (batchId, _, { name }) => lastIds.set(name, batchId),
    });
    const [before, after] = [pipeline("test"), pipeline("test")];
    before.read("in", source).write("old", sink);
    after.read("in", source).write("new", sink);
    after.rename("old", "new");
    const job = await testJob(before);
    await job.send(source, 1, 0);
    const first = lastIds.get("test/old");
    await job.upgrade(after);
    await job.send(source, 2, 0);
    expect([lastIds.size, lastIds.get("test/old") > first]).toEqual([1, true]);
  });

  test("each attempt gets the values as they were, with their keys and times", async () => {
    const seen = [];
    const commit = (_, records, { keys, timestamps }) => {
      seen.push(structuredClone({ records, keys, timestamps }));
      records.pop().at.setTime(5);
      if (seen.length === 1) throw new Error("not yet");
    };
    const [source, app] = [testSource(), pipeline("test")];
    app
      .read("in", source)
      .keyBy(({ big }) => big)
      .write("out", transactionalSink({ commit }));
    const value = { at: new Date(0), big: 2n ** 70n };
    await (await testJob(app)).send(source, value, 1234);
    expect(seen).toEqual(Array(2).fill({ records: [value], keys: [String(value.big)], timestamps: [1234] }));
  });
});

describe("failures", () => {
  test("a commit that throws is tried again with a warning, unless the store turns out to have it", async () => {
    const ledger = new Ledger();
    const { run, warnings } = fileJob(numbered(0, 3));
    let attempts = 0;
    const commit = async (...call) => {
      if (++attempts === 2) await ledger.commit(...call);
      throw new Error("connection reset");
    };
    await run(ledger.sink({ commit }));
    expect([attempts, ledger.rows]).toEqual([2, numbered(0, 3)]);
    expect(warnings).toEqual([
      `the sink "copy/out" could not commit batch ${ledger.lastId}: connection reset. It keeps trying, and nothing is lost`,
      `the sink "copy/out" is going on, after 3 attempts to commit batch ${ledger.lastId}`,
    ]);
  });

  test("a permanent error stops the job, and the next run writes the batch", async () => {
    const ledger = new Ledger();
    const { run } = fileJob(numbered(0, 3));
    const commit = () => Promise.reject(Object.assign(new Error("no such table"), { permanent: true }));
    await expect(run(ledger.sink({ commit }))).rejects.toMatchObject({
      code: "FIX_OUTPUT",
      message: expect.stringMatching(/^the sink "copy\/out" could not commit batch \d+: no such table$/),
    });
    await run(ledger.sink());
    expect(ledger.rows).toEqual(numbered(0, 3));
  });

  test("a commit that hangs does not hold up a stop", async () => {
    const ledger = new Ledger();
    const { run, warnings } = fileJob(numbered(0, 3));
    const stopping = new AbortController();
    let signal: AbortSignal | undefined;
    const commit = (_id, _records, batch) => {
      signal = batch.signal;
      stopping.abort();
      return new Promise(() => {});
    };
    const report = await run(ledger.sink({ commit }), { signal: stopping.signal });
    expect(report.status).toBe("stopped");
    expect(summariseStages(report).at(-1)).toMatch(/3 in, not all of them written yet$/);
    expect([signal.aborted, warnings]).toEqual([true, [expect.stringContaining("the next run writes it")]]);
    expect(summariseStages(await run(ledger.sink())).at(-1)).toMatch(/3 written$/);
    expect(ledger.rows).toEqual(numbered(0, 3));
  });

  test("invariant 8: while the store is down, input is read only until the outbox is full", async () => {
    const text = "x".repeat(100_000);
    let [failures, made, written] = [0, 0, 0];
    let madeInOutage = -1;
    const commit = (_, records) => {
      // The outage lasts until three attempts have seen no more input.
      failures = made === madeInOutage ? failures + 1 : 0;
      if (written === 0 && failures < 3) {
        madeInOutage = made;
        throw new Error("down");
      }
      written += records.length;
    };
    const [source, app] = [testSource(), pipeline("test")];
    app
      .read("in", source)
      .map(() => ++made && text)
      .write("out", transactionalSink({ commit }));
    const job = await testJob(app, { turnRecords: 50 });
    await job.sendAll(source, Array(500).fill({ value: 0, timestamp: 0 }));
    expect(madeInOutage).toBeLessThanOrEqual((32 << 20) / text.length + 50);
    expect(written).toBe(500);
  });

  test("at least once, records whose batch was lost come again in another", async () => {
    const ledger = new Ledger();
    const { run } = fileJob(numbered(0, 5));
    const commit = () => Promise.reject(Object.assign(new Error("no"), { permanent: true }));
    for (const _ of [1, 2])
      await expect(run(ledger.sink({ commit }), { guarantee: "at-least-once" })).rejects.toThrow("no");
    await run(ledger.sink(), { guarantee: "at-least-once" });
    expect(ledger.rows).toEqual(numbered(0, 5));
  });

  test.each([
    [{}, "`commit` must be a function"],
    [{ commit() {}, lastBatchId: 7 }, "`lastBatchId` must be a function"],
    [{ commit() {}, lastBatchID() {} }, 'there is no option "lastBatchID"'],
    [{ commit() {}, maxRecords: 0.5 }, "`maxRecords` must be a whole number above 0"],
    [{ commit() {}, maxBytes: 1e9 }, "`maxBytes` must be a whole number from 1 to 16777216"],
    [{ commit() {}, linger: "soon" }, 'linger: "soon" is not a duration'],
  ])("%o is refused", (options, message) => expect(() => transactionalSink(options)).toThrow(message));
});

describe("invariant 7", () => {
  /** The ids of a sink that has written its second batch and committed its fourth, in its next run. */
  function resumed(outputs) {
    const state = new Map();
    const first = new BatchIds({ name: "job/out", state }).after(0);
    const stored = { written: { id: first + 1 }, committed: { id: first + 3 } };
    return { first, ids: new BatchIds({ name: "job/out", state, stored, restoration: outputs && { outputs } }) };
  }

  test("a destination may be anywhere from what was written to what was committed, and nowhere else", () => {
    const { first, ids } = resumed();
    expect([first + 1, BigInt(first + 2), String(first + 3)].map((id) => ids.checked(id) - first)).toEqual([1, 2, 3]);
    expect(() => ids.checked(first - 1)).toThrow("which this job did not write");
    expect(() => ids.checked(first)).toThrow("it is another one, or has lost data");
    expect(() => ids.checked(null)).toThrow("has no batch, and had taken");
    expect(() => ids.checked(first + 4)).toThrow("is ahead of this job's state");
    for (const odd of ["", -1, 1.5, { id: 1 }]) expect(() => ids.checked(odd)).toThrow("as its last batch id");
  });

  test("--new-outputs allows an empty destination, until a batch has been written to it", () => {
    const { first, ids } = resumed("new");
    expect(ids.checked(undefined)).toBe(0);
    expect(() => ids.checked(first + 4)).toThrow("is ahead");
    ids.confirm(first + 2);
    expect(() => ids.checked(undefined)).toThrow("has no batch");
  });

  test("a new job is refused by a store that is in use, each time that it is run", async () => {
    const ledger = new Ledger();
    await fileJob(numbered(0, 3)).run(ledger.sink());
    const within = { lastBatchId: undefined, commit: (_id, _records, batch) => batch.isCommitted(ledger.lastId) };
    const { run } = fileJob(numbered(3, 9));
    for (const options of [{}, within, within, {}]) {
      await expect(run(ledger.sink(options))).rejects.toThrow(
        `has batch ${ledger.lastId}, which this job did not write`,
      );
    }
  });

  test("a restore does not promise to cut a store back", () => {
    const stages = [{ name: "out", kind: "sink", settings: new Ledger().sink().settings }];
    const notes = notesOnRestore({ manifest: { stages }, shards: [{ head: { stages } }] }, 0, "rewind");
    expect(notes).toEqual([expect.stringContaining('The sink "out" cannot be cut back')]);
  });

  test("a restored job whose sink cannot ask its store is refused", async () => {
    const trial = new SinkTrial(() => transactionalSink({ commit() {} }), 20_000, {});
    trial.send(numbered(0, 1));
    await trial.write();
    await trial.stop();
    await trial.goBack(trial.backUp(), "restored");
    await expect(trial.write()).rejects.toThrow("Give it `lastBatchId`, or restore with --new-outputs");
  });
});

describe("dead letters", () => {
  const PASS = computation({ processRecord: (ctx, { value }) => ctx.produce(value) });
  const records = numbered(0, 40).map((record) => ({ ...record, text: record.id % 4 === 1 ? "refused" : "" }));
  const sent = records.map((value) => ({ value, timestamp: value.ts }));
  const written = (source, sink) => {
    const app = pipeline("test");
    const keyed = app.read("in", source).keyBy(({ id }) => `k${id % 3}`);
    return { app, ...keyed.process("pass", PASS).write("out", sink) };
  };

  test("the first stops the job by name, and a reader that is added then gets each once", async () => {
    const [ledger, source, letters] = [new Ledger(), testSource(), testSink()];
    const job = await testJob(written(source, ledger.sink()).app, { shards: 3 });
    await expect(job.sendAll(source, sent.slice(0, 4))).rejects.toThrow(
      `the destination of the sink "out" refused key "k1", record { id: 1, ts: 1, text: 'refused' }: not allowed. Let`,
    );
    const { app, deadLetters } = written(source, ledger.sink());
    deadLetters.write("letters", letters);
    await job.upgrade(app);
    expect(letters.take()).toEqual([
      { stage: "out", key: "k1", timestamp: 1, value: records[1], error: "not allowed" },
    ]);
    expect((await job.finish()).stages.out.produced).toEqual({ main: 0, deadLetters: 1 });
    expect(idsOf(ledger.rows).sort()).toEqual([0, 2, 3]);
  });

  test.each([1, 3])("the watermark waits for them, so none is late for a window (%i shards)", async (shards) => {
    const [ledger, source, counts] = [new Ledger(), testSource({ maxDelay: 0 }), testSink()];
    const { app, deadLetters } = written(source, ledger.sink({ maxRecords: 3 }));
    deadLetters
      .keyBy(({ timestamp }) => timestamp % 8)
      .window(tumbling(16))
      .aggregate("n", { count: count() })
      .write("counts", counts);
    const job = await testJob(app, { shards, turnRecords: 7 });
    const take = () =>
      counts
        .take()
        .map(({ key, start, count }) => `${Number(start)}/${key}: ${count}`)
        .sort();
    await job.sendAll(source, sent);
    expect(take()).toEqual(["0/1: 2", "0/5: 2", "16/1: 2", "16/5: 2"]);
    await job.finish();
    expect(take()).toEqual(["32/1: 1", "32/5: 1"]);
  });

  test("a record that was refused stays refused, though the commit then failed and the job crashed", async () => {
    const ledger = new Ledger();
    let isFirst = true;
    const commit = async (id, records, batch) => {
      if (!isFirst) return ledger.commit(id, records, batch);
      isFirst = false;
      await batch.refuse(1, "not today");
      throw Object.assign(new Error("gone"), { permanent: true });
    };
    const trial = new SinkTrial(() => ledger.sink({ commit }), 20_000, { readsDeadLetters: true });
    trial.send(numbered(0, 3));
    await expect(trial.write()).rejects.toThrow("gone");
    await trial.write();
    await trial.crash();
    expect([idsOf(ledger.rows), trial.deadLetters.values.map(({ value }) => value.id)]).toEqual([[0, 2], [1]]);
  });

  test("a commit cannot hide a refusal that nothing reads, nor refuse a record that is not there", async () => {
    const hiding = (index) => (_id, _records, batch) => {
      try {
        batch.refuse(index, "bad");
      } catch {}
    };
    const { run } = fileJob(numbered(0, 2));
    await expect(run(transactionalSink({ commit: hiding(1) }))).rejects.toThrow("refused record { id: 1");
    await expect(run(transactionalSink({ commit: hiding(2) }))).rejects.toThrow("index in the batch, from 0 to 1");
  });
});
