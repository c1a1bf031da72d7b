import { cpSync } from "node:fs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { KafkaFailure } from "../../../src/connectors/kafka/client.js";
import { MillraceError, pipeline } from "../../../src/index.js";
import { sinkChecks, testJob, testSink, testSource } from "../../../src/testing/index.js";
import { tempFolder } from "../../support/temp-folder.js";
import { eventually, range, writing } from "./jobs.js";
import { ModelKafka } from "./model-client.js";

function fixture() {
  const kafka = new ModelKafka({ events: 3 });
  return {
    sink: () => kafka.sink({ maxMessageBytes: 100_000 }),
    refusedText: "x".repeat(100_000),
    read: () => kafka.values(),
    down: () => (kafka.isDown = true),
    up: () => (kafka.isDown = false),
  };
}

test.each(sinkChecks(fixture))("$name", async ({ run }) => expect(await run()).toBe("passed"));

const STEPS = ["begun", "sent", "committed"];
/** The job ends with no further call to Kafka, and never learns how the transaction went. */
const crash = () => Promise.reject(new MillraceError("REPORT_BUG", "a planned crash"));

/** Does `act` at that step of the next transaction that has messages. */
function once(kafka, at, act) {
  kafka.onStep = (step, messages) => {
    if (step !== at || messages.length === 0) return undefined;
    kafka.onStep = () => {};
    return act();
  };
}

/** A job that has written 0 to 9, and then crashed while writing 10 to 19. */
async function crashedAt(step) {
  const [kafka, state] = [new ModelKafka(), tempFolder()];
  expect(await writing(range(0, 10), kafka.sink(), state).done).toBeUndefined();
  once(kafka, step, crash);
  expect((await writing(range(0, 20), kafka.sink(), state).done).message).toBe("a planned crash");
  return { kafka, resume: (options) => writing(range(0, 30), kafka.sink(options), state).done };
}

describe.each(STEPS)("when a transaction is %s", (step) => {
  test("a crash loses and repeats nothing", async () => {
    const { kafka, resume } = await crashedAt(step);
    expect(await resume()).toBeUndefined();
    expect(kafka.values()).toEqual(range(0, 30));
  });

  test("a lost connection loses and repeats nothing", async () => {
    const kafka = new ModelKafka();
    once(kafka, step, () => Promise.reject(new KafkaFailure("passing", "Timed out")));
    expect(await writing(range(0, 30), kafka.sink()).done).toBeUndefined();
    expect(kafka.values()).toEqual(range(0, 30));
  });

  test("a crash that outlasts the group's offsets is an error, with a way out that is exact", async () => {
    const { kafka, resume } = await crashedAt(step);
    kafka.groupOffsets.clear();
    expect(await resume()).toMatchObject({ code: "FIX_OUTPUT", message: expect.stringContaining("`lastBatch`") });
    expect(kafka.values()).toEqual(range(0, step === "committed" ? 20 : 10));
    expect((await resume({ lastBatch: 5 })).code).toBe("FIX_OUTPUT");
    const lastBatch = Number(kafka.committed().at(-1).headers[0]["millrace-batch"]);
    expect(await resume({ lastBatch })).toBeUndefined();
    expect(kafka.values()).toEqual(range(0, 30));
  });
});

test("offsets that expire after a clean stop are no obstacle", async () => {
  const [kafka, state] = [new ModelKafka(), tempFolder()];
  await writing(range(0, 10), kafka.sink(), state).done;
  kafka.groupOffsets.clear();
  const { done, warnings } = writing(range(0, 20), kafka.sink(), state);
  expect(await done).toBeUndefined();
  expect(warnings).toEqual([expect.stringContaining("Nothing was in flight")]);
  expect(kafka.values()).toEqual(range(0, 20));
});

test("a job that was quiet for a week renews its mark before it risks a batch", async () => {
  const [kafka, app, source] = [new ModelKafka(), pipeline("job"), testSource({ live: true })];
  app.read("in", source).write("out", kafka.sink());
  const job = await testJob(app);
  await job.send(source, 1, 0);
  await eventually(() => kafka.values()).toEqual([1]);
  kafka.groupOffsets.clear();
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 8 * 86_400_000 });
  onTestFinished(() => void vi.useRealTimers());
  once(kafka, "sent", () => Promise.reject(new KafkaFailure("passing", "Timed out")));
  await job.send(source, 2, 0);
  await job.finish();
  expect(kafka.values()).toEqual([1, 2]);
});

