import type { ReflectionObject, Type } from "protobufjs";
import { isType } from "./load-type.js";

// Confluent's framing. The indexes lead to the message's type among those of its file, and a lone 00 stands for the
// first. They and their count are zigzag varints.
//
//   00 | schema id, 4 bytes, big-endian | count of indexes | indexes | the message
//
// No bare message starts with 00, since no field has the number 0.

const ID_END = 5;

export function confluentHeader(schemaId: number, type: Type): Buffer {
  const indexes: number[] = [];
  for (let inner: ReflectionObject | null = type; isType(inner); inner = inner.parent) {
    const siblings = inner.parent!.nestedArray.filter((other) => isType(other) && other.filename === type.filename);
    indexes.unshift(siblings.indexOf(inner));
  }
  const numbers = indexes.length === 1 && indexes[0] === 0 ? [0] : [indexes.length, ...indexes];
  const header = Buffer.from([0, 0, 0, 0, 0, ...numbers.flatMap((number) => varint(2 * number))]);
  header.writeUInt32BE(schemaId, 1);
  return header;
}

/** The message without its framing, if it has one. */
export function payloadOf(bytes: Buffer): Buffer {
  if (bytes[0] !== 0) return bytes;
  const count = bytes[ID_END];
  let at = ID_END + 1;
  for (let left = (count ?? 0) / 2; left > 0 && at <= bytes.length; at++) if (bytes[at]! < 0x80) left--;
  if (count === undefined || count % 2 === 1 || count >= 0x80 || at > bytes.length) {
    throw new Error("it starts with a zero byte, but not with Confluent's framing");
  }
  return bytes.subarray(at);
}

function varint(number: number): number[] {
  return number < 0x80 ? [number] : [(number & 0x7f) | 0x80, ...varint(number >>> 7)];
}
