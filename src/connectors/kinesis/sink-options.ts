import type { MessageCodec } from "../../formats/message-codec.js";
import type { AwsConnection } from "../aws/connection.js";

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
