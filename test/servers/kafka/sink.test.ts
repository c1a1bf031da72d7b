import { describe, expect, test } from "vitest";
import { kafkaSink, kafkaSource } from "../../../src/connectors/kafka/index.js";
import { sinkChecks } from "../../../src/testing/index.js";
import { range, reading, writing } from "../../connectors/kafka/jobs.js";
import { ANY_BROKER, TRANSACTIONAL_BROKER, useBroker } from "./rig.js";

describe.each(TRANSACTIONAL_BROKER)("on %s", (_, start) => {
  const broker = useBroker(start);

  async function fixture() {
    const topic = await broker().topic();
    const { address, proxy } = broker();
    return {
      sink: () => kafkaSink(address, topic, { maxMessageBytes: 100_000 }),
      refusedText: "x".repeat(100_000),
      read: () => broker().values(topic),
      ...(proxy && { down: () => proxy.cut(), up: () => proxy.mend(), close: () => proxy.mend() }),
    };
  }

  test.each(sinkChecks(fixture, { patience: "50s" }))("$name", async ({ name, run }) => {
    expect(await run()).toBe(!broker().proxy && /outage/.test(name) ? "skipped" : "passed");
  });
});

describe.each(ANY_BROKER)("on %s", (_, start) => {
  const broker = useBroker(start);
  const CODECS = ["none", "gzip", "snappy", "lz4", "zstd"];

  test.each(CODECS)("messages are written and read with the compression %s", async (compression) => {
    const { address, proxy } = broker();
    const topic = await broker().topic();
    const values = range(0, 100).map((id) => ({ id, text: "compressible ".repeat(100) }));
    let sentBytes = 0;
    const count = (chunk, from) => {
      if (from === "client") sentBytes += chunk.length;
      return true;
    };
    if (proxy) proxy.filter = count;
    const sink = kafkaSink(address, topic, { compression, key: () => "one" });
    expect(await writing(values, sink, undefined, { step: 100 }).done).toBeUndefined();
    if (proxy) expect(sentBytes < 50_000).toBe(compression !== "none");
    const { out, done } = reading(kafkaSource(address, topic, { finite: true }));
    expect(await done).toBeUndefined();
    expect(out.values).toEqual(values);
  });

  test("keys, tombstones, empty values and headers arrive, in the partitions that the Java client would choose", async () => {
    const { address } = broker();
    const topic = await broker().topic(4);
    const values = [
      { key: "21", text: "" },
      { key: "foobar", text: null },
      { key: "abc", text: "日本" },
    ];
    const shape = { key: ({ key }) => key, format: ({ text }) => text, headers: ({ key }) => ({ copy: key }) };
    expect(await writing(values, kafkaSink(address, topic, shape)).done).toBeUndefined();
    const messages = (await broker().read(topic)).map(({ key, value, partition, headers }) => ({
      key: String(key),
      text: value && String(value),
      partition,
      copy: String(headers[0].copy),
    }));
    // Their murmur2 hashes are -973932308, -790332482 and 479470107.
    expect(messages).toEqual([0, 2, 3].map((partition, at) => ({ ...values[at], partition, copy: values[at].key })));
  });
});
