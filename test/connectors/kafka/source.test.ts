import { describe, expect, test } from "vitest";
import { Fetcher } from "../../../src/connectors/kafka/fetcher.js";
import { kafkaSink, kafkaSource } from "../../../src/connectors/kafka/index.js";
import { count, pipeline, tumbling } from "../../../src/index.js";
import { testSink } from "../../../src/testing/index.js";
import { sourceChecks } from "../../../src/testing/source-checks.js";
import { tempFolder } from "../../support/temp-folder.js";
import { eventually, range, reading, start, writing } from "./jobs.js";
import { ModelKafka } from "./model-client.js";

function fixture() {
  const kafka = new ModelKafka({ events: 3 });
  return {
    source: (options) => kafka.source(options),
    finiteSource: (options) => kafka.source({ ...options, finite: true }),
    append: (records) => records.forEach((record) => void kafka.add([record], { partition: record.id % 3 })),
    appendGarbage: () => kafka.add(["{oops"]),
    down: () => (kafka.isDown = true),
    up: () => (kafka.isDown = false),
  };
}

test.each(sourceChecks(fixture))("$name", async ({ run }) => expect(await run()).toBe("passed"));

/** One run to the present end, which gives what was new or throws. */
async function readOn(kafka, state, options = {}, topics = undefined) {
  const { out, done } = reading(kafka.source({ keepOpen: true, ...options }, topics), state);
  const error = await done;
  if (error) throw error;
  return out.values;
}

function transact(kafka, values, commits) {
  const producer = kafka.initProducer("theirs");
  kafka.add(values, { producer });
  kafka.endTransaction(producer, commits);
}

describe("transactions and compaction", () => {
  test("aborted messages and markers are passed over, and an open transaction is waited for", async () => {
    const [kafka, state] = [new ModelKafka(), tempFolder()];
    transact(kafka, [1, 2], true);
    transact(kafka, [3], false);
    const producer = kafka.initProducer("theirs");
    kafka.add([4], { producer });
    kafka.add([5]);
    expect(await readOn(kafka, state)).toEqual([1, 2]);
    kafka.endTransaction(producer, true);
    expect(await readOn(kafka, state)).toEqual([4, 5]);
  });

  test("a last marker that retention deletes is no lost message", async () => {
    const [kafka, state] = [new ModelKafka(), tempFolder()];
    transact(kafka, [1], true);
    expect(await readOn(kafka, state)).toEqual([1]);
    kafka.partition("events", 0).deleteBefore(2);
    kafka.add([2]);
    expect(await readOn(kafka, state)).toEqual([2]);
  });

  test("gaps are no loss, at the stored offset or at the end", async () => {
    const [kafka, state] = [new ModelKafka(), tempFolder()];
    kafka.add([0, 1]);
    await readOn(kafka, state);
    kafka.add(range(2, 9));
    kafka.partition("events", 0).compact(({ base }) => base === 4 || base === 6);
    expect(await readOn(kafka, state)).toEqual([4, 6]);
  });

  test("a tombstone is a bad record at its offset, unless it is skipped or kept", async () => {
    const kafka = new ModelKafka();
    kafka.add([1, null, 2]);
    await expect(readOn(kafka, undefined)).rejects.toThrow(/events\/0:1: .*tombstones/);
    expect(await readOn(kafka, undefined, { tombstones: "skip" })).toEqual([1, 2]);
    expect(await readOn(kafka, undefined, { tombstones: "keep" })).toEqual([1, null, 2]);
  });
});

describe("an offset that the log does not have", () => {
  test.each([false, true])("is an error and not a jump (the client drops its error: %s)", async (dropsErrors) => {
    const [kafka, state] = [Object.assign(new ModelKafka(), { dropsErrors }), tempFolder()];
    kafka.add([0, 1]);
    await readOn(kafka, state);
    kafka.add([2, 3, 4, 5]);
    kafka.partition("events", 0).deleteBefore(4);
    const loss = "deleted the offsets 2 to 3 of events/0";
    await expect(readOn(kafka, state)).rejects.toMatchObject({
      code: "FIX_INPUT",
      message: expect.stringContaining(loss),
    });

    const { out, done, warnings } = reading(kafka.source({ keepOpen: true, skipLost: true }), state);
    expect(await done).toBeUndefined();
    expect(out.values).toEqual([4, 5]);
    expect(warnings).toEqual([expect.stringContaining(loss)]);
  });

  test.each([true, false])("is an error when the topic was made anew (to the present end: %s)", async (keepOpen) => {
    const [kafka, state] = [new ModelKafka(), tempFolder()];
    kafka.add([0, 1, 2]);
    await readOn(kafka, state);
    const fresh = new ModelKafka();
    fresh.add([7]);
    await expect(readOn(fresh, state, { keepOpen, skipLost: true })).rejects.toThrow(
      "ends at the offset 1, but this job has read up to 3",
    );
  });
});

