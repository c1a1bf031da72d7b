import type { Enum, Field, Type } from "protobufjs";
import { isTime } from "../../model/record.js";
import { type Convert, type Halves, isLong, isUnsigned, isWrapper, keyTypeOf, perType, TIMESTAMP } from "./kinds.js";
import { isType } from "./load-type.js";

type Decoded = Record<string, unknown>;

const SAME: Convert = (value) => value;

/** Turns what protobufjs has decoded into plain data. A field that cannot be told from its default has that. */
export const plainReader: (type: Type) => Convert = perType((type, readerOf) => {
  if (type.fullName === TIMESTAMP) return dateOf;
  const fields = type.fieldsArray.map((field) => ({
    name: field.name,
    read: fieldReader(field, readerOf),
    mayBeAbsent: !field.repeated && !field.map && (field.hasPresence || isType(field.resolvedType)),
  }));
  if (isWrapper(type)) return (message) => fields[0]!.read((message as Decoded).value);
  return (message) => {
    const plain: Decoded = {};
    for (const { name, read, mayBeAbsent } of fields) {
      if (!mayBeAbsent || Object.hasOwn(message as Decoded, name)) plain[name] = read((message as Decoded)[name]);
    }
    return plain;
  };
});

function fieldReader(field: Field, readerOf: (type: Type) => Convert): Convert {
  const { resolvedType } = field;
  const read = isType(resolvedType) ? readerOf(resolvedType) : resolvedType ? nameIn(resolvedType) : scalar(field.type);
  if (field.repeated) return (items) => (items as unknown[]).map(read);
  const keyType = keyTypeOf(field);
  if (keyType === undefined) return read;
  const keyOf = isLong(keyType) ? (key: string): string => digitsOf(key, isUnsigned(keyType)) : SAME;
  return (map) => Object.fromEntries(Object.entries(map as Decoded).map(([key, item]) => [keyOf(key), read(item)]));
}

/** A number that a later version of the file has added stays a number. */
function nameIn({ valuesById }: Enum): Convert {
  return (number) => valuesById[number as number] ?? number;
}

function scalar(type: string): Convert {
  if (type === "bytes") return (bytes) => new Uint8Array(bytes as Uint8Array);
  const unsigned = isUnsigned(type);
  return isLong(type) ? (long) => integerOf(long as Halves, unsigned) : SAME;
}

/** As in JSON input: a number wherever one is exact. */
function integerOf(long: Halves | number, unsigned: boolean): number | bigint {
  if (typeof long === "number") return long;
  const high = unsigned ? long.high >>> 0 : long.high | 0;
  const nearest = high * 2 ** 32 + (long.low >>> 0);
  return Number.isSafeInteger(nearest) ? nearest : (BigInt(high) << 32n) + BigInt(long.low >>> 0);
}

/** protobufjs spells a map's 64-bit key as its eight bytes, lowest first. */
function digitsOf(key: string, unsigned: boolean): string {
  const bytes = Buffer.from(key, "latin1");
  return String(unsigned ? bytes.readBigUInt64LE() : bytes.readBigInt64LE());
}

function dateOf(message: unknown): Date {
  const { seconds, nanos } = message as { seconds: Halves; nanos: number };
  const time = Number(integerOf(seconds, false)) * 1000 + Math.floor(nanos / 1e6);
  if (!isTime(time) || nanos < 0 || nanos >= 1e9) throw new Error("a Timestamp is out of range");
  return new Date(time);
}