test("a transaction that the coordinator times out is written again", async () => {
  const kafka = new ModelKafka();
  once(kafka, "sent", () => kafka.timeOutTransactions());
  expect(await writing(range(0, 10), kafka.sink()).done).toBeUndefined();
  expect(kafka.partition("events", 0).aborted).toHaveLength(1);
  expect(kafka.values()).toEqual(range(0, 10));
});

test("a run that was replaced while it stalled is fenced, and stops", async () => {
  const [kafka, state, copy] = [new ModelKafka(), tempFolder(), tempFolder()];
  await writing(range(0, 10), kafka.sink(), state).done;
  cpSync(state, copy, { recursive: true });
  once(kafka, "sent", async () => expect(await writing(range(0, 20), kafka.sink(), copy).done).toBeUndefined());
  expect((await writing(range(0, 20), kafka.sink(), state).done).code).toBe("STOP_OTHER_RUN");
  expect(await writing(range(0, 30), kafka.sink(), copy).done).toBeUndefined();
  expect(kafka.values()).toEqual(range(0, 30));
});

test("another job of the same name is refused, and the one that is running goes on", async () => {
  const [kafka, state] = [new ModelKafka(), tempFolder()];
  await writing(range(0, 10), kafka.sink(), state).done;
  let refusal = null;
  once(kafka, "sent", async () => (refusal = await writing([99], kafka.sink()).done));
  expect(await writing(range(0, 20), kafka.sink(), state).done).toBeUndefined();
  expect(refusal.message).toContain("which this job did not write");
  expect(await writing([20], kafka.sink({ transactionalId: "other" })).done).toBeUndefined();
  expect(kafka.values()).toEqual(range(0, 21));
});

describe("messages", () => {
  async function written(options, values, timestamp = 5000) {
    const [kafka, app, source] = [new ModelKafka(), pipeline("job"), testSource()];
    app
      .read("in", source)
      .keyBy((value) => value?.user ?? "")
      .write("out", kafka.sink(options));
    const job = await testJob(app);
    await job.sendAll(
      source,
      values.map((value) => ({ value, timestamp })),
    );
    await job.finish();
    return kafka
      .committed()
      .map((message) => ({ ...message, key: message.key?.toString(), value: message.value?.toString() }));
  }

  test("are JSON under the stream's key, and null is a tombstone", async () => {
    expect(await written({}, [{ user: "ada", n: 2n ** 70n }, null])).toMatchObject([
      { key: "ada", value: '{"user":"ada","n":1180591620717411303424}', timestamp: undefined },
      { key: undefined, value: undefined },
    ]);
  });

  test("take their parts from the options", async () => {
    const options = {
      format: ({ n }) => Uint8Array.of(n),
      key: () => "k",
      headers: ({ user }) => ({ user }),
      eventTime: true,
    };
    const [message] = await written(options, [{ user: "ada", n: 65 }]);
    expect(message).toMatchObject({ key: "k", value: "A", timestamp: 5000 });
    expect(String(message.headers[0].user)).toBe("ada");
  });

  test.each([
    [{ format: "text" }, "value must be text or bytes, not object"],
    [{ key: () => 7 }, "key must be text or bytes, not number"],
    [{ key: () => "\ud800" }, "half of a surrogate pair"],
    [{ headers: () => ({ trace: undefined }) }, 'header "trace" must be text or bytes'],
  ])("with a part that is not bytes are refused: %#", async (options, complaint) => {
    await expect(written(options, [{}])).rejects.toThrow(complaint);
  });

  test("that are too large stop the job, or are dead letters", async () => {
    const [kafka, state, letters] = [new ModelKafka(), tempFolder(), testSink()];
    const values = ["a", "x".repeat(2000), "b"];
    const sink = kafka.sink({ maxMessageBytes: 1000 });
    expect((await writing(values, sink, state).done).message).toContain("`maxMessageBytes` is 1000");
    expect(kafka.values()).toEqual([]);
    expect(await writing(values, sink, state, { letters }).done).toBeUndefined();
    expect(kafka.values()).toEqual(["a", "b"]);
    expect(letters.values).toMatchObject([{ value: JSON.stringify(values[1]) }]);
  });
});

test("a topic that does not exist is named", async () => {
  expect((await writing([1], new ModelKafka().sink({}, "evnets")).done).message).toContain('"evnets" does not exist');
});
