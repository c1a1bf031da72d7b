import { createHash } from "node:crypto";
import type { _Record } from "@aws-sdk/client-kinesis";
import protobuf from "protobufjs/minimal.js";
import type { KinesisMessage } from "./source-options.js";

// The Kinesis Producer Library packs many records into one:
//   f3 89 9a c2 | Protobuf { repeated string keys = 1; repeated Record records = 3 } | MD5 of the Protobuf
//   Record { uint64 key_index = 1; bytes data = 3 }
const PACKED = Buffer.from("f3899ac2", "hex");
const DIGEST_BYTES = 16;
const TAGS = { key: 0x0a, record: 0x1a, keyIndex: 0x08, data: 0x1a };

export function messagesOf(shard: string, records: readonly _Record[]): KinesisMessage[] {
  const messages: KinesisMessage[] = [];
  for (const { Data, PartitionKey, ApproximateArrivalTimestamp, SequenceNumber } of records) {
    const timestamp = ApproximateArrivalTimestamp?.getTime();
    const message = { value: Data!, key: PartitionKey ?? "", timestamp, shard, sequenceNumber: SequenceNumber! };
    const packed = Data![0] === PACKED[0] ? unpack(Data!) : undefined;
    if (!packed) messages.push(message);
    else for (const part of packed) messages.push({ ...message, ...part });
  }
  return messages;
}

/** Undefined for a record that only looks packed. */
function unpack(data: Uint8Array): Pick<KinesisMessage, "key" | "value">[] | undefined {
  if (data.length < PACKED.length + DIGEST_BYTES || !PACKED.equals(data.subarray(0, PACKED.length))) return undefined;
  const body = data.subarray(PACKED.length, -DIGEST_BYTES);
  if (!createHash("md5").update(body).digest().equals(data.subarray(-DIGEST_BYTES))) return undefined;
  const keys: string[] = [];
  const parts: { keyIndex: number; value: Uint8Array }[] = [];
  try {
    for (const reader = protobuf.Reader.create(body); reader.pos < reader.len; ) {
      const tag = reader.uint32();
      if (tag === TAGS.key) keys.push(reader.string());
      else if (tag === TAGS.record) parts.push(partOf(reader.bytes()));
      else reader.skipType(tag & 7);
    }
  } catch {
    return undefined;
  }
  return parts.map(({ keyIndex, value }) => ({ key: keys[keyIndex] ?? "", value }));
}

function partOf(bytes: Uint8Array): { keyIndex: number; value: Uint8Array } {
  const part = { keyIndex: 0, value: bytes.subarray(0, 0) };
  for (const reader = protobuf.Reader.create(bytes); reader.pos < reader.len; ) {
    const tag = reader.uint32();
    if (tag === TAGS.keyIndex) part.keyIndex = reader.uint32();
    else if (tag === TAGS.data) part.value = reader.bytes();
    else reader.skipType(tag & 7);
  }
  return part;
}
