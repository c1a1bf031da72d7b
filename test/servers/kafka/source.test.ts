import { describe, expect, test } from "vitest";
import { kafkaSource } from "../../../src/connectors/kafka/index.js";
import { sourceChecks } from "../../../src/testing/source-checks.js";
import { eventually, range, reading } from "../../connectors/kafka/jobs.js";
import { tempFolder } from "../../support/temp-folder.js";
import { call } from "./brokers.js";
import { ANY_BROKER, TRANSACTIONAL_BROKER, useBroker } from "./rig.js";

async function readOn({ address }, topic, state, options = {}) {
  const { out, done } = reading(kafkaSource(address, topic, { keepOpen: true, ...options }), state);
  const error = await done;
  if (error) throw error;
  return out.values;
}

describe.each(ANY_BROKER)("on %s", (_, start) => {
  const broker = useBroker(start);

  async function fixture() {
    const topic = await broker().topic();
    const { address, proxy } = broker();
    return {
      source: (options) => kafkaSource(address, topic, options),
      finiteSource: (options) => kafkaSource(address, topic, { ...options, finite: true }),
      append: (records) =>
        broker().send(
          topic,
          records.map((value) => ({ value, partition: value.id % 3 })),
        ),
      appendGarbage: () => broker().send(topic, [{ value: "{oops" }]),
      ...(proxy && { down: () => proxy.cut(), up: () => proxy.mend(), close: () => proxy.mend() }),
    };
  }

  test.each(sourceChecks(fixture, { patience: "30s" }))("$name", async ({ name, run }) => {
    expect(await run()).toBe(!broker().proxy && /outage/.test(name) ? "skipped" : "passed");
  });

  test("starts from the latest, and copies its offsets to a group that it does not read", async () => {
    const [topic, state] = [await broker().topic(2), tempFolder()];
    const options = { from: "latest", group: topic };
    await broker().send(topic, [{ value: 1 }]);
    expect(await readOn(broker(), topic, state, options)).toEqual([]);
    await broker().send(topic, [{ value: 2 }, { value: 3 }]);
    expect(await readOn(broker(), topic, state, options)).toEqual([2, 3]);
    expect(await broker().groupOffsets(topic, topic, [0, 1])).toEqual([3, 0]);
    expect(await readOn(broker(), topic, undefined, { group: topic })).toEqual([1, 2, 3]);
  });
});

describe.each(TRANSACTIONAL_BROKER)("on %s", (_, start) => {
  const broker = useBroker(start);

  test("only committed messages are read, and a run ends although a marker is last", async () => {
    const [topic, state] = [await broker().topic(1), tempFolder()];
    const properties = { "transactional.id": topic };
    const producer = await broker().producer(properties);
    await call(producer, "initTransactions", 30_000);
    const transact = async (values, ending) => {
      await call(producer, "beginTransaction");
      await broker().send(
        topic,
        values.map((value) => ({ value })),
        properties,
      );
      if (ending) await call(producer, ending, 30_000);
    };
    await transact([1, 2], "commitTransaction");
    await transact([3], "abortTransaction");
    await transact([4]);
    await broker().send(topic, [{ value: 5 }]);
    expect(await readOn(broker(), topic, state)).toEqual([1, 2]);
    await call(producer, "commitTransaction", 30_000);
    const { out, stop } = reading(kafkaSource(broker().address, topic), state);
    await eventually(() => out.values).toEqual([4, 5]);
    expect(await stop()).toBeUndefined();
  });

  test("starts from a time", async () => {
    const topic = await broker().topic(2);
    const now = Date.now();
    for (const value of [1, 2, 3]) await broker().send(topic, [{ value, timestamp: now + value }]);
    await broker().send(topic, [{ value: 0, partition: 1, timestamp: now }]);
    expect(await readOn(broker(), topic, undefined, { from: { time: now + 2 } })).toEqual([2, 3]);
  });
});

describe("on the model", () => {
  const broker = useBroker(TRANSACTIONAL_BROKER[0][1]);

  test("compaction is no loss, and retention is", async () => {
    const [topic, state] = [await broker().topic(2), tempFolder()];
    const log = broker().model.partition(topic, 1);
    const send = async (values) => {
      for (const value of values) await broker().send(topic, [{ value, partition: 1 }]);
    };
    await send(range(0, 4));
    log.compact(({ base }) => base % 2 === 1);
    expect(await readOn(broker(), topic, state)).toEqual([1, 3]);
    await send(range(4, 8));
    // After the other partition's messages, the binding drops the error.
    await broker().send(topic, [{ value: "{}" }]);
    log.deleteBefore(6);
    await expect(readOn(broker(), topic, state)).rejects.toThrow(`deleted the offsets 4 to 5 of ${topic}/1`);
    expect((await readOn(broker(), topic, state, { skipLost: true })).filter(Number.isInteger)).toEqual([6, 7]);
  });

  test("a partition that is added is found, and a topic that is missing is named", async () => {
    const topic = await broker().topic(1);
    await broker().send(topic, [{ value: 1 }]);
    const { out } = reading(kafkaSource(broker().address, topic, { listEvery: "50ms" }));
    await eventually(() => out.values).toEqual([1]);
    broker().model.grow(topic, 2);
    await broker().send(topic, [{ value: 2, partition: 1 }], { "client.id": "knows both partitions" });
    await eventually(() => out.values).toEqual([1, 2]);
    await expect(readOn(broker(), "absent")).rejects.toThrow('"absent" does not exist');
  });
});
