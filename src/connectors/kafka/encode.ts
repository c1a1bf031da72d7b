import { isCodec, type MessageCodec } from "../../formats/message-codec.js";
import { jsonText } from "../../formats/output/json-text.js";
import { misuse } from "../../model/options.js";

type Bytes = Uint8Array | string;

/** How a value becomes a message. */
export interface MessageShape<T> {
  /** By default `"json"`. The value `null` is a tombstone, and so is a function's `null`. */
  readonly format?: "json" | "text" | "bytes" | MessageCodec<T> | ((value: T) => Bytes | null) | undefined;
  /** By default the stream's key, and none for a stream that has no keys. */
  readonly key?: ((value: T) => Bytes | null) | undefined;
  readonly headers?: ((value: T) => Readonly<Record<string, Bytes>>) | undefined;
}

/** A message as it waits in the state. */
export type StoredMessage = readonly [key: Bytes | null, value: Bytes | null, headers?: (readonly [string, Bytes])[]];

export function messageEncoder<T>(owner: string, shape: MessageShape<T>): (value: T, key: string) => StoredMessage {
  const { key: keyOf, headers: headersOf } = shape;
  const encode = valueFormat(owner, shape.format ?? "json");
  for (const option of ["key", "headers"] as const) {
    if (shape[option] !== undefined && typeof shape[option] !== "function") {
      throw misuse(owner, `\`${option}\` must be a function of the value`);
    }
  }
  return (value, streamKey) => {
    const key = keyOf ? keyOf(value) : streamKey || null;
    const encoded = value === null ? null : encode(value);
    if (key !== null) checkBytes(key, "key");
    if (encoded !== null) checkBytes(encoded, "value");
    if (!headersOf) return [key, encoded];
    const headers = Object.entries(headersOf(value));
    for (const [name, bytes] of headers) checkBytes(bytes, `header ${JSON.stringify(name)}`);
    return [key, encoded, headers];
  };
}

function valueFormat<T>(owner: string, format: NonNullable<MessageShape<T>["format"]>): (value: T) => unknown {
  if (format === "json") return (value) => jsonText(value);
  if (format === "text" || format === "bytes") return (value) => value;
  if (typeof format === "function") return format;
  if (isCodec(format)) return (value) => format.encode(value);
  throw misuse(owner, '`format` must be "json", "text", "bytes", protobuf(…) or a function that gives bytes');
}

function checkBytes(bytes: unknown, part: string): asserts bytes is Bytes {
  if (bytes instanceof Uint8Array) return;
  if (typeof bytes !== "string")
    throw new Error(`a Kafka message's ${part} must be text or bytes, not ${typeof bytes}`);
  // UTF-8 would make two such texts one.
  if (!bytes.isWellFormed()) throw new Error(`a Kafka message's ${part} cannot hold half of a surrogate pair`);
}
