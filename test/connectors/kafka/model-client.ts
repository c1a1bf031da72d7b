import { setImmediate as tick } from "node:timers/promises";
import { KafkaFailure } from "../../../src/connectors/kafka/client.js";
import { sinkThrough } from "../../../src/connectors/kafka/sink.js";
import { sourceThrough } from "../../../src/connectors/kafka/source.js";
import { ClusterModel, Refusal } from "./cluster-model.js";

const BROKERS = "127.0.0.1:9092";

/** The model behind our client interface, with librdkafka's habits. Each batch is one message. */
export class ModelKafka extends ClusterModel {
  isDown = false;
  /** The binding drops an error that follows messages, and the partition then falls silent. */
  dropsErrors = false;
  /** Called at each step of a transaction: "begun", "sent", "committed". It may throw, or wait. */
  onStep = (_step, _messages) => {};
  /** How many messages consumers have been given. */
  fetched = 0;

  constructor(topics = { events: 1 }) {
    super();
    for (const [topic, count] of Object.entries(topics)) this.grow(topic, count);
  }

  source(options = {}, topics = "events") {
    return sourceThrough(async () => this, BROKERS, topics, options);
  }

  sink(options = {}, topic = "events") {
    return sinkThrough(async () => this, BROKERS, topic, options);
  }

  /** Values that are not text or null are sent as JSON. */
  add(values, { topic = "events", partition = 0, key = null, timestamp = 1000, producer = undefined } = {}) {
    for (const value of values) {
      const bytes = value === null ? null : Buffer.from(typeof value === "string" ? value : JSON.stringify(value));
      const data = { key: key && Buffer.from(key), value: bytes, timestamp };
      this.append(topic, partition, { count: 1, timestamp, data }, producer);
    }
  }

  committed(topic = "events") {
    return this.topics
      .get(topic)
      .flatMap((log) => log.fetch(log.start).filter((batch) => batch.data && !log.isAborted(batch)))
      .map(({ data }) => data);
  }

  values(topic = "events") {
    return this.committed(topic).map(({ value }) => JSON.parse(value));
  }

  async #request(answer) {
    await tick();
    if (this.isDown) throw new KafkaFailure("passing", "Connection refused");
    try {
      return await answer();
    } catch (error) {
      throw error instanceof Refusal ? new KafkaFailure("passing", error.message) : error;
    }
  }

  #partitionCount = (topic) => this.#request(() => this.topics.get(topic)?.length ?? 0);

  async consumer(_topic, group) {
    await this.#request(() => {});
    const cursors = new Map();
    let wasDown = false;
    return {
      partitionCount: this.#partitionCount,
      offsetsAt: (places, time) =>
        this.#request(() => places.map(({ topic, partition }) => this.partition(topic, partition).offsetAt(time))),
      start: (from) => {
        if (cursors.has(`${from.topic}/${from.partition}`)) throw new Error("the partition is assigned already");
        cursors.set(`${from.topic}/${from.partition}`, { ...from });
      },
      stop: ({ topic, partition }) => cursors.delete(`${topic}/${partition}`),
      consume: async (max) => {
        await tick();
        const consumed = { messages: [], ends: [], wasDisturbed: this.isDown && !wasDown };
        wasDown = this.isDown;
        if (!this.isDown)
          for (const cursor of cursors.values()) this.#fetch(cursor, Math.ceil(max / cursors.size), consumed);
        this.fetched += consumed.messages.length;
        return consumed;
      },
      mirror: (offsets) => {
        for (const { topic, partition, offset } of offsets)
          this.groupOffsets.set(`${group}/${topic}/${partition}`, { offset });
      },
      close: async () => {},
    };
  }

  #fetch(cursor, max, { messages, ends }) {
    const { topic, partition } = cursor;
    const log = this.partition(topic, partition);
    if (cursor.offset < log.start || cursor.offset > log.end) {
      if (this.dropsErrors || messages.length > 0) return;
      throw new KafkaFailure("position", "Local: No offset to automatically reset to");
    }
    const batches = log.fetch(cursor.offset);
    for (const batch of batches.slice(0, max)) {
      if (batch.data && !log.isAborted(batch)) messages.push({ ...batch.data, topic, partition, offset: batch.base });
    }
    cursor.offset = batches[max]?.base ?? log.stableEnd;
    if (batches.length > max || cursor.toldEnd === cursor.offset) return;
    cursor.toldEnd = cursor.offset;
    ends.push({ topic, partition, offset: cursor.offset });
  }

  async producer(topic, transactionalId) {
    const producer = await this.#request(() => this.initProducer(transactionalId));
    const markKey = `${transactionalId}/${topic}/0`;
    return {
      partitionCount: () => this.#partitionCount(topic),
      readMark: () => this.#request(() => this.groupOffsets.get(markKey)),
      transact: async (messages, mark) => {
        await this.#request(() => this.onStep("begun", messages));
        await this.#request(() => {
          const { length } = this.topics.get(topic);
          for (const data of messages)
            this.append(topic, (data.key?.at(-1) ?? 0) % length, { count: 1, data }, producer);
          this.stageOffset(producer, markKey, mark);
          return this.onStep("sent", messages);
        });
        await this.#request(() => {
          this.endTransaction(producer, true);
          return this.onStep("committed", messages);
        });
      },
      close: async () => {},
    };
  }
}
