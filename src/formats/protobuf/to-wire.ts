import { types } from "node:util";
import type { Enum, Field, Type } from "protobufjs";
import { show } from "../../engine/handler-error.js";
import { Decimal } from "../../model/decimal.js";
import { isTime } from "../../model/record.js";
import { quoted, quotedList } from "../input/fault.js";
import { isRecord } from "../output/json-text.js";
import { type Convert, type Halves, isLong, isUnsigned, isWrapper, keyTypeOf, perType, TIMESTAMP } from "./kinds.js";
import { isType } from "./load-type.js";

/** A value that its field cannot hold. Each message on the way out adds its step to the path. */
class Misfit extends Error {
  readonly #path: string[] = [];

  constructor(private readonly problem: string) {
    super(`it ${problem}`);
  }

  within(name: string): this {
    this.#path.unshift(name);
    this.message = `the field ${quoted(this.#path.join("."))} ${this.problem}`;
    return this;
  }
}

/**
 * Turns plain data into what protobufjs encodes. That would round, wrap or drop whatever does not fit, so here it is
 * an error.
 */
export const wireWriter: (type: Type) => Convert = perType((type, writerOf) => {
  if (type.fullName === TIMESTAMP) return timestampOf;
  const writers = new Map(type.fieldsArray.map((field) => [field.name, fieldWriter(field, writerOf)]));
  if (isWrapper(type)) return (value) => ({ value: writers.get("value")!(value) });
  const required = type.fieldsArray.filter((field) => field.required);
  const choices = type.oneofsArray.filter(({ oneof }) => oneof.length > 1);
  return (value) => {
    if (!isRecord(value)) throw unlike(value, "an object");
    const message: Record<string, unknown> = {};
    for (const name of Object.keys(value)) {
      if (value[name] === undefined || value[name] === null) continue;
      try {
        const write = writers.get(name);
        if (!write) throw new Misfit(`is not one of ${type.name}'s: ${quotedList([...writers.keys()])}`);
        message[name] = write(value[name]);
      } catch (error) {
        throw error instanceof Misfit ? error.within(name) : error;
      }
    }
    for (const { name } of required) if (!Object.hasOwn(message, name)) throw new Misfit("is required").within(name);
    for (const { oneof } of choices) {
      const given = oneof.filter((name) => Object.hasOwn(message, name));
      if (given.length > 1) throw new Misfit(`may have only one of ${quotedList(given)}`);
    }
    return message;
  };
});

function fieldWriter(field: Field, writerOf: (type: Type) => Convert): Convert {
  const { resolvedType } = field;
  const write = isType(resolvedType)
    ? writerOf(resolvedType)
    : resolvedType
      ? numberIn(resolvedType)
      : scalar(field.type);
  if (field.repeated) {
    return (items) => {
      if (!Array.isArray(items) && !types.isSet(items)) throw unlike(items, "an array");
      return Array.from(items as Iterable<unknown>, write);
    };
  }
  const keyType = keyTypeOf(field);
  if (keyType === undefined) return write;
  return (map) => {
    if (!types.isMap(map) && !isRecord(map)) throw unlike(map, "an object or a Map");
    const entries = types.isMap(map) ? [...map] : Object.entries(map);
    return Object.fromEntries(entries.map(([key, item]) => [keyFor(String(key), keyType), write(item)]));
  };
}

/** As protobufjs spells it. */
function keyFor(key: string, type: string): string {
  if (type === "string" || (type === "bool" && (key === "true" || key === "false"))) return key;
  const integer = scalar(type)(/^-?\d+$/.test(key) ? BigInt(key) : key);
  if (!isLong(type)) return String(integer);
  const { low, high } = integer as Halves;
  return Buffer.from(Int32Array.of(low, high).buffer).toString("latin1");
}

function numberIn({ values }: Enum): Convert {
  const int32 = scalar("int32");
  return (name) => {
    if (typeof name === "number") return int32(name);
    if (typeof name === "string" && Object.hasOwn(values, name)) return values[name];
    throw unlike(name, `one of ${quotedList(Object.keys(values))}`);
  };
}

function scalar(type: string): Convert {
  const only = (wanted: string, fits: (value: unknown) => boolean): Convert => {
    return (value) => {
      if (!fits(value)) throw unlike(value, wanted);
      return value;
    };
  };
  if (type === "bool") return only("true or false", (value) => typeof value === "boolean");
  if (type === "bytes") return only("a Uint8Array", types.isUint8Array);
  if (type === "string") {
    const text = only("text", (value) => typeof value === "string" && value.isWellFormed());
    return (value) => (value instanceof Decimal ? value.toString() : text(value));
  }
  if (type !== "double" && type !== "float") return integer(type);
  const number = only("a number", (value) => typeof value === "number");
  return (value) => (value instanceof Decimal || typeof value === "bigint" ? Number(String(value)) : number(value));
}

function integer(type: string): Convert {
  const bits = isLong(type) ? 64 : 32;
  const [lowest, end] = isUnsigned(type) ? [0, 2 ** bits] : [-(2 ** (bits - 1)), 2 ** (bits - 1)];
  return (given) => {
    const value = given instanceof Decimal ? wholeOf(given) : given;
    const isWhole = typeof value === "bigint" || Number.isSafeInteger(value);
    if (!isWhole || (value as number) < lowest || (value as number) >= end) throw unlike(given, `an exact ${type}`);
    return bits === 32 ? Number(value) : halvesOf(value as number | bigint);
  };
}

function wholeOf({ units, scale }: Decimal): bigint | undefined {
  const one = 10n ** BigInt(scale);
  return units % one === 0n ? units / one : undefined;
}

function halvesOf(value: number | bigint): Halves {
  if (typeof value === "number") return { low: value | 0, high: Math.floor(value / 2 ** 32) };
  return { low: Number(BigInt.asIntN(32, value)), high: Number(BigInt.asIntN(32, value >> 32n)) };
}

function timestampOf(value: unknown): object {
  const time = types.isDate(value) ? value.getTime() : value;
  if (!isTime(time)) throw unlike(value, "a Date or epoch milliseconds");
  const seconds = Math.floor(time / 1000);
  return { seconds: halvesOf(seconds), nanos: (time - 1000 * seconds) * 1e6 };
}

function unlike(value: unknown, wanted: string): Misfit {
  return new Misfit(`is ${show(value)}, not ${wanted}`);
}
