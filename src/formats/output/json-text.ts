import { types } from "node:util";
import { Decimal } from "../../model/decimal.js";
import { MillraceError } from "../../model/errors.js";

const MAX_DEPTH = 500;

/**
 * A value as JSON on one line. It agrees with `JSON.stringify` wherever that keeps the value, and gives a form to
 * what that would drop, blank or refuse. What has no form, such as a function, is an error.
 */
export function jsonText(value: unknown, depth = 0): string {
  switch (typeof value) {
    case "string":
      return JSON.stringify(value);
    case "number":
      return Number.isFinite(value) ? String(value) : `"${value}"`;
    case "bigint":
    case "boolean":
      return String(value);
    case "undefined":
      return "null";
    case "object":
      return value === null ? "null" : objectText(value, depth + 1);
    default:
      throw unwritable(`a ${typeof value}`);
  }
}

function objectText(value: object, depth: number): string {
  if (depth > MAX_DEPTH) throw unwritable(`a value that contains itself, or is nested more than ${MAX_DEPTH} deep`);
  if (Array.isArray(value)) return listText(value, depth);
  if (value instanceof Decimal) return value.toString();
  if (types.isDate(value)) return `"${dateText(value)}"`;
  if (types.isUint8Array(value)) return `"${Buffer.from(value).toString("base64")}"`;
  if (types.isAnyArrayBuffer(value)) return objectText(new Uint8Array(value), depth);
  if (hasToJson(value)) return jsonText(value.toJSON(), depth);
  if (isRecord(value)) return membersText(Object.entries(value), depth);
  if (types.isSet(value) || types.isTypedArray(value)) return listText(value, depth);
  if (types.isMap(value)) {
    const named = [...value.keys()].every((key) => typeof key === "string");
    return named ? membersText(value as Map<string, unknown>, depth) : listText(value, depth);
  }
  if (types.isNativeError(value)) return jsonText({ ...value, name: value.name, message: value.message }, depth);
  throw unwritable(`a ${kindOf(value)}`);
}

function listText(items: Iterable<unknown>, depth: number): string {
  return `[${Array.from(items, (item) => jsonText(item, depth)).join(",")}]`;
}

function membersText(members: Iterable<[string, unknown]>, depth: number): string {
  const texts: string[] = [];
  for (const [name, member] of members) {
    if (member !== undefined) texts.push(`${JSON.stringify(name)}:${jsonText(member, depth)}`);
  }
  return `{${texts.join(",")}}`;
}

export function dateText(date: Date): string {
  return Number.isNaN(date.getTime()) ? "Invalid Date" : date.toISOString();
}

/** True for an object that is written as its own properties: a plain one, or an instance of a user's class. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null || value instanceof Decimal || hasToJson(value)) return false;
  return Object.getPrototypeOf(value) === Object.prototype || kindOf(value) === "Object";
}

function hasToJson(value: object): value is { toJSON(): unknown } {
  return typeof (value as { toJSON?: unknown }).toJSON === "function";
}

function kindOf(value: object): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

function unwritable(what: string): MillraceError {
  return new MillraceError("FIX_HANDLER", `${what} cannot be written to a file; map it to plain data before the sink`);
}
