import { createHash } from "node:crypto";
import { isRecord, jsonText } from "../../formats/output/json-text.js";
import { bufferOf } from "../../model/bytes.js";
import type { KinesisSinkOptions } from "./sink-options.js";
import type { Entry } from "./stream.js";

const LONGEST_KEY = 256;

export interface Spelling<T> extends Pick<KinesisSinkOptions<T>, "partitionKey"> {
  readonly format: NonNullable<KinesisSinkOptions<T>["format"]>;
  readonly idField: string;
}

/** A record as it is sent. Throws if it cannot be. */
export function entryOf<T>(value: T, key: string, id: string, spelling: Spelling<T>): Entry {
  const data = dataOf(value, id, spelling);
  const chosen = spelling.partitionKey ? spelling.partitionKey(value, key) : key;
  if (typeof data !== "string" && !(data instanceof Uint8Array))
    throw new Error("`format` gave neither text nor bytes");
  if (typeof chosen !== "string") throw new Error("`partitionKey` did not give a string");
  // Records with one key still go to one shard.
  const fitting = chosen.length > LONGEST_KEY ? createHash("sha256").update(chosen).digest("hex") : chosen;
  return { PartitionKey: fitting || id, Data: bufferOf(data) };
}

/** As the service counts it. */
export function sizeOf({ PartitionKey, Data }: Entry): number {
  return Buffer.byteLength(PartitionKey) + Data.length;
}

function dataOf<T>(value: T, id: string, { format, idField }: Spelling<T>): Uint8Array | string {
  if (typeof format === "function") return format(value, id);
  const fields = isRecord(value) ? value : { value };
  if (Object.hasOwn(fields, idField))
    throw new Error(`it has a field "${idField}" of its own; name another in \`idField\``);
  const marked = { [idField]: id, ...fields };
  return format === "json" ? jsonText(marked) : format.encode(marked as T);
}
