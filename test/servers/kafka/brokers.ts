import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import { promisify } from "node:util";
import { startProxy } from "../support/tcp-proxy.js";
import { installKafka } from "./install.js";
import { spawnMock } from "./mock.js";
import { ModelBroker } from "./model-broker.js";

/** HOST:PORT of a real cluster without TLS or SASL, on which the tests may create topics. */
export const REAL_BROKERS = process.env.MILLRACE_TEST_KAFKA;

const library = () => createRequire(import.meta.url)("@confluentinc/kafka-javascript");
export const call = (client, method, ...args) => promisify(client[method]).apply(client, args);

/** A cluster, as another of its users sees it: through the bare client, and none of our code. */
class Broker {
  #producers = new Map();

  /** `server` has `address`, `createTopic` and `stop`, and `proxy` if it can be taken away. */
  constructor(server) {
    Object.assign(this, server);
  }

  async topic(partitions = 3) {
    const name = `millrace-test-${randomUUID()}`;
    await this.createTopic(name, partitions);
    return name;
  }

  async producer(properties = {}) {
    const name = JSON.stringify(properties);
    if (!this.#producers.has(name)) {
      const quick = { "linger.ms": 1, "reconnect.backoff.ms": 20, "reconnect.backoff.max.ms": 50 };
      const producer = new (library().Producer)({
        "bootstrap.servers": this.address,
        "enable.idempotence": true,
        ...quick,
        ...properties,
      });
      await call(producer, "connect", { topic: "millrace-test", allTopics: false });
      this.#producers.set(name, producer);
    }
    return this.#producers.get(name);
  }

  /** Each message is `{ value, partition?, key?, timestamp? }`. Values that are not text or null are sent as JSON. */
  async send(topic, messages, properties = {}) {
    const producer = await this.producer(properties);
    for (const { value, partition = 0, key = null, timestamp } of messages) {
      const bytes = value === null ? null : Buffer.from(typeof value === "string" ? value : JSON.stringify(value));
      producer.produce(topic, partition, bytes, key, timestamp);
    }
    await call(producer, "flush", 30_000);
  }

  async #consuming(group, work) {
    const reading = { "enable.partition.eof": true, "enable.auto.commit": false, "fetch.wait.max.ms": 10 };
    const consumer = new (library().KafkaConsumer)({
      "bootstrap.servers": this.address,
      "group.id": group,
      ...reading,
    });
    await call(consumer, "connect", { topic: "millrace-test", allTopics: false });
    return work(consumer).finally(() => call(consumer, "disconnect"));
  }

  /** The committed messages, partition by partition. */
  read(topic) {
    return this.#consuming("millrace-test", async (consumer) => {
      const { topics } = await call(consumer, "getMetadata", { topic, allTopics: false });
      const unread = new Set(topics[0].partitions.map(({ id }) => id));
      consumer.on("partition.eof", ({ partition }) => unread.delete(partition));
      consumer.setDefaultConsumeTimeout(10);
      consumer.assign([...unread].map((partition) => ({ topic, partition, offset: "earliest" })));
      const messages = [];
      while (unread.size > 0) messages.push(...(await call(consumer, "consume", 10_000)));
      return messages.sort((a, b) => a.partition - b.partition);
    });
  }

  async values(topic) {
    return (await this.read(topic)).map(({ value }) => JSON.parse(value));
  }

  groupOffsets(group, topic, partitions) {
    return this.#consuming(group, async (consumer) => {
      const found = await call(
        consumer,
        "committed",
        partitions.map((partition) => ({ topic, partition })),
        10_000,
      );
      return found.map(({ offset }) => offset);
    });
  }

  async close() {
    await Promise.all([...this.#producers.values()].map((producer) => call(producer, "disconnect", 0)));
    await this.proxy?.cut();
    await this.stop();
  }
}

export async function startMock() {
  const mock = await spawnMock(await installKafka());
  const proxy = await startProxy(mock.port);
  await mock.advertise(proxy.port);
  return new Broker({ address: `127.0.0.1:${proxy.port}`, proxy, createTopic: mock.createTopic, stop: mock.stop });
}

export async function startModel() {
  await installKafka();
  const server = await new ModelBroker().start();
  const proxy = await startProxy(server.port);
  server.advertisedPort = proxy.port;
  return new Broker({
    address: `127.0.0.1:${proxy.port}`,
    proxy,
    server,
    model: server.model,
    createTopic: (name, partitions) => server.model.grow(name, partitions),
    stop: () => server.stop(),
  });
}

export async function startReal() {
  await installKafka();
  const admin = library().AdminClient.create({ "bootstrap.servers": REAL_BROKERS });
  const topics = [];
  return new Broker({
    address: REAL_BROKERS,
    async createTopic(topic, partitions) {
      await call(admin, "createTopic", { topic, num_partitions: partitions, replication_factor: -1 }, 30_000);
      topics.push(topic);
    },
    async stop() {
      for (const topic of topics) await call(admin, "deleteTopic", topic, 30_000);
      admin.disconnect();
    },
  });
}
