import { fileURLToPath } from "node:url";
import { MillraceError, messageOf } from "../../model/errors.js";
import { checkOptionNames } from "../../model/options.js";
import type { MessageCodec } from "../message-codec.js";
import { confluentHeader, payloadOf } from "./confluent.js";
import { loadType } from "./load-type.js";
import { plainReader } from "./to-plain.js";
import { wireWriter } from "./to-wire.js";

/**
 * How `protobuf` finds its files and frames its messages.
 *
 * @example
 * protobuf<Order>("proto/shop/order.proto", "shop.Order", { include: ["proto"], schemaId: 42 })
 */
export interface ProtobufOptions {
  /** Folders in which imports are looked for, before the folders around the file that imports them. */
  readonly include?: readonly string[] | undefined;
  /** Writes Confluent's framing, with this id from your schema registry. Reading recognises the framing by itself. */
  readonly schemaId?: number | undefined;
}

/**
 * The `format` of messages that are one type of a `.proto` file, which is read at once. Values are plain data with the
 * file's own field names. A 64-bit integer is a bigint where it is past 2^53, and a `Timestamp` is a `Date`.
 *
 * @example
 * kafkaSource<Order>("orders", { brokers, format: protobuf("order.proto", "shop.Order"), time: "placed_at" })
 */
export function protobuf<T = Record<string, unknown>>(
  file: string | URL,
  typeName: string,
  options: ProtobufOptions = {},
): MessageCodec<T> {
  checkOptionNames("protobuf", options, ["include", "schemaId"]);
  const { include = [], schemaId } = options;
  if (schemaId !== undefined && !(Number.isInteger(schemaId) && schemaId >= 0 && schemaId < 2 ** 31)) {
    throw new MillraceError("FIX_USAGE", `protobuf: \`schemaId\` must be a whole number from 0, not ${schemaId}`);
  }
  const type = loadType(file instanceof URL ? fileURLToPath(file) : file, typeName, include);
  const header = schemaId === undefined ? undefined : confluentHeader(schemaId, type);
  const [toPlain, toWire] = [plainReader(type), wireWriter(type)];
  const shown = type.fullName.slice(1);
  return {
    decode(bytes): T {
      try {
        return toPlain(type.decode(payloadOf(bytes))) as T;
      } catch (error) {
        throw new MillraceError("FIX_INPUT", `it is not a ${shown}: ${messageOf(error)}`);
      }
    },
    encode(value): Uint8Array {
      try {
        const payload = type.encode(toWire(value) as object).finish();
        return header ? Buffer.concat([header, payload]) : payload;
      } catch (error) {
        throw new MillraceError("FIX_HANDLER", `the value is not a ${shown}: ${messageOf(error)}`);
      }
    },
  };
}
