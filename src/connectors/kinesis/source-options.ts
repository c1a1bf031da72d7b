import type { Duration } from "../../model/duration.js";
import type { AwsConnection } from "../aws/connection.js";
import type { MessageSourceOptions } from "../kit/source-options.js";
import type { Message } from "../kit/source-types.js";
import type { StartingPoint } from "../kit/starting-point.js";

/**
 * One record, as a `format` function sees it. Those that the Kinesis Producer Library has packed share a sequence number.
 *
 * @example
 * kinesisSource("clicks", { format: (bytes, { sequenceNumber }) => ({ sequenceNumber, text: bytes.toString() }) })
 */
export interface KinesisMessage extends Message {
  readonly value: Uint8Array;
  /** The partition key. */
  readonly key: string;
  readonly shard: string;
  readonly sequenceNumber: string;
}

/**
 * How `kinesisSource` reads. Without `time`, a record's event time is when it arrived in the stream.
 *
 * @example
 * kinesisSource<Click>("clicks", { time: "ts", maxDelay: "30s", idle: "1m", from: "latest" })
 */
export interface KinesisSourceOptions<T = unknown>
  extends Omit<MessageSourceOptions<T, KinesisMessage>, "tombstones">,
    AwsConnection {
  /** Where a new job begins, by time of arrival. By default `"earliest"`. */
  readonly from?: StartingPoint | undefined;
  /** How often a shard that has been read to its end is asked for more. By default 1s, and at least 200ms. */
  readonly pollEvery?: Duration | undefined;
  /** Goes on, with a warning, past records that retention has deleted unread. By default that stops the job. */
  readonly skipLost?: boolean | undefined;
}
