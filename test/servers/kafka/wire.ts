/** The fixed-width types of the Kafka protocol. Versions with compact types and tagged fields are not spoken. */
export class WireReader {
  #at = 0;

  constructor(readonly buffer) {}

  #take(length) {
    this.#at += length;
    return this.buffer.subarray(this.#at - length, this.#at);
  }

  int8 = () => this.#take(1).readInt8();
  int16 = () => this.#take(2).readInt16BE();
  int32 = () => this.#take(4).readInt32BE();
  int64 = () => Number(this.#take(8).readBigInt64BE());
  bytes = () => this.#take(this.int32());
  string = () => this.#take(Math.max(0, this.int16())).toString();
  array = (read) => Array.from({ length: Math.max(0, this.int32()) }, () => read());
}

const integer = (length) => (value) => {
  const buffer = Buffer.alloc(8);
  buffer.writeBigInt64BE(BigInt(value));
  return buffer.subarray(8 - length);
};

export const [int8, int16, int32, int64] = [1, 2, 4, 8].map(integer);
export const join = (...parts) => Buffer.concat(parts.flat(Number.POSITIVE_INFINITY));
export const bytes = (buffer) => [int32(buffer.length), buffer];
export const string = (text) => [int16(Buffer.byteLength(text)), Buffer.from(text)];
export const array = (items) => [int32(items.length), items];

/** The fields of a record batch's header that a broker looks at. */
export function describeBatch(data) {
  return {
    count: data.readInt32BE(23) + 1,
    timestamp: Number(data.readBigInt64BE(35)),
    epoch: data.readInt16BE(51),
    sequence: data.readInt32BE(53),
    id: Number(data.readBigInt64BE(43)),
  };
}

const TRANSACTIONAL_CONTROL = 0x30;

/** A batch as it is fetched: the producer's bytes at their offset, or a transaction's marker. */
export function encodeBatch({ base, data, producerId, commits }) {
  if (data) return [int64(base), data.subarray(8)];
  // Lengths within a record are zigzag varints: twice the value, while they are small.
  const record = Buffer.from([32, 0, 0, 0, 8, 0, 0, 0, commits ? 1 : 0, 12, 0, 0, 0, 0, 0, 0, 0]);
  const header = [int32(0), int8(2), int32(0), int16(TRANSACTIONAL_CONTROL), int32(0), int64(0), int64(0)];
  return [int64(base), bytes(join(header, int64(producerId), int16(0), int32(-1), int32(1), record))];
}
