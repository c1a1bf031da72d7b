import type { KeyView } from "../../engine/key-reader.js";
import { jsonText } from "../../formats/output/json-text.js";
import { millrace } from "../../generated/rpc.js";
import { MillraceError, messageOf } from "../../model/errors.js";
import { toProtoValue } from "../json-value.js";

/** A level of JSON is up to three of protobuf, whose decoders stop at 100. */
const MAX_VALUE_DEPTH = 30;

export type KeyEntry = millrace.v1.IKeyEntry;

export function keyEntry({ key, value }: KeyView, jsonOnly: boolean): KeyEntry {
  try {
    const json = jsonText(value);
    const hasValue = !jsonOnly && !isDeeperThan(MAX_VALUE_DEPTH, JSON.parse(json));
    // A lone surrogate is not UTF-8, and would make the whole answer unreadable.
    return { key: key.toWellFormed(), json, value: hasValue ? toProtoValue(value) : undefined };
  } catch (error) {
    const message = `the state of key ${JSON.stringify(key)} has no JSON form: ${messageOf(error)}`;
    throw new MillraceError("FIX_HANDLER", message, { cause: error });
  }
}

export function sizeBytes(entries: readonly KeyEntry[]): number {
  return millrace.v1.ListResponse.encode({ entries: [...entries] }).finish().length;
}

function isDeeperThan(depth: number, json: unknown): boolean {
  if (typeof json !== "object" || json === null) return false;
  return depth === 0 || Object.values(json).some((member) => isDeeperThan(depth - 1, member));
}