describe("where a job starts", () => {
  test("latest is the end at the first run, and a partition added since is read whole", async () => {
    const [kafka, state] = [new ModelKafka(), tempFolder()];
    kafka.add([1]);
    expect(await readOn(kafka, state, { from: "latest" })).toEqual([]);
    kafka.add([2]);
    kafka.grow("events", 2);
    kafka.add([3], { partition: 1 });
    expect((await readOn(kafka, state, { from: "latest" })).toSorted()).toEqual([2, 3]);
  });

  test("a time gives each partition's first message from then on, or its end", async () => {
    const [kafka, state] = [new ModelKafka({ events: 2 }), tempFolder()];
    for (const timestamp of [100, 200, 150]) kafka.add([timestamp], { timestamp });
    kafka.add([50], { partition: 1, timestamp: 50 });
    const from = { time: new Date(200) };
    expect(await readOn(kafka, state, { from })).toEqual([200, 150]);
    kafka.add([60], { partition: 1, timestamp: 60 });
    expect(await readOn(kafka, state, { from })).toEqual([60]);
  });

  test("several topics are read together; a missing one is named, and so is a change of them", async () => {
    const [kafka, state] = [new ModelKafka({ a: 1, b: 2 }), tempFolder()];
    kafka.add([1], { topic: "a" });
    kafka.add([2], { topic: "b", partition: 1 });
    expect((await readOn(kafka, state, {}, ["b", "a"])).toSorted()).toEqual([1, 2]);
    await expect(readOn(kafka, state, {}, ["a"])).rejects.toMatchObject({ code: "USE_OTHER_STATE" });
    await expect(readOn(kafka, undefined, {}, ["a", "c"])).rejects.toThrow('topic "c" does not exist');
  });

  test("a job that has finished refuses new messages", async () => {
    const [kafka, state] = [new ModelKafka(), tempFolder()];
    const finite = { keepOpen: false, finite: true };
    transact(kafka, [1], true);
    expect(await readOn(kafka, state, finite)).toEqual([1]);
    expect(await readOn(kafka, state, finite)).toEqual([]);
    kafka.add([2]);
    await expect(readOn(kafka, state, finite)).rejects.toThrow("has new input");
  });
});

describe("a running job", () => {
  function windows(kafka, options) {
    const [app, out] = [pipeline("job"), testSink()];
    const source = kafka.source({ maxDelay: 0, ...options });
    app.read("in", source).window(tumbling("1h")).aggregate("hours", { count: count() }).write("out", out);
    return { ...start(app), counts: () => out.values.map(({ count }) => count) };
  }
  const HOUR = 3_600_000;

  test("keeps a watermark for each partition, from the messages' timestamps, which an empty one holds back", async () => {
    const kafka = new ModelKafka({ events: 2 });
    for (const timestamp of [1, 2, 5 * HOUR]) kafka.add([{}], { timestamp });
    const job = windows(kafka, { group: "lag" });
    await eventually(() => kafka.groupOffsets.get("lag/events/0")).toEqual({ offset: 3 });
    expect(job.counts()).toEqual([]);
    for (const timestamp of [3, HOUR]) kafka.add([{}], { partition: 1, timestamp });
    await eventually(job.counts).toEqual([3]);
    await job.stop();
    expect(kafka.groupOffsets.get("lag/events/1")).toEqual({ offset: 2 });
  });

  test("goes on without a partition that is idle", async () => {
    const kafka = new ModelKafka({ events: 2 });
    for (const timestamp of [1, 2, HOUR]) kafka.add([{}], { timestamp });
    await eventually(windows(kafka, { idle: "20ms" }).counts).toEqual([2]);
  });

  test("finds a new partition", async () => {
    const kafka = new ModelKafka();
    kafka.add([1]);
    const { out } = reading(kafka.source({ listEvery: "10ms" }));
    await eventually(() => out.values).toEqual([1]);
    kafka.grow("events", 2);
    kafka.add([2], { partition: 1 });
    await eventually(() => out.values).toEqual([1, 2]);
  });
});

test("a partition that is not being read is not held whole, and loses nothing", async () => {
  const kafka = new ModelKafka({ events: 2 });
  const large = { value: Buffer.alloc(40_000), key: null, timestamp: 0 };
  for (let added = 0; added < 8000; added++) {
    kafka.append("events", 0, { count: 1, data: large });
    kafka.append("events", 1, { count: 1, data: large });
  }
  const closing = new AbortController();
  const fetcher = new Fetcher(await kafka.consumer(), closing.signal);
  const [paused, busy] = [0, 1].map((partition) => fetcher.read({ topic: "events", partition, offset: 0 }, 8000));
  const offsetsOf = async (stretches, offsets = []) => {
    for await (const { messages } of stretches) offsets.push(...messages.map(({ offset }) => offset));
    return offsets;
  };
  const first = await offsetsOf([(await paused.next()).value]);
  expect(await offsetsOf(busy)).toEqual(range(0, 8000));
  expect(kafka.fetched - 8000 - first.length).toBeLessThan(3000);
  expect(await offsetsOf(paused, first)).toEqual(range(0, 8000));
  closing.abort();
});

test("the package to install is named", async () => {
  for (const { done } of [
    reading(kafkaSource("127.0.0.1:9092", "t")),
    writing([1], kafkaSink("127.0.0.1:9092", "t")),
  ]) {
    expect((await done).message).toContain('run "npm install @confluentinc/kafka-javascript"');
  }
});
