import type { Consumer, KafkaClient, Producer } from "../client.js";
import type { Cluster, Properties } from "../cluster.js";
import { loadBinding } from "./binding.js";
import { Connection } from "./connection.js";
import { ConfluentConsumer } from "./consumer.js";
import { ConfluentProducer } from "./producer.js";

/** The user's `properties` override these. */
const COMMON: Properties = {
  "client.id": "millrace",
  "socket.keepalive.enable": true,
  "reconnect.backoff.max.ms": 2000,
};
const READING: Properties = {
  "queued.max.messages.kbytes": 16_384,
  "fetch.max.bytes": 16 << 20,
  // By default a full queue stops fetching for a second, far longer than it takes to empty.
  "fetch.queue.backoff.ms": 5,
  // Other requests to a broker wait behind a fetch.
  "fetch.wait.max.ms": 100,
  // No group is joined, so this is only how long closing waits for a commit that cannot be made.
  "session.timeout.ms": 3000,
};
const WRITING: Properties = {
  // As the Java client, so that a key goes to the same partition from either.
  partitioner: "murmur2_random",
  "allow.auto.create.topics": false,
};

/** The guarantees rest on these. */
const EXACT_READING: Properties = {
  "isolation.level": "read_committed",
  "auto.offset.reset": "error",
  "enable.auto.commit": false,
  "enable.auto.offset.store": false,
  "enable.partition.eof": true,
  // librdkafka skips a batch that fails the check, and the binding may drop the error: it would pass for compaction.
  "check.crcs": false,
};

export async function confluentClient(cluster: Cluster, writing: Properties = {}): Promise<KafkaClient> {
  const binding = await loadBinding();
  const properties = cluster.properties();
  const { secrets } = cluster;
  const reader = (group: string, more: Properties) =>
    new Connection(
      () =>
        new binding.KafkaConsumer({
          ...COMMON,
          ...READING,
          ...properties,
          ...EXACT_READING,
          ...more,
          "group.id": group,
        }),
      secrets,
    );

  return {
    async consumer(topic, group, onMirrorFailure): Promise<Consumer> {
      // The client needs a group's name even when nothing is committed.
      const connection = reader(group ?? "millrace", { offset_commit_cb: true });
      const consumer = new ConfluentConsumer(connection, onMirrorFailure);
      await connection.open(topic);
      return consumer;
    },

    async producer(topic, transactionalId): Promise<Producer> {
      // The engine bounds what a transaction holds.
      const exact = { "transactional.id": transactionalId, "queue.buffering.max.messages": 0 };
      const writer = new Connection(
        () => new binding.Producer({ ...COMMON, ...WRITING, ...properties, ...writing, ...exact }),
        secrets,
      );
      const producer = new ConfluentProducer(topic, writer, reader(transactionalId, {}));
      try {
        await producer.open();
        return producer;
      } catch (failure) {
        await producer.close();
        throw failure;
      }
    },
  };
}
