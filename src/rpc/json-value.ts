import { Fault } from "../formats/input/fault.js";
import { isJsonObject, JsonNumber, parseJson, parseJsonAsWritten } from "../formats/input/json/parse-json.js";
import { exactNumber } from "../formats/input/numbers.js";
import { jsonText } from "../formats/output/json-text.js";
import type { google } from "../generated/rpc.js";
import { MillraceError } from "../model/errors.js";

/** A `google.protobuf.Value`. */
export type ProtoValue = google.protobuf.IValue;

/** Only a number that is long, or has an exponent, can be more than a double holds. */
const MAYBE_INEXACT = /[\d.]{16}|\d[eE][+-]?\d{3}/;

/** For text that Millrace wrote. An integer past 2^53 is a bigint, and a fraction that no `number` holds a `Decimal`. */
export function fromExactJsonText(text: string): unknown {
  return reading(() => parseExactJson(text));
}

/** `fromExactJsonText` for a source, which throws a `Fault`. */
export function parseExactJson(text: string): unknown {
  return MAYBE_INEXACT.test(text) ? withExactNumbers(parseJsonAsWritten(text)) : parseJson(text);
}

/** The value's JSON form. `Value` has only doubles, so a number that none holds becomes a string of its digits. */
export function toProtoValue(value: unknown): ProtoValue {
  return protoValueOf(fromExactJsonText(jsonText(value)));
}

/** A `Value` of no kind is null. */
export function fromProtoValue(value: ProtoValue | null | undefined): unknown {
  if (value?.structValue) {
    const fields = Object.entries(value.structValue.fields ?? {});
    return Object.fromEntries(fields.map(([name, field]) => [name, fromProtoValue(field)]));
  }
  if (value?.listValue) return (value.listValue.values ?? []).map(fromProtoValue);
  return value?.stringValue ?? value?.numberValue ?? value?.boolValue ?? null;
}

function protoValueOf(json: unknown): ProtoValue {
  if (json === null) return { nullValue: 0 };
  if (typeof json === "number") return { numberValue: json };
  if (typeof json === "boolean") return { boolValue: json };
  if (Array.isArray(json)) return { listValue: { values: json.map(protoValueOf) } };
  if (Object.getPrototypeOf(json) !== Object.prototype) return { stringValue: String(json).toWellFormed() };
  const fields = Object.entries(json as object).map(([name, member]) => [name.toWellFormed(), protoValueOf(member)]);
  return { structValue: { fields: Object.fromEntries(fields) } };
}

function withExactNumbers(json: unknown): unknown {
  if (json instanceof JsonNumber) {
    const isDouble = /[eE]/.test(json.text) && String(Number(json.text)) === json.text;
    return isDouble ? Number(json.text) : exactNumber(json.text, "a number");
  }
  if (Array.isArray(json)) return json.map(withExactNumbers);
  if (!isJsonObject(json)) return json;
  return Object.fromEntries(Object.entries(json).map(([name, member]) => [name, withExactNumbers(member)]));
}

function reading(read: () => unknown): unknown {
  try {
    return read();
  } catch (error) {
    throw error instanceof Fault ? new MillraceError("FIX_INPUT", error.reason) : error;
  }
}
