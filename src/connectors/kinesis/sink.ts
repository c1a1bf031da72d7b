import { isCodec } from "../../formats/message-codec.js";
import { checkOptionNames, misuse } from "../../model/options.js";
import type { Sink } from "../../model/sink.js";
import { CONNECTION_OPTIONS, splitConnection } from "../aws/connection.js";
import { batchSink } from "../kit/sink.js";
import type { KinesisSinkOptions } from "./sink-options.js";
import { checkStreamName } from "./stream-name.js";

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
