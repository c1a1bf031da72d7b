import { isCodec, type MessageCodec } from "../../formats/message-codec.js";
import type { Sink } from "../../model/sink.js";
import { type AwsConnection, CONNECTION_OPTIONS, splitConnection } from "../aws/connection.js";
import { batchSink } from "../kit/sink.js";
import { checkOptionNames, misuse } from "../../model/options.js";
import { checkStreamName } from "./stream-name.js";

/**
 * How `kinesisSink` writes.
 *
 * @example
 * kinesisSink<Alert>("alerts", { idField: "event_id", partitionKey: (alert) => alert.customer })
 */
export interface KinesisSinkOptions<T = unknown> extends AwsConnection {
  /** By default `"json"`. A codec is given the value with its id added. A function has to place the id itself. */
  readonly format?: "json" | MessageCodec<T> | ((value: T, id: string) => Uint8Array | string) | undefined;
  /** The field that is added for the record's id. By default `millrace_id`. */
  readonly idField?: string | undefined;
  /** By default the record's key. Records that have none are spread over the shards. */
  readonly partitionKey?: ((value: T, key: string) => string) | undefined;
}

const OWNER = "kinesisSink";
/** A batch is sent again in full after a crash. This is what one shard takes in a second. */
const BATCH_BYTES = 1 << 20;

/**
 * Writes to a Kinesis data stream **at least once**: Kinesis has no transactions, so after a crash or a lost reply some
 * records arrive again. Each has an id that is the same every time, for its consumers to drop the copies by.
 *
 * @example
 * alerts.write("alerts", kinesisSink("alerts", { region: "eu-west-1" }));
 */
export function kinesisSink<T>(stream: string, options: KinesisSinkOptions<T> = {}): Sink<T> {
  checkStreamName(OWNER, stream);
  checkOptionNames(OWNER, options, ["format", "idField", "partitionKey", ...CONNECTION_OPTIONS]);
  const [connection, { format = "json", idField = "millrace_id", partitionKey }] = splitConnection(options);
  if (format !== "json" && typeof format !== "function" && !isCodec(format)) {
    throw misuse(OWNER, '`format` must be "json", protobuf(…) or a function of the value and its id');
  }
  if (typeof idField !== "string" || idField === "") throw misuse(OWNER, "`idField` needs a field's name");
  if (partitionKey !== undefined && typeof partitionKey !== "function")
    throw misuse(OWNER, "`partitionKey` must be a function");
  return batchSink<T>({
    settings: { connector: OWNER },
    maxBytes: BATCH_BYTES,
    atLeastOnce: true,
    async open({ writerId }) {
      const [{ KinesisStream }, { StreamWriter }] = await Promise.all([
        import("./stream.js"),
        import("./stream-writer.js"),
      ]);
      const spelling = { format, idField, partitionKey };
      return new StreamWriter(await KinesisStream.open(stream, connection, "write to"), writerId, spelling);
    },
  });
}
