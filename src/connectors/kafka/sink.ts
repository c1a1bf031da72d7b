import { checkOptionNames, misuse } from "../../model/options.js";
import type { Sink, SinkContext } from "../../model/sink.js";
import { batchSink } from "../kit/sink.js";
import { valueEncoder } from "../kit/sink-batch.js";
import { ACCESS_OPTIONS, checkedCluster, checkedTopic, checkName, type KafkaAccess } from "./cluster.js";
import { type MessageShape, messageEncoder } from "./encode.js";
import { type ClientLoader, loadClient } from "./load-client.js";

const OWNER = "kafkaSink";
const COMPRESSIONS = ["none", "gzip", "snappy", "lz4", "zstd"] as const;
const OPTIONS = ["format", "key", "headers", "compression", "maxMessageBytes", "transactionalId", "lastBatch"];

/**
 * How `kafkaSink` writes to its topic.
 *
 * @example
 * kafkaSink<Usage>("kafka:9092", "usage", { key: (usage) => usage.customer, compression: "zstd" })
 */
export interface KafkaSinkOptions<T = unknown> extends MessageShape<T>, KafkaAccess {
  /** By default `"none"`. */
  readonly compression?: (typeof COMPRESSIONS)[number] | undefined;
  /** Gives each message its record's timestamp, and not the time of writing. Kafka's retention then goes by that. */
  readonly eventTime?: boolean | undefined;
  /** At most the topic's `max.message.bytes`. A larger message is a dead letter. By default 1,000,000. */
  readonly maxMessageBytes?: number | undefined;
  /** Kafka's name for this sink, and for no other. It also names a group. By default `millrace/PIPELINE/STAGE/TOPIC`. */
  readonly transactionalId?: string | undefined;
  /** The last batch that the topic has, for when Kafka has forgotten it. The job says when it needs this. */
  readonly lastBatch?: number | undefined;
}

/**
 * Writes each value to a Kafka topic exactly once, for readers that use `read_committed`. While the brokers are away,
 * the job waits.
 *
 * @example
 * minutes.write("minutes", kafkaSink("kafka:9092", "minutes"));
 */
export function kafkaSink<T>(
  brokers: string | readonly string[],
  topic: string,
  options: KafkaSinkOptions<T> = {},
): Sink<T> {
  return sinkThrough(loadClient, brokers, topic, options);
}

export function sinkThrough<T>(
  load: ClientLoader,
  brokers: string | readonly string[],
  topic: string,
  options: KafkaSinkOptions<T>,
): Sink<T> {
  checkedTopic(OWNER, topic);
  checkOptionNames(OWNER, options, [...OPTIONS, ...ACCESS_OPTIONS], ["eventTime"]);
  const cluster = checkedCluster(OWNER, brokers, options);
  const encode = messageEncoder(OWNER, options);
  const { compression = "none", eventTime = false, maxMessageBytes = 1_000_000, lastBatch } = options;
  checkName(OWNER, "transactionalId", options.transactionalId);
  if (!COMPRESSIONS.includes(compression))
    throw misuse(OWNER, `\`compression\` must be one of ${COMPRESSIONS.join(", ")}`);
  if (!Number.isInteger(maxMessageBytes) || maxMessageBytes < 1000 || maxMessageBytes > 1e9) {
    throw misuse(OWNER, "`maxMessageBytes` must be a whole number from 1,000 to 1,000,000,000");
  }
  if (lastBatch !== undefined && !(Number.isSafeInteger(lastBatch) && lastBatch >= 0)) {
    throw misuse(OWNER, "`lastBatch` must be a batch's id, as a number");
  }

  const writing = { "compression.type": compression, "message.max.bytes": maxMessageBytes };
  // The writer needs to know what is in flight, which the kit does not tell a destination.
  const sinkIn = (context?: SinkContext): Sink<T> =>
    batchSink<T>({
      settings: { connector: OWNER, topic },
      encoder: () => valueEncoder(encode),
      async open({ name }) {
        const [client, { TopicWriter }] = await Promise.all([load(cluster, writing), import("./topic-writer.js")]);
        const transactionalId = options.transactionalId ?? `millrace/${name}/${topic}`;
        return new TopicWriter(client, { topic, transactionalId, maxMessageBytes, eventTime, lastBatch }, context!);
      },
    });
  return { ...sinkIn(), open: (context) => sinkIn(context).open(context) };
}
