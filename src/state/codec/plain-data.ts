import { Decimal } from "../../model/decimal.js";

/** Also what stops a value that contains itself. */
export const MAX_DEPTH = 1000;

type Binary = ArrayBuffer | ArrayBufferView;

/** A kind's index is part of the stored format. */
const BINARY_KINDS = [
  Uint8Array,
  Buffer,
  ArrayBuffer,
  Int8Array,
  Uint8ClampedArray,
  Int16Array,
  Uint16Array,
  Int32Array,
  Uint32Array,
  Float32Array,
  Float64Array,
  BigInt64Array,
  BigUint64Array,
] as const;

/** -1 when the value is not binary. */
export function binaryKindOf(value: object): number {
  return (BINARY_KINDS as readonly unknown[]).indexOf(value.constructor);
}

export function bytesOf(value: Binary): Uint8Array {
  return ArrayBuffer.isView(value)
    ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength)
    : new Uint8Array(value);
}

/** The result has memory of its own. */
export function binaryFrom(kind: number, bytes: Uint8Array): Binary {
  const { buffer } = new Uint8Array(bytes);
  const type = BINARY_KINDS[kind];
  if (type === ArrayBuffer) return buffer;
  return type === Buffer ? Buffer.from(buffer) : new (type as Uint8ArrayConstructor)(buffer);
}

/** True for object literals, including those of another realm, as test runners make them. */
export function isPlain(prototype: object | null): boolean {
  return prototype === Object.prototype || prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** Assigns as `JSON.parse` would, so that a field named `__proto__` is only data. */
export function setField(target: Record<string, unknown>, name: string, value: unknown): void {
  if (name !== "__proto__") target[name] = value;
  else Object.defineProperty(target, name, { value, writable: true, enumerable: true, configurable: true });
}

export function notPlainData(value: unknown): TypeError {
  const what = typeof value === "object" ? `an instance of ${value?.constructor?.name}` : `a ${typeof value}`;
  const allowed = "primitives, plain objects, arrays, Date, Map, Set, bytes and Decimal";
  return new TypeError(`${what} cannot be stored or sent to another stage; use ${allowed}`);
}

export function tooDeep(): TypeError {
  return new TypeError(`a value that contains itself, or nests over ${MAX_DEPTH} deep, cannot be stored or sent`);
}

/** What encoding and decoding `value` would give, without the bytes. */
export function copyValue<T>(value: T, depth = 0): T {
  if (typeof value === "object") return value === null ? value : (copyObject(value, depth + 1) as T);
  if (typeof value === "function" || typeof value === "symbol") throw notPlainData(value);
  return value;
}

function copyObject(value: object, depth: number): object {
  if (depth > MAX_DEPTH) throw tooDeep();
  if (Array.isArray(value)) {
    const copy = new Array<unknown>(value.length);
    for (let i = 0; i < value.length; i++) copy[i] = copyValue(value[i], depth);
    return copy;
  }
  if (value instanceof Date) return new Date(value.getTime());
  const prototype: object | null = Object.getPrototypeOf(value);
  if (isPlain(prototype)) {
    const copy: Record<string, unknown> = prototype === null ? Object.create(null) : {};
    for (const name in value) setField(copy, name, copyValue((value as Record<string, unknown>)[name], depth));
    return copy;
  }
  if (value instanceof Decimal) return value;
  if (value instanceof Set) return new Set(Array.from(value, (member) => copyValue(member, depth)));
  if (value instanceof Map) return new Map(Array.from(value, ([k, v]) => [copyValue(k, depth), copyValue(v, depth)]));
  const kind = binaryKindOf(value);
  if (kind < 0) throw notPlainData(value);
  return binaryFrom(kind, bytesOf(value as Binary));
}
